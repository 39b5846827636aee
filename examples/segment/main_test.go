package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLearnedCostsBeatLongestMatch(t *testing.T) {
	var out strings.Builder
	folder := t.TempDir()
	require.NoError(t, run(t.Context(), &out, "", "thecatsatonthecarpet", folder))
	require.Contains(t, out.String(), " the cat sat on the carpet\n")
	require.FileExists(t, filepath.Join(folder, "lattice.dot"))
	_, figures, _ := strings.Cut(out.String(), "gives ")
	var greedy, learned float64
	_, err := fmt.Sscanf(figures, "f1 %f\nf1 %f\n", &greedy, &learned)
	require.NoError(t, err)
	require.Greater(t, learned, max(greedy, 0.9))
}

func TestScoreNeedsBothEnds(t *testing.T) {
	var s score
	s.add([]int{3, 3, 2}, []int{3, 2, 3})
	require.InDelta(t, 1.0/3, s.f1(), 1e-12)
}
