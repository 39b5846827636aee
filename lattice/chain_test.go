package lattice_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
)

// chainGraph declares a chain with a tied table, its variables in the given places.
func chainGraph(t *testing.T, k int, table, unary []float64, places []int) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		shared := b.Share(table)
		for range places {
			b.Var("", k)
		}
		for i, v := range places {
			if b.Table(unary[i*k:][:k], factor.Var(v)); i > 0 {
				b.Tied(shared, factor.Var(places[i-1]), factor.Var(v))
			}
		}
	})
}

func TestChainMatchesBruteForceAtAnyRange(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		k, n := 1+random.IntN(4), 1+random.IntN(5)
		scales := []float64{2, 90, 140, 900}
		table, unary := uniform(random, k*k, scales[seed%4]), uniform(random, n*k, scales[seed/4%4])
		for _, energies := range [][]float64{table, unary} {
			for range random.IntN(2) * random.IntN(len(energies)) {
				energies[random.IntN(len(energies))] = math.Inf(1)
			}
		}
		places := random.Perm(n)
		truth := testgraph.Solve(t, chainGraph(t, k, table, unary, places), nil)
		tree, err := lattice.Compile(t.Context(), truth.Graph, nil)
		require.NoError(t, err)
		result, err := tree.Viterbi(t.Context())
		require.NoError(t, err)
		truth.Proved(t, result)
		sums, err := tree.Marginals(t.Context())
		truth.Summed(t, sums, err)

		chain, err := lattice.NewChain(k, table)
		require.NoError(t, err)
		path, marginals, counts := make([]int, n), slices.Clone(unary), make([]float64, k*k)
		energy, pathErr := chain.Viterbi(t.Context(), path, unary)
		logZ, sumErr := chain.ForwardBackward(t.Context(), marginals, counts, marginals, 2)
		if len(truth.Solutions) == 0 {
			require.ErrorIs(t, pathErr, factor.ErrInfeasible)
			require.ErrorIs(t, sumErr, factor.ErrInfeasible)
			continue
		}
		require.InDelta(t, truth.Minimum, energy, 1e-9)
		require.InDelta(t, truth.LogZ, logZ, 1e-9)
		want := make([]float64, k*k)
		for i, v := range places {
			require.Equal(t, truth.Solutions[0].Assignment[v], path[i])
			require.InDeltaSlice(t, truth.P[v], marginals[i*k:][:k], 1e-9)
			for _, s := range truth.Solutions[:min(i, 1)*len(truth.Solutions)] {
				want[s.Assignment[places[i-1]]*k+s.Assignment[v]] += 2 * math.Exp(-s.Energy-truth.LogZ)
			}
		}
		require.InDeltaSlice(t, want, counts, 1e-9)
	}
}

func TestChainMatchesPlainLoopsAndReusesMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var chain lattice.Chain
	for _, k := range []int{70, 2, 9, 8, 33, 3, 130, 260} {
		const n = 30
		table, unary := uniform(random, k*k, 5), uniform(random, n*k, 5)
		require.NoError(t, chain.SetTransitions(k, table))
		plain, wantPath, wantP := newPlainChain(n, k, table), make([]int, n), make([]float64, n*k)
		path, p := make([]int, n), make([]float64, n*k)
		var energy, logZ float64
		run := func() {
			energy, _ = chain.Viterbi(t.Context(), path, unary)
			logZ, _ = chain.ForwardBackward(t.Context(), p, nil, unary, 1)
		}
		run()
		require.Equal(t, plain.viterbi(wantPath, unary), energy)
		require.Equal(t, wantPath, path)
		require.InDelta(t, plain.forwardBackward(wantP, unary), logZ, 1e-9)
		require.InDeltaSlice(t, wantP, p, 1e-12)
		testgraph.NoAllocs(t, run)
	}
}

// One track falls e^1000 behind, step by step, and then wins.
func TestChainKeepsATrackThatWouldUnderflow(t *testing.T) {
	inf := math.Inf(1)
	chain, err := lattice.NewChain(2, []float64{0, inf, inf, 0})
	require.NoError(t, err)
	unary := slices.Concat(slices.Repeat([]float64{0, 10}, 100), slices.Repeat([]float64{10, 0}, 300), slices.Repeat([]float64{0, 10}, 100))
	logZ, err := chain.ForwardBackward(t.Context(), nil, nil, unary, 1)
	require.NoError(t, err)
	require.InDelta(t, -2000, logZ, 1e-9)
}

func TestChainNamesBadInput(t *testing.T) {
	inf := math.Inf(1)
	chain, err := lattice.NewChain(2, []float64{0, inf, inf, 0})
	require.NoError(t, err)
	_, err = chain.Viterbi(t.Context(), make([]int, 4), []float64{0, inf, 0, 0, inf, 0, 0, 0})
	require.ErrorContains(t, err, "position 2")
	_, err = chain.Viterbi(t.Context(), make([]int, 6), append(make([]float64, 11), math.NaN()))
	require.ErrorContains(t, err, "entry 11: energy NaN")
	_, err = chain.ForwardBackward(t.Context(), nil, nil, make([]float64, 3), 1)
	require.ErrorContains(t, err, "not whole rows")
	energy, err := chain.Viterbi(t.Context(), nil, nil)
	require.NoError(t, err)
	require.Zero(t, energy)
}

// The chain is long enough for its passes to be cut into several stretches.
func TestLongChainMatchesPlainLoopsOrIsCancelled(t *testing.T) {
	for _, k := range []int{70, 150} {
		random, n := rand.New(rand.NewPCG(2, 0)), 450_000/k*70/k
		table, unary := uniform(random, k*k, 5), uniform(random, n*k, 5)
		chain, err := lattice.NewChain(k, table)
		require.NoError(t, err)
		plain, wantPath, want := newPlainChain(n, k, table), make([]int, n), make([]float64, n*k)
		plain.viterbi(wantPath, unary)
		wantLogZ := plain.forwardBackward(want, unary)
		testgraph.EachCancel(t, func(ctx context.Context) {
			path, p, counts := make([]int, n), make([]float64, n*k), make([]float64, k*k)
			_, err := chain.Viterbi(ctx, path, unary)
			logZ, sumErr := chain.ForwardBackward(ctx, p, counts, unary, 1)
			if require.True(t, err != nil || slices.Equal(wantPath, path)); sumErr != nil {
				require.ErrorIs(t, errors.Join(err, sumErr), context.Canceled)
				return
			}
			require.InEpsilon(t, wantLogZ, logZ, 1e-12)
			require.InDelta(t, float64(n-1), floats.Sum(counts), 1e-6)
			require.True(t, floats.EqualApprox(want, p, 1e-9))
		})
	}
}
