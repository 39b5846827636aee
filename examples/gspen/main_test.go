package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestGSPENBeatsItsParts(t *testing.T) {
	task, err := stripes()
	require.NoError(t, err)
	trial, err := task.trial(t.Context(), 0)
	require.NoError(t, err)
	wrong := trial.labels
	require.Less(t, wrong[gspen], min(wrong[plainSPEN], wrong[classical]))
	require.Less(t, max(wrong[plainSPEN], wrong[classical]), wrong[unstructured])
}

func requireTable(t *testing.T, task task) {
	task.train, task.holdOut = task.train[:40], true
	var printed strings.Builder
	out := t.TempDir()
	require.NoError(t, run(t.Context(), &printed, task, 2, out))
	require.Regexp(t, `(?s)unstructured.*classical.*SPEN.*NLStruct.*GSPEN.*\nhamming 0\.\d{4}\n$`, printed.String())
	require.FileExists(t, filepath.Join(out, "regions.dot"))
}

func TestRun(t *testing.T) {
	task, err := stripes()
	require.NoError(t, err)
	requireTable(t, task)
}

func TestRunOnScene(t *testing.T) {
	task, err := scene(testgraph.Data(t, "scene"))
	require.NoError(t, err)
	requireTable(t, task)
}

// BenchmarkSceneTable reports the whole table's time as a share of three minutes.
func BenchmarkSceneTable(b *testing.B) {
	task, err := scene(testgraph.Data(b, "scene"))
	require.NoError(b, err)
	for b.Loop() {
		require.NoError(b, run(b.Context(), io.Discard, task, 5, b.TempDir()))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(3*time.Minute), "x-3min")
}
