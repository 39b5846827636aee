package lattice_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
)

func normals(random *rand.Rand, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}

func squaredDistance(x, y []float64) (sum float64) {
	for c, value := range x {
		sum += (value - y[c]) * (value - y[c])
	}
	return sum
}

// explicitWarp spells out the grid. An arc's label is the cell that it enters.
func explicitWarp(t *testing.T, w *lattice.Warp, x, y []float64) *lattice.Graph {
	c := w.Channels
	n, m := len(x)/c, len(y)/c
	var b lattice.Builder
	for i := range n {
		for j := range m {
			if w.Band > 0 && (j-i > w.Band+max(m-n, 0) || i-j > w.Band+max(n-m, 0)) {
				continue
			}
			for _, back := range []int{1, m + 1, m + 2} {
				node := (i+1)*(m+1) + j + 1
				b.Arc(node-back, node, i*m+j, squaredDistance(x[i*c:][:c], y[j*c:]))
			}
		}
	}
	b.Final((n+1)*(m+1)-1, 0)
	return built(t, &b)
}

func TestWarpMatchesExplicitGrid(t *testing.T) {
	var w lattice.Warp // one for all, so that stale scratch would show
	for seed := range uint64(300) {
		random, ctx := rand.New(rand.NewPCG(seed, 1)), t.Context()
		sizes := []int{1, 2, 3, 8, 9, 30, 63, 64, 65, 66, 129, 140}
		n, m, c := sizes[random.IntN(len(sizes))], sizes[random.IntN(len(sizes))], 1+random.IntN(4)
		w.Channels, w.Band, w.Temperature = c, []int{0, 1, 2, 7, 70, math.MaxInt / 2}[random.IntN(6)], []float64{0, 0.01, 1, 30}[seed%4]
		if seed < 8 { // wide enough for tall strips
			n, m, w.Band = 127+int(seed), 520, int(seed/4)*70
		}
		x, y := normals(random, n*c), normals(random, m*c)
		g := explicitWarp(t, &w, x, y)
		p, wantX, wantY := make([]float64, g.NumArcs()), make([]float64, len(x)), make([]float64, len(y))
		want, err := g.FreeEnergy(ctx, w.Temperature, p, -0.7)
		require.NoError(t, err)
		for a, arc := range g.Arcs() {
			for k := range c {
				i, j := arc.In/m*c+k, arc.In%m*c+k
				wantX[i] += 2 * p[a] * (x[i] - y[j])
				wantY[j] -= 2 * p[a] * (x[i] - y[j])
			}
		}
		got, err := w.Energy(ctx, x, y)
		require.NoError(t, err)
		require.InDelta(t, want, got, 1e-8, "seed %d", seed)
		dx, dy := make([]float64, len(x)), make([]float64, len(y))
		got, err = w.Gradient(ctx, dx, dy, x, y, -0.7)
		require.NoError(t, err)
		require.InDeltaSlice(t, slices.Concat([]float64{want}, wantX, wantY), slices.Concat([]float64{got}, dx, dy), 1e-7, "seed %d", seed)

		best, err := g.Viterbi(ctx)
		require.NoError(t, err)
		path, energy, err := w.Path(ctx, x, y)
		require.NoError(t, err)
		require.InDelta(t, best.Energy, energy, 1e-8)
		var cells []int
		for _, at := range path {
			cells = append(cells, at.X*m+at.Y)
		}
		require.Equal(t, g.Input(best), cells, "seed %d", seed)
	}
}

func TestWarpGradientMatchesFiniteDifferences(t *testing.T) {
	for _, temperature := range []float64{0, 0.5} {
		w := lattice.Warp{Channels: 2, Band: 3, Temperature: temperature}
		both, gradient := normals(rand.New(rand.NewPCG(2, 2)), 2*(70+66)), make([]float64, 2*(70+66))
		_, err := w.Gradient(t.Context(), gradient[:140], gradient[140:], both[:140], both[140:], 1)
		require.NoError(t, err)
		require.InDeltaSlice(t, differences(both, func() float64 {
			energy, err := w.Energy(t.Context(), both[:140], both[140:])
			require.NoError(t, err)
			return energy
		}), gradient, 1e-5)
	}
}

func TestWarpOfEqualSequencesIsExactlyZero(t *testing.T) {
	x := slices.Repeat([]float64{1e9 + 0.1}, 100)
	path, energy, err := new(lattice.Warp).Path(t.Context(), x, x)
	require.NoError(t, err)
	require.Zero(t, energy)
	require.Len(t, path, 100)
}

func TestWarpAllocatesNothingWhenReused(t *testing.T) {
	w, x, dx := lattice.Warp{Channels: 3, Temperature: 1}, normals(rand.New(rand.NewPCG(3, 3)), 300), make([]float64, 300)
	require.Zero(t, testing.AllocsPerRun(3, func() { _, _ = w.Gradient(t.Context(), dx, nil, x, x, 1) }))
}

func TestWarpRefusesBadInput(t *testing.T) {
	ok := []float64{1, 2}
	for message, c := range map[string]struct {
		warp lattice.Warp
		y    []float64
	}{
		"y has 0 values":         {lattice.Warp{}, nil},
		"frames of 2 channels":   {lattice.Warp{Channels: 2}, []float64{1, 2, 3}},
		"y, frame 1, channel 0":  {lattice.Warp{}, []float64{1, math.NaN()}},
		"+Inf is not a number":   {lattice.Warp{}, []float64{math.Inf(1)}},
		"band -1":                {lattice.Warp{Band: -1}, ok},
		"temperature -1 is neit": {lattice.Warp{Temperature: -1}, ok},
	} {
		_, err := c.warp.Energy(t.Context(), ok, c.y)
		require.ErrorContains(t, err, message)
	}
	var w lattice.Warp
	_, err := w.Gradient(t.Context(), make([]float64, 1), nil, ok, ok, 1)
	require.ErrorContains(t, err, "not shaped like")

	long := make([]float64, 50_000)
	_, _, err = w.Path(t.Context(), long, long)
	require.ErrorIs(t, err, factor.ErrNotApplicable)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = w.Energy(cancelled, long, long)
	require.ErrorIs(t, err, context.Canceled)
	w.Band = 5
	_, _, err = w.Path(t.Context(), long, long)
	require.NoError(t, err)
}
