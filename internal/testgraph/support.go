package testgraph

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
)

// Each runs check on count seeded random graphs, and names the seed that fails.
func Each(t *testing.T, count int, spec Spec, check func(truth Truth)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Log("seed", seed)
		}
	}()
	for seed = range uint64(count) {
		g, allowed := Random(seed, spec)
		check(Solve(t, g, allowed))
	}
}

// Build returns the graph that declare describes.
func Build(t testing.TB, declare func(b *factor.Builder)) *factor.Graph {
	t.Helper()
	var b factor.Builder
	declare(&b)
	g, err := b.Build()
	require.NoError(t, err)
	return g
}

// Data returns a path in the folder that EBFG_DATA names, and skips the test
// where that is unset.
func Data(t testing.TB, path ...string) string {
	t.Helper()
	folder := os.Getenv("EBFG_DATA")
	if folder == "" {
		t.Skip("EBFG_DATA is not set")
	}
	return filepath.Join(folder, filepath.Join(path...))
}

// NoAllocs fails where run, once warm, allocates. The race detector empties pools at
// random, so under it nothing is checked.
func NoAllocs(t *testing.T, run func()) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return
	}
	require.Zero(t, testing.AllocsPerRun(10, run))
}
