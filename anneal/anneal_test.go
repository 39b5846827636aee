package anneal_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/anneal"
	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
)

func ExampleAnnealer() {
	var b factor.Builder
	queens := make([]factor.Var, 20)
	for row := range queens {
		queens[row] = b.Var("", len(queens))
		for above := range row {
			b.Func(func(columns []int) float64 {
				if d := columns[0] - columns[1]; d == 0 || d == row-above || d == above-row {
					return math.Inf(1)
				}
				return 0
			}, queens[above], queens[row])
		}
	}
	g, _ := b.Build()
	result, _ := anneal.Annealer{Target: new(0.0)}.Minimize(context.Background(), g, factor.Query{})
	fmt.Println(result.Status, result.Energy)
	// Output: feasible 0
}

func TestHotRunReturnsTheBestSeen(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		for range 20 {
			b.Table([]float64{0, 1}, b.Var("", 2))
		}
	})
	result, err := anneal.Annealer{Hot: 100, Cold: 100, Sweeps: 5, Restarts: 1}.Minimize(t.Context(), g, factor.Query{Start: make([]int, 20)})
	require.NoError(t, err)
	require.Equal(t, 0.0, result.Energy)
}

func TestLeavesForbiddenStates(t *testing.T) {
	inf := math.Inf(1)
	g := testgraph.Build(t, func(b *factor.Builder) { b.Table([]float64{inf, inf, inf, 0}, b.Var("", 2), b.Var("", 2)) })
	result, err := anneal.Annealer{Restarts: 1}.Minimize(t.Context(), g, factor.Query{Start: []int{0, 0}})
	require.NoError(t, err)
	require.Equal(t, []int{1, 1}, result.Assignment)
}

func TestOneSeedGivesOneResult(t *testing.T) {
	for seed := range uint64(20) {
		g, _ := testgraph.Random(seed, testgraph.Spec{Cyclic: true, Soft: true, MaxVars: 200})
		settings := anneal.Annealer{Sweeps: 10, Restarts: 9}
		for range 2 {
			one, err := settings.Minimize(t.Context(), g, factor.Query{Seed: seed, Threads: 1})
			require.NoError(t, err)
			many, err := settings.Minimize(t.Context(), g, factor.Query{Seed: seed, Threads: 8})
			require.NoError(t, err)
			require.Equal(t, one, many)
			settings.Target = new(one.Energy + 3)
		}
	}
}

func TestDescentEndsAtALocalMinimum(t *testing.T) {
	for seed := range uint64(200) {
		g, _ := testgraph.Random(seed, testgraph.Spec{Cyclic: true, Soft: true, MaxVars: 20, MaxArity: 4})
		result, err := anneal.Descend(t.Context(), g, factor.Query{Seed: seed})
		require.NoError(t, err)
		x := result.Assignment
		for v, own := range x {
			for x[v] = range g.Size(factor.Var(v)) {
				energy, err := g.Energy(x)
				require.NoError(t, err)
				require.GreaterOrEqual(t, energy, result.Energy-1e-9)
			}
			x[v] = own
		}
	}
}

func TestGibbsSamplesAreFeasibleAndScored(t *testing.T) {
	testgraph.Each(t, 100, testgraph.Spec{Cyclic: true}, func(truth testgraph.Truth) {
		drawn := 0
		for s, err := range (anneal.Gibbs{}).Samples(t.Context(), truth.Graph, factor.Query{Allowed: truth.Allowed}) {
			if len(truth.Solutions) == 0 {
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			if truth.Scored(t, s); drawn == 20 {
				break
			}
			drawn++
		}
	})
}
