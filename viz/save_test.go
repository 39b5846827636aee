package viz_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/viz"
)

// Writing into the old file would lose it when the disk is full.
func TestSaveNeverWritesIntoTheOldFile(t *testing.T) {
	drawing, err := viz.Factors(testgraph.Build(t, func(b *factor.Builder) { b.Var("a", 2) }), viz.Options{})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "graph.dot")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	require.NoError(t, os.Link(path, path+".link"))
	require.NoError(t, drawing.Save(t.Context(), path))
	for name, want := range map[string]string{path: drawing.String(), path + ".link": "old"} {
		got, err := os.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}
