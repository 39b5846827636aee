package tagger_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/tagger"
)

// task is the paths of a data set.
type task struct{ train, test, template string }

func publicTask(t testing.TB, folder, template string) task {
	return task{testgraph.Data(t, folder, "train.txt.gz"), testgraph.Data(t, folder, "test.txt.gz"), testgraph.Data(t, folder, template)}
}

// generatedTask has Zipf-distributed words, each of which suits a few labels.
func generatedTask(t testing.TB, labels, length, tokens int) task {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	words := rand.NewZipf(random, 1.1, 2, 50_000)
	write := func(name string, tokens int) string {
		return writeText(t, filepath.Join(dir, name), func(w *bufio.Writer) {
			for i, label := 1, 0; i <= tokens; i++ {
				word := int(words.Uint64())
				label = (7*word + random.IntN(4)/3*(1+label%3)) % labels
				if fmt.Fprintf(w, "w%d L%d\n", word, label); i%length == 0 {
					fmt.Fprintln(w)
				}
			}
		})
	}
	return task{write("train", tokens), write("test", tokens/2), writeText(t, filepath.Join(dir, "template"), func(w *bufio.Writer) {
		_, _ = w.WriteString("U0\nU1:%x[-2,0]\nU2:%x[-1,0]\nU3:%x[0,0]\nU4:%x[1,0]\nU5:%x[2,0]\nU6:%x[-1,0]/%x[0,0]\nU7:%x[0,0|suffix:1]\nU8:%x[0,0|prefix:3]\nB\n")
	})}
}

func writeText(t testing.TB, path string, write func(*bufio.Writer)) string {
	f := must(os.Create(path))
	w := bufio.NewWriter(f)
	write(w)
	require.NoError(t, w.Flush())
	require.NoError(t, f.Close())
	return path
}

func readAll(t testing.TB, path string) (all []tagger.Sequence) {
	f := must(os.Open(path))
	defer f.Close()
	for s, err := range (column.Layout{}).Read(f) {
		require.NoError(t, err)
		all = append(all, s)
	}
	return all
}

func (k task) options() tagger.Options { return withTemplate(string(must(os.ReadFile(k.template)))) }

// figures is what either trainer prints.
type figures struct {
	Seconds, Objective, Peak float64
	Features, Iterations     int
}

// peer is python-crfsuite with a task's attributes ready-made.
type peer struct{ python, train, test, model string }

const peerScript = "testdata/crfsuite_peer.py"

func newPeer(t testing.TB, k task, dir string) peer {
	python := os.Getenv("EBFG_PYTHON")
	if python == "" {
		t.Skip("set EBFG_PYTHON to a Python that has python-crfsuite")
	}
	template := k.options().Template
	expand := func(name, path string) string {
		return writeText(t, filepath.Join(dir, name), func(w *bufio.Writer) {
			for _, s := range readAll(t, path) {
				for i, attributes := range must(template.Expand(s.Rows)) {
					fmt.Fprint(w, s.Labels[i])
					for _, a := range attributes {
						fmt.Fprint(w, "\t", a.Name)
					}
					fmt.Fprintln(w)
				}
				fmt.Fprintln(w)
			}
		})
	}
	return peer{python, expand("train.attributes", k.train), expand("test.attributes", k.test), filepath.Join(dir, "peer.model")}
}

func runPeer[Result any](t testing.TB, p peer, env []string, args ...string) (result Result) {
	command := exec.CommandContext(t.Context(), p.python, append([]string{peerScript}, args...)...)
	command.Env = append(os.Environ(), env...)
	out, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatal(string(failure.Stderr))
	}
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &result))
	return result
}

// fit trains until converged where iterations is 0.
func (p peer) fit(t testing.TB, algorithm string, iterations int) figures {
	args := []string{"measure", p.python, peerScript, "train", p.train, p.model, algorithm}
	if iterations > 0 {
		args = append(args, strconv.Itoa(iterations))
	}
	return runPeer[figures](t, p, nil, args...)
}

type peerTags struct {
	Seconds float64
	Labels  [][]string
}

func (p peer) tag(t testing.TB) peerTags { return runPeer[peerTags](t, p, nil, "tag", p.test, p.model) }

func TestSameModelAsCRFsuite(t *testing.T) {
	k := generatedTask(t, 5, 12, 3000)
	p := newPeer(t, k, t.TempDir())
	want := p.fit(t, "lbfgs", 0)
	m, report := train(t, readAll(t, k.train), k.options())
	require.Equal(t, want.Features, report.Features)
	require.InEpsilon(t, want.Objective, report.Objective, 1e-4)
	var agreement tagger.Evaluation
	theirs := p.tag(t).Labels
	for i, s := range readAll(t, k.test) {
		require.NoError(t, agreement.Add(theirs[i], must(m.Tag(s))))
	}
	require.Greater(t, agreement.Accuracy(), 0.995)
}

// The counts are python-crfsuite 0.9.12's, with the same attributes.
func TestPublicData(t *testing.T) {
	k := publicTask(t, "conll2000", "chunking.template")
	o := k.options()
	o.Loss = learn.Perceptron
	m, report := train(t, readAll(t, k.train), o)
	require.Equal(t, 456_468, report.Features)
	require.GreaterOrEqual(t, evaluate(t, m, readAll(t, k.test)).Spans.F1(), 0.934)

	k = publicTask(t, "ud_english_ewt", "pos.template")
	o.Template, o.Iterations = k.options().Template, 1
	_, report = train(t, readAll(t, k.train), o)
	require.Equal(t, 239_386, report.Features)
}
