package main

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestTextbook(t *testing.T) {
	s, err := textbook(t.Context())
	require.NoError(t, err)
	var energies []float64
	for path, err := range s.selected.Ranked(t.Context()) {
		require.NoError(t, err)
		energies = append(energies, path.Energy)
	}
	require.InDeltaSlice(t, []float64{0.1 + 0.6, 3.4 + 2.4}, energies, 1e-12)
	require.InDelta(t, 0.7, s.correct.Energy, 1e-12)
	for i, arc := range s.selected.Arcs() {
		require.Equal(t, arc.Energy < 1, s.onSelected[i] == 1)
	}
	// The 3 of segment a is on both paths.
	want := map[string]float64{"a3": 0, "bc4": +1, "b1": -1, "c1": -1}
	for i, arc := range s.interpretation.Arcs() {
		require.Equal(t, want[segmentNames[arc.In]+digitNames[arc.Out]], s.gradient[i])
	}
}

func TestCutsOverSegment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	images, transcripts := write(random, generate(random, 100))
	for i, image := range images {
		cuts := cut(image)
		require.True(t, slices.IsSorted(cuts))
		require.Equal(t, len(image), cuts[len(cuts)-1])
		require.Greater(t, len(cuts)-1, len(transcripts[i]))
	}
	require.Equal(t, []int{0, 0}, cut(nil))
}

func TestEditDistance(t *testing.T) {
	require.Equal(t, 2, editDistance([]int{1, 2, 3, 4}, []int{2, 3, 5}))
	require.Equal(t, 2, editDistance(nil, []int{7, 7}))
	require.Equal(t, 1, editDistance([]int{7, 7}, []int{7}))
}

func score(t testing.TB, s settings) float64 {
	var printed strings.Builder
	require.NoError(t, run(t.Context(), &printed, s))
	words := strings.Fields(printed.String())
	score, err := strconv.ParseFloat(words[len(words)-1], 64)
	require.NoError(t, err)
	return score
}

func TestRun(t *testing.T) {
	out := t.TempDir()
	require.Greater(t, score(t, settings{out: out, loss: "crf", passes: 2, seed: 1}), 0.9)
	drawings, err := filepath.Glob(filepath.Join(out, "*.dot"))
	require.NoError(t, err)
	require.Len(t, drawings, 7)
}

// BenchmarkOptdigits is the whole job, which is too long for a test.
func BenchmarkOptdigits(b *testing.B) {
	s := settings{data: testgraph.Data(b, "optdigits"), out: b.TempDir(), loss: "crf", passes: 3, seed: 1}
	for b.Loop() {
		accuracy := score(b, s)
		require.GreaterOrEqual(b, accuracy, 0.95)
		b.ReportMetric(accuracy, "accuracy")
	}
}
