package lattice_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/format/fst"
	"github.com/ebfg/ebfg/lattice"
)

func TestOperationsMatchOpenFstTools(t *testing.T) {
	if _, err := exec.LookPath("fstcompile"); err != nil {
		t.Skip("OpenFst's tools are not installed")
	}
	folder := t.TempDir()
	tool := func(name string, arguments ...string) []byte {
		command := exec.Command(name, arguments...)
		command.Dir, command.Stderr = folder, os.Stderr
		out, err := command.Output()
		require.NoError(t, err)
		return out
	}
	eachSeed(t, 5, func(random *rand.Rand) {
		var a, b, composed *lattice.Graph
		for composed == nil || composed.NumArcs() < 15 {
			a, b = trimmed(t, randomGraph(t, random, false)), trimmed(t, randomGraph(t, random, true))
			composed = made(t)(lattice.Compose(t.Context(), a, b))
		}
		for name, g := range map[string]*lattice.Graph{"a": a, "b": b} {
			var text bytes.Buffer
			require.NoError(t, fst.Write(&text, g, fst.Dialect{}))
			require.NoError(t, os.WriteFile(filepath.Join(folder, "text"), text.Bytes(), 0o600))
			tool("fstcompile", "--arc_type=log64", "text", name)
		}
		tool("fstarcsort", "b", "sorted")
		for _, c := range []struct {
			ours        *lattice.Graph
			tool, other string
		}{
			{composed, "fstcompose", "sorted"},
			{made(t)(lattice.Union(t.Context(), a, a)), "fstunion", "a"},
			{made(t)(lattice.Concat(t.Context(), a, a)), "fstconcat", "a"},
		} {
			tool(c.tool, "a", c.other, "result")
			theirs := made(t)(fst.Read(bytes.NewReader(tool("fstprint", "result")), fst.Dialect{}))
			want, got := allPaths(theirs), allPaths(c.ours)
			require.Len(t, got, len(want), c.tool)
			for i := range want {
				require.InDelta(t, want[i].Energy, got[i].Energy, 1e-6, c.tool)
			}
		}
	})
}
