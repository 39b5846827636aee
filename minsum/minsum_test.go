package minsum_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/minsum"
)

func ExampleTRWS() {
	var b factor.Builder
	for v := range factor.Var(9) { // a 3×3 grid with one odd reading in the middle
		readings := []float64{0, 2}
		if v == 4 {
			readings = []float64{2, 0}
		}
		if b.Table(readings, b.Var("", 2)); v%3 > 0 {
			b.Potts(1, v-1, v)
		}
		if v >= 3 {
			b.Potts(1, v-3, v)
		}
	}
	g, _ := b.Build()
	result, _ := minsum.TRWS{}.Minimize(context.Background(), g, factor.Query{})
	fmt.Println(result.Status, result.Energy, result.Assignment)
	// Output: optimal 2 [0 0 0 0 0 0 0 0 0]
}

func TestLoopyIsExactOnForests(t *testing.T) {
	for _, settings := range []minsum.Loopy{{}, {Damping: 0.5}, {Residual: true}, {Residual: true, Damping: 0.3}} {
		settings.Report = func(c minsum.Convergence) { require.True(t, c.Converged || c.Change == math.Inf(1), "%+v", c) }
		testgraph.Each(t, 300, testgraph.Spec{}, func(truth testgraph.Truth) {
			q := factor.Query{Allowed: truth.Allowed}
			result, err := settings.Minimize(t.Context(), truth.Graph, q)
			require.NoError(t, err)
			sums, err := settings.Marginals(t.Context(), truth.Graph, q)
			if truth.Honest(t, result); len(truth.Solutions) == 0 {
				require.ErrorIs(t, err, factor.ErrInfeasible)
				return
			}
			require.NoError(t, err)
			require.InDelta(t, truth.Minimum, result.Energy, 1e-7)
			require.InDelta(t, truth.LogZ, sums.LogZ, 1e-6)
			testgraph.Close(t, truth.P, sums.P, 1e-7)
		})
	}
}

// Two variables of unequal sizes show a single message, in each direction.
func TestDistanceMessagesMatchTheirTables(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 300 {
		g := testgraph.Build(t, func(b *factor.Builder) {
			for range 2 {
				unary := make([]float64, 2+random.IntN(40))
				for i := range unary {
					if unary[i] = 30 * random.Float64(); i > 0 && random.IntN(6) == 0 {
						unary[i] = math.Inf(1)
					}
				}
				b.Table(unary, b.Var("", len(unary)))
			}
			slope, limit := 3*random.Float64(), []float64{1, 9, 50, math.Inf(1)}[random.IntN(4)]
			[]func() factor.Ref{
				func() factor.Ref { return b.Potts(limit, 0, 1) },
				func() factor.Ref { return b.TruncatedLinear(slope, limit, 1, 0) },
				func() factor.Ref { return b.TruncatedQuadratic(slope/4, limit, 0, 1) },
			}[round%3]().Weight([]float64{1, 1, 2, -0.1}[round%4])
		})
		truth := testgraph.Solve(t, g, nil)
		least, err := minsum.Exact{}.MinMarginals(t.Context(), g, factor.Query{})
		require.NoError(t, err)
		testgraph.Close(t, truth.MinMarginals, least, 1e-9)
		sums, err := minsum.Exact{}.Marginals(t.Context(), g, factor.Query{})
		truth.Summed(t, sums, err)
	}
}

// clique is wide enough that its buckets are walked in many blocks.
func clique(t *testing.T, sizes ...int) *factor.Graph {
	random := rand.New(rand.NewPCG(5, 6))
	return testgraph.Build(t, func(b *factor.Builder) {
		for v, size := range sizes {
			b.Var("", size)
			for u := range v {
				energies := make([]float64, size*sizes[u])
				for i := range energies {
					if energies[i] = random.NormFloat64(); random.IntN(60) == 0 {
						energies[i] = math.Inf(1)
					}
				}
				if random.IntN(5) > 0 {
					b.Table(energies, factor.Var(v), factor.Var(u))
				}
			}
		}
	})
}

func TestWideJunctionTreeMatchesBruteForce(t *testing.T) {
	g := clique(t, 3, 2, 5, 2, 3, 4, 2, 3, 2, 7, 2)
	truth := testgraph.Solve(t, g, nil)
	sums, err := minsum.Exact{}.Marginals(t.Context(), g, factor.Query{})
	truth.Summed(t, sums, err)
	least, err := minsum.Exact{}.MinMarginals(t.Context(), g, factor.Query{})
	require.NoError(t, err)
	testgraph.Close(t, truth.MinMarginals, least, 1e-9)

	_, err = minsum.Exact{MaxBytes: 1000}.Minimize(t.Context(), g, factor.Query{})
	require.ErrorIs(t, err, factor.ErrNotApplicable)
	require.ErrorContains(t, err, "the limit is 125")
}

func TestDecoderAllocatesNothingPerFrame(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		for range 7 {
			b.Var("", 2)
		}
		for _, check := range [][]factor.Var{{0, 1, 2, 4}, {0, 1, 3, 5}, {0, 2, 3, 6}} {
			b.Custom(factor.Parity(false), check...)
		}
	})
	decoder, err := minsum.Loopy{}.Compile(t.Context(), g, nil, true)
	require.NoError(t, err)
	word, zero, flipped := make([]int, 7), []float64{0, 2}, []float64{1, 0}
	frame := func() {
		for v := range factor.Var(7) {
			err = errors.Join(err, decoder.SetUnary(v, zero))
		}
		err = errors.Join(err, decoder.SetUnary(1, flipped))
		_, failed := decoder.Decode(context.Background(), word)
		err = errors.Join(err, failed)
	}
	frame()
	require.NoError(t, err)
	require.Equal(t, make([]int, 7), word)
	testgraph.NoAllocs(t, frame)
}
