package infer_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/testgraph"
)

// eachCancel is [testgraph.EachCancel] for the first so many looks of a long search.
func eachCancel(t *testing.T, calls int, call func(ctx context.Context)) {
	testgraph.EachCancel(t, func(ctx context.Context) {
		if calls--; calls >= 0 {
			call(ctx)
		}
	})
}

func TestCancelledMethodsMakeNoFalseClaim(t *testing.T) {
	for _, method := range infer.Methods() {
		t.Run(method.Name, func(t *testing.T) {
			testgraph.Each(t, 25, testgraph.Spec{Cyclic: true}, func(truth testgraph.Truth) {
				q := factor.Query{Allowed: truth.Allowed, Threads: 1}
				eachCancel(t, 22, func(ctx context.Context) {
					if method.Minimize == nil {
						return
					}
					if result, err := method.Minimize(ctx, truth.Graph, q); !errors.Is(err, factor.ErrNotApplicable) {
						require.NoError(t, err)
						truth.Honest(t, result)
					}
				})
				eachCancel(t, 22, func(ctx context.Context) {
					if method.Marginals == nil {
						return
					}
					if sums, err := method.Marginals(ctx, truth.Graph, q); !errors.Is(err, context.Canceled) {
						checkHonestSums(t, truth, sums, err, false)
					}
				})
			})
		})
	}
}

// cliques is many copies of one frustrated graph: large enough for every pass to look at
// its context, and still known exactly.
func cliques(t testing.TB, copies int) *factor.Graph {
	const n = 5
	return testgraph.Build(t, func(b *factor.Builder) {
		for range copies {
			random := rand.New(rand.NewPCG(1, 2))
			for i := range factor.Var(n) {
				v := b.Var("", 3)
				b.Table([]float64{0, random.Float64(), []float64{1, inf}[i%2]}, v)
				for back := range i {
					b.Potts(-random.Float64(), v-back-1, v)
				}
			}
		}
	})
}

func TestCancelledSetUpMakesNoFalseClaim(t *testing.T) {
	const copies = 450
	g, one := cliques(t, copies), testgraph.Solve(t, cliques(t, 1), nil)
	start := make([]int, g.NumVars())
	startEnergy, err := g.Energy(start)
	require.NoError(t, err)
	for _, name := range []string{"auto", "minsum", "minibucket", "lns", "tempering", "gibbs", "andor", "simplify"} {
		method, err := infer.Lookup(name)
		require.NoError(t, err)
		eachCancel(t, map[bool]int{true: 50, false: 18}[name == "auto"], func(ctx context.Context) {
			if method.Minimize != nil {
				result, err := method.Minimize(ctx, g, factor.Query{Start: start, Threads: 1})
				require.NoError(t, err, name)
				energy, err := g.Energy(result.Assignment)
				require.NoError(t, err, name)
				require.InDelta(t, energy, result.Energy, 1e-6, name)
				require.LessOrEqual(t, energy, startEnergy, name)
				require.LessOrEqual(t, result.Bound, copies*one.Minimum+1e-6, name)
			}
		})
		eachCancel(t, map[bool]int{true: 50, false: 18}[name == "auto"], func(ctx context.Context) {
			if method.Marginals == nil {
				return
			}
			if sums, err := method.Marginals(ctx, g, factor.Query{Threads: 1}); !errors.Is(err, context.Canceled) {
				require.NoError(t, err, name)
				require.GreaterOrEqual(t, sums.LogZBound, copies*one.LogZ-1e-6, name)
				require.True(t, !sums.Exact || math.Abs(sums.LogZ-copies*one.LogZ) < 1e-6, name)
				require.False(t, slices.ContainsFunc(sums.P, func(p []float64) bool { return !(math.Abs(p[0]+p[1]+p[2]-1) < 1e-9) }), name)
			}
		})
	}
}

func counted(t testing.TB, n, low, high int) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		scope := make([]factor.Var, n)
		for i := range scope {
			scope[i] = b.Var("", 2)
			b.Table([]float64{0, float64(i) / float64(n)}, scope[i])
		}
		b.Custom(factor.Cardinality(1, low, high), scope...)
	})
}

func TestCancelledRuleMessagesMakeNoFalseClaim(t *testing.T) {
	g := counted(t, 40, 2, 3)
	for _, name := range []string{"auto", "loopy", "trws", "branch"} {
		method, err := infer.Lookup(name)
		require.NoError(t, err)
		eachCancel(t, 30, func(ctx context.Context) {
			result, err := method.Minimize(ctx, g, factor.Query{Threads: 1})
			require.NoError(t, err, name)
			require.LessOrEqual(t, result.Bound, 1.0/40+1e-9, name)
		})
	}
	want, err := infer.LogZ(t.Context(), g, factor.Query{})
	require.NoError(t, err)
	eachCancel(t, 30, func(ctx context.Context) {
		if sums, err := infer.LogZ(ctx, g, factor.Query{}); !errors.Is(err, context.Canceled) {
			require.NoError(t, err)
			require.True(t, sums.HasLogZ)
			require.Less(t, math.Abs(sums.LogZ-want.LogZ), 1e3)
		}
	})
}

// BenchmarkCancel reaches the compiled trees and minsum.Exact too.
func BenchmarkCancel(b *testing.B) {
	forest := func() *factor.Graph { return tree(b, 1_000_000, randomParent) }
	cyclic := func() *factor.Graph { return glass(b, 1, 500_000, 3, 6) }
	rule := func() *factor.Graph { return counted(b, 50_000, 1000, 2000) }
	for _, c := range []struct {
		name, method string
		sum          bool
		build        func() *factor.Graph
	}{
		{"tree", "auto", false, forest},
		{"tree-astar", "astar", false, forest},
		{"tree-sum", "minsum", true, forest},
		{"glass", "auto", false, cyclic},
		{"glass-sum", "auto", true, cyclic},
		{"cliques-sum", "auto", true, func() *factor.Graph { return cliques(b, 20_000) }},
		{"rule-sum", "auto", true, rule},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := c.build()
			testgraph.Cancel(b, func(ctx context.Context) { _ = solve(ctx, c.method, c.sum, g) })
		})
	}
}
