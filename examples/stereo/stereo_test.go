package main

import (
	"context"
	"io"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/minsum"
)

func TestGeneratedSceneIsRecovered(t *testing.T) {
	out := t.TempDir()
	require.NoError(t, run(t.Context(), io.Discard, "", out))
	picture, err := read(filepath.Join(out, "disparity.png"))
	require.NoError(t, err)
	right := 0
	for y := range picture.Rect.Dy() {
		for x := range picture.Rect.Dx() {
			if int(picture.RGBAAt(x, y).R) == 16*scene(x, y) {
				right++
			}
		}
	}
	require.Greater(t, right, picture.Rect.Dx()*picture.Rect.Dy()*9/10)
}

func TestTsukubaMatchesThePublishedEnergies(t *testing.T) {
	left, right, err := pair(testgraph.Data(t, "stereo"))
	require.NoError(t, err)
	g, err := declare(left, right)
	require.NoError(t, err)
	x := make([]int, g.NumVars())
	for _, want := range []float64{5_046_306, 16_780_640} {
		energy, err := g.Energy(x)
		require.NoError(t, err)
		require.Equal(t, want, energy)
		for i := range x {
			x[i] = (i%384 + 2*(i/384)) % 16
		}
	}
	result, err := minsum.TRWS{MaxIterations: iterations}.Minimize(t.Context(), g, factor.Query{})
	require.NoError(t, err)
	require.LessOrEqual(t, result.Energy, 369_300.0)
	require.GreaterOrEqual(t, result.Bound, 369_200.0)
}

// BenchmarkTsukuba times solving as far as the energy at which alpha-expansion ends, and
// weighs the graph and solver against a message each way on every edge.
func BenchmarkTsukuba(b *testing.B) {
	left, right, err := pair(testgraph.Data(b, "stereo"))
	require.NoError(b, err)
	g, err := declare(left, right)
	require.NoError(b, err)
	var memory runtime.MemStats
	solve := func(weigh bool) {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		_, err := minsum.TRWS{}.Minimize(ctx, g, factor.Query{Progress: func(r factor.Result) {
			if r.Energy > 370_825 {
				return
			}
			if cancel(); weigh {
				runtime.GC()
				runtime.ReadMemStats(&memory)
			}
		}})
		require.NoError(b, err)
	}
	solve(true)
	for b.Loop() {
		solve(false)
	}
	const published = 1300 * time.Millisecond
	b.ReportMetric(float64(published)*float64(b.N)/float64(b.Elapsed()), "×published")
	b.ReportMetric(float64(memory.HeapAlloc)/float64(2*(g.NumFactors()-g.NumVars())*disparities*8), "×messages")
}
