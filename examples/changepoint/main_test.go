package main

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/ebfg/ebfg/factor"
)

// leastSquares is the closed form of one piece's misfit.
func leastSquares(signal []float64) (energy float64) {
	times := make([]float64, len(signal))
	for t := range times {
		times[t] = float64(t)
	}
	level, slope := stat.LinearRegression(times, signal, nil, false)
	for t, value := range signal {
		miss := level + slope*times[t] - value
		energy += miss * miss
	}
	return energy
}

func TestSeparatePiecesMatchTheClosedForm(t *testing.T) {
	signal := generate(3, 0.5)[10:40]
	want := math.Inf(1)
	for a := shortestPiece; a < len(signal); a++ {
		for b := a + shortestPiece; b <= len(signal)-shortestPiece; b++ {
			want = min(want, leastSquares(signal[:a])+leastSquares(signal[a:b])+leastSquares(signal[b:]))
		}
	}
	_, result, err := fit(t.Context(), signal, 3, false, nil)
	require.NoError(t, err)
	require.Equal(t, factor.Optimal, result.Status)
	require.InDelta(t, want, result.Energy, 1e-8)
}

func TestRun(t *testing.T) {
	var printed strings.Builder
	out := t.TempDir()
	require.NoError(t, run(t.Context(), &printed, out, 1))
	require.Regexp(t, `separate +optimal.*\njoined +feasible`, printed.String())
	require.FileExists(t, filepath.Join(out, "changepoint.png"))
}
