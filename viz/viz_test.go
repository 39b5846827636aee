package viz_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/viz"
)

const orange = "#d55e00"

var (
	nodeLine = regexp.MustCompile(`(?m)^\t(n\d+)\[.*\blabel="((?:[^"\\]|\\.)*)"`)
	edgeLine = regexp.MustCompile(`(?m)^\t(n\d+)-[->](n\d+)\[(.*)\];$`)
	arcLabel = regexp.MustCompile(`<td>(.*)</td>`)
	svgText  = regexp.MustCompile(`<text[^>]*>([^<]*)</text>`)
)

func count(pattern *regexp.Regexp, d *viz.Drawing) int {
	return len(pattern.FindAllString(d.String(), -1))
}

// links returns the edges as pairs of their nodes' labels.
func links(d *viz.Drawing) (pairs []string) {
	labels := map[string]string{}
	for _, node := range nodeLine.FindAllStringSubmatch(d.String(), -1) {
		labels[node[1]] = node[2]
	}
	for _, edge := range edgeLine.FindAllStringSubmatch(d.String(), -1) {
		pairs = append(pairs, labels[edge[1]]+" | "+labels[edge[2]])
	}
	return pairs
}

// rendered returns the lines of text that Graphviz draws.
func rendered(t *testing.T, d *viz.Drawing) (lines []string) {
	t.Helper()
	svg, err := d.Render(t.Context(), "svg")
	if errors.Is(err, viz.ErrNoGraphviz) {
		t.Skip(err)
	}
	require.NoError(t, err)
	for _, match := range svgText.FindAllStringSubmatch(string(svg), -1) {
		lines = append(lines, html.UnescapeString(match[1]))
	}
	return lines
}

var awkward = []string{`a\`, `"q"`, "x:y", "node", `\N`, "<b>", "&lt;", "a|b"}

func TestNamesStayText(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		var scope []factor.Var
		for _, name := range awkward {
			scope = append(scope, b.Var(name, 2))
		}
		b.Table(make([]float64, 256), scope...).Named("node")
	})
	d, err := viz.Factors(g, viz.Options{})
	require.NoError(t, err)
	require.Equal(t, 9, count(nodeLine, d))
	require.ElementsMatch(t, append(slices.Clone(awkward), "node"), rendered(t, d))

	names := append(slices.Clone(awkward), "tab\there", "10\u00a0000", "日本", `\\n\G`)
	g = testgraph.Build(t, func(b *factor.Builder) { b.Enum(`\E`, names...) })
	d, err = viz.Lattice(t.Context(), g, viz.Options{Title: `\G "&amp;"`})
	require.NoError(t, err)
	require.Subset(t, rendered(t, d), append(names, `\E`, `\G "&amp;"`))

	word, err := lattice.Sequence(0, 4, 6)
	require.NoError(t, err)
	d, err = viz.Arcs(t.Context(), word, viz.ArcOptions{Labels: awkward})
	require.NoError(t, err)
	require.Subset(t, rendered(t, d), []string{`a\ / 0`, `\N / 0`, "&lt; / 0"})
}

func TestUnprintableAndLongNamesStillRender(t *testing.T) {
	d, err := viz.Factors(testgraph.Build(t, func(b *factor.Builder) {
		b.Potts(1, b.Var("caf\xe9\x00", 2), b.Var(strings.Repeat(`\`, 50000), 2))
	}), viz.Options{})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"caf��", strings.Repeat(`\`, 100) + "…", "f0"}, rendered(t, d))
}

// The drawing is the lattice: the energies on a solution's arcs add up to its own.
func TestHighlightedArcsAddUpToTheEnergy(t *testing.T) {
	constant := regexp.MustCompile(`constant ([^,"\\]+)`)
	testgraph.Each(t, 400, testgraph.Spec{}, func(truth testgraph.Truth) {
		o, energy := viz.Options{Allowed: truth.Allowed}, 0.0
		if n := len(truth.Solutions); n > 0 {
			o.Assignment, o.Marginals, energy = truth.Solutions[n/2].Assignment, truth.P, truth.Solutions[n/2].Energy
		}
		for _, o.Limit = range []int{0, 130, 3} {
			d, err := viz.Lattice(t.Context(), truth.Graph, o)
			require.NoError(t, err)
			again, err := viz.Lattice(t.Context(), truth.Graph, o)
			require.NoError(t, err)
			require.Equal(t, d.String(), again.String())
			if o.Assignment == nil || strings.Contains(d.Omitted, "variables") {
				continue
			}
			numbers := constant.FindAllStringSubmatch(d.String(), 1)
			for _, edge := range edgeLine.FindAllStringSubmatch(d.String(), -1) {
				if strings.Contains(edge[3], orange) {
					numbers = append(numbers, arcLabel.FindAllStringSubmatch(edge[3], 1)...)
				}
			}
			sum, rounding := 0.0, 1e-9
			for _, number := range numbers {
				e, err := strconv.ParseFloat(strings.ReplaceAll(number[1], "−", "-"), 64)
				require.NoError(t, err)
				sum, rounding = sum+e, rounding+0.005*math.Abs(e)
			}
			require.InDelta(t, energy, sum, rounding)
		}
	})
}

func TestEveryDrawingOfAwkwardGraphsRenders(t *testing.T) {
	testgraph.Each(t, 200, testgraph.Spec{Cyclic: true}, func(truth testgraph.Truth) {
		g, o := truth.Graph, viz.Options{Allowed: truth.Allowed}
		whole, err := viz.Factors(g, o)
		require.NoError(t, err)
		require.Equal(t, g.NumVars()+g.NumFactors(), count(nodeLine, whole))
		for o.Limit = 1; o.Limit < 8; o.Limit++ {
			part, err := viz.Factors(g, o)
			require.NoError(t, err)
			require.LessOrEqual(t, count(nodeLine, part), o.Limit)
			_, err = viz.Regions(g, nil, o)
			require.NoError(t, err)
		}
	})
	testgraph.Each(t, 5, testgraph.Spec{Soft: true}, func(truth testgraph.Truth) {
		g, o := truth.Graph, viz.Options{Allowed: truth.Allowed, Assignment: truth.Solutions[0].Assignment, Marginals: truth.P}
		factors, err1 := viz.Factors(g, o)
		regions, err2 := viz.Regions(g, nil, o)
		paths, err3 := viz.Lattice(t.Context(), g, o)
		require.NoError(t, errors.Join(err1, err2, err3))
		for _, d := range []*viz.Drawing{factors, regions, paths} {
			require.NotEmpty(t, rendered(t, d))
		}
	})
}

func longChain(t *testing.T, n, size int) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		for i := range n {
			v, row := b.Var("", size), make([]float64, size)
			row[size-1] = -1
			if b.Table(row, v); i > 0 {
				b.Potts(1, v-1, v)
			}
		}
	})
}

func TestLargeGraphsAreCutDown(t *testing.T) {
	g, o := longChain(t, 20000, 30), viz.Options{Around: []factor.Var{12345}}
	d, err := viz.Factors(g, o)
	require.NoError(t, err)
	require.Equal(t, 200, count(nodeLine, d))
	require.Contains(t, d.Omitted, "of 20000 variables")
	require.Contains(t, d.String(), `"x12345"`)

	d, err = viz.Lattice(t.Context(), g, o)
	require.NoError(t, err)
	require.LessOrEqual(t, count(arcLabel, d), 400)
	require.Contains(t, d.String(), `"x12345"`)
	require.Contains(t, links(d), "29 | 29", "the best path stays in view")

	wide := testgraph.Build(t, func(b *factor.Builder) {
		scope := make([]factor.Var, 64)
		for i := range scope {
			scope[i] = b.Var("", 2)
		}
		b.Func(func([]int) float64 { return 0 }, scope...)
	})
	_, err = viz.Lattice(t.Context(), wide, viz.Options{})
	require.ErrorIs(t, err, factor.ErrNotApplicable)
}

func TestColumnsLineUp(t *testing.T) {
	d, err := viz.Lattice(t.Context(), longChain(t, 4, 3), viz.Options{})
	require.NoError(t, err)
	rendered(t, d)
	cmd := exec.Command("dot", "-Tjson0")
	cmd.Stdin = strings.NewReader(d.String())
	placed, err := cmd.Output()
	require.NoError(t, err)
	var layout struct{ Objects []struct{ Pos, Shape string } }
	require.NoError(t, json.Unmarshal(placed, &layout))
	columns := map[string]int{}
	for _, node := range layout.Objects {
		if x, _, _ := strings.Cut(node.Pos, ","); node.Shape == "ellipse" {
			columns[x]++
		}
	}
	require.Len(t, columns, 4)
}

func TestRegionsJoinOnlyCovers(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		x, y, z := b.Var("a", 2), b.Var("b", 2), b.Var("c", 2)
		b.Table(make([]float64, 8), z, x, y)
		b.Potts(1, x, y)
		b.Potts(1, y, x)
		b.Table([]float64{0, 1}, x)
	})
	d, err := viz.Regions(g, nil, viz.Options{})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"a | a, b", "b | a, b", "a, b | a, b, c", "c | a, b, c"}, links(d))
	d, err = viz.Regions(g, [][]float64{nil, {0.7, 0.1, 0.1, 0.1}, nil, nil}, viz.Options{})
	require.NoError(t, err)
	require.Contains(t, links(d), `a | a, b\np 0.70`)
}

func TestArcs(t *testing.T) {
	var b lattice.Builder
	b.Transduce(0, 1, 0, lattice.Epsilon, 0.1)
	b.Transduce(1, 1, 1, 0, math.Inf(1))
	b.Final(1, -2)
	g, err := b.Build()
	require.NoError(t, err)
	d, err := viz.Arcs(t.Context(), g, viz.ArcOptions{Labels: []string{"a"}, OutputLabels: []string{"A"}, Gradient: []float64{1, -0.5}})
	require.NoError(t, err)
	for _, label := range []string{`"a:ε / 0.1 (+1)"`, `"1:A / ∞ (−0.5)"`, `"1 / −2"`} {
		require.Contains(t, d.String(), label)
	}
	d, err = viz.Arcs(t.Context(), g, viz.ArcOptions{Limit: 1})
	require.NoError(t, err)
	require.Equal(t, []string{" | 0", "0 | 1 / −2"}, links(d))

	energies := slices.Repeat([]float64{5}, 6*100)
	for position := range 6 {
		energies[position*100+77] = 0
	}
	g, err = lattice.Linear(100, energies)
	require.NoError(t, err)
	d, err = viz.Arcs(t.Context(), g, viz.ArcOptions{Limit: 10})
	require.NoError(t, err)
	require.Equal(t, "showing 10 of 600 arcs", d.Omitted)
	require.Equal(t, 6, strings.Count(d.String(), `"77 / 0"`))
}

func TestBadInputIsAnError(t *testing.T) {
	g := longChain(t, 2, 2)
	for want, o := range map[string]viz.Options{
		"negative":      {Limit: -1},
		"1 values":      {Assignment: []int{0}},
		"variable 9":    {Around: []factor.Var{9}},
		"another graph": {Allowed: longChain(t, 2, 2).Allow()},
		"x1: NaN":       {Marginals: [][]float64{{0, 1}, {math.NaN(), 0}}},
	} {
		_, err1 := viz.Factors(g, o)
		_, err2 := viz.Lattice(t.Context(), g, o)
		_, err3 := viz.Regions(g, nil, o)
		for _, err := range []error{err1, err2, err3} {
			require.ErrorContains(t, err, want)
		}
	}
	_, err := viz.Factors(nil, viz.Options{})
	require.Error(t, err)
	_, err = viz.Regions(g, [][]float64{{1}, nil, nil}, viz.Options{})
	require.ErrorContains(t, err, "factor f0")
	_, err = viz.Arcs(t.Context(), new(lattice.Graph), viz.ArcOptions{})
	require.Error(t, err)
	word, _ := lattice.Sequence(1)
	_, err = viz.Arcs(t.Context(), word, viz.ArcOptions{Path: []int{1}})
	require.ErrorContains(t, err, "arc 1")
}

func TestSaveWithoutGraphviz(t *testing.T) {
	d, err := viz.Factors(longChain(t, 2, 2), viz.Options{})
	require.NoError(t, err)
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	require.ErrorIs(t, d.Save(t.Context(), filepath.Join(dir, "g.SVG")), viz.ErrNoGraphviz)
	require.NoFileExists(t, filepath.Join(dir, "g.SVG"))
	require.ErrorContains(t, d.Save(t.Context(), filepath.Join(dir, "g.xls")), "choose from")
	require.NoError(t, d.Save(t.Context(), filepath.Join(dir, "g.dot")))
	saved, err := os.ReadFile(filepath.Join(dir, "g.dot"))
	require.NoError(t, err)
	require.Equal(t, d.String(), string(saved))
}

func ExampleLattice() {
	ctx := context.Background()
	var b factor.Builder
	for t := range 100 {
		if v := b.Var("", 3); t > 0 {
			b.Potts(1, v-1, v)
		}
	}
	g, _ := b.Build()
	tree, _ := lattice.Compile(ctx, g, nil)
	best, _ := tree.Viterbi(ctx)

	d, err := viz.Lattice(ctx, g, viz.Options{Assignment: best.Assignment, Around: []factor.Var{50}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(d.Omitted)
	// Output: showing 25 of 100 free variables
}

func ExampleArcs() {
	ctx := context.Background()
	g, _ := lattice.Linear(2, []float64{0.1, 3.4, 2.4, 0.6})
	best, _ := g.Viterbi(ctx)
	d, _ := viz.Arcs(ctx, g, viz.ArcOptions{Labels: []string{"3", "4"}, Path: best.Arcs})
	fmt.Println(strings.Contains(d.String(), `label="4 / 0.6"`))
	// Output: true
}
