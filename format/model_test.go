package format_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format"
	"github.com/ebfg/ebfg/internal/input"
	"github.com/ebfg/ebfg/internal/testgraph"
)

func ExampleReadModel() {
	ctx, path := context.Background(), "testdata/sprinkler.bif"
	g, err := format.ReadModel(ctx, path, format.Detect)
	if err != nil {
		log.Fatal(err)
	}
	allowed, err := format.ReadEvidence(ctx, format.Beside(path, ".evid"), g)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.NumVars(), g.Name(3), allowed.Has(3, 0))
	// Output: 4 grass true
}

func save(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, input.WriteFile(path, func(w io.Writer) error { _, err := io.WriteString(w, text); return err }))
	return path
}

func TestKindFollowsTheNameAndThenTheText(t *testing.T) {
	const ones = "MARKOV 1 1 1 1 0 1 1"
	for name, c := range map[string]struct {
		text   string
		energy float64
	}{
		"m.uai": {ones, 0}, "m.LG": {ones, -1}, "m.lg.GZ": {ones, -1}, "m.txt": {ones, 0},
		"m": {"\nvariable a {type discrete[1]{x};} probability(a){table 1;}", 0},
	} {
		g, err := format.ReadModel(t.Context(), save(t, name, c.text), format.Detect)
		require.NoError(t, err)
		require.InDelta(t, c.energy, g.Energies()[0], 0, name)
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.uai")
	require.NoError(t, os.WriteFile(path, []byte("MARKOV\nx"), 0o600))
	_, err := format.ReadModel(t.Context(), path, format.Detect)
	require.ErrorContains(t, err, path+": line 2, column 1")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = format.ReadModel(ctx, path, format.Detect)
	require.ErrorIs(t, err, context.Canceled)
}

func TestCancellingGivesNoPartOfAModel(t *testing.T) {
	for name, text := range shapes {
		path := save(t, name+".gz", text(20_000))
		want, err := format.ReadModel(t.Context(), path, format.Detect)
		require.NoError(t, err)
		testgraph.EachCancel(t, func(ctx context.Context) {
			if g, err := format.ReadModel(ctx, path, format.Detect); err != nil {
				require.ErrorIs(t, err, context.Canceled)
			} else {
				require.Equal(t, want.Energies(), g.Energies())
			}
		})
	}
}

func TestNetworksMatchTheirConversions(t *testing.T) {
	for _, name := range []string{"alarm", "munin1", "pigs"} {
		var graphs []*factor.Graph
		for _, extension := range []string{".bif", ".uai"} {
			g, err := format.ReadModel(t.Context(), testgraph.Data(t, "uai", "bayes", name+extension), format.Detect)
			require.NoError(t, err)
			graphs = append(graphs, g)
		}
		require.Equal(t, graphs[1].Energies(), graphs[0].Energies())
		for f := range graphs[1].NumFactors() {
			require.Equal(t, graphs[1].Scope(f), graphs[0].Scope(f))
		}
	}
}
