package search_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/minsum"
	"github.com/ebfg/ebfg/search"
)

// submodularTable draws a table, with ties and +Inf if hard, until it qualifies.
func submodularTable(r *rand.Rand, hard bool) []float64 {
	for {
		t := make([]float64, 4)
		for i := range t {
			if t[i] = r.NormFloat64(); hard {
				t[i] = []float64{-1, 0, 0, 0.1, 0.7, 2, 3, math.Inf(1)}[r.IntN(8)]
			}
		}
		if t[0]+t[3] <= t[1]+t[2] {
			return t
		}
	}
}

func noisyVars(b *factor.Builder, r *rand.Rand, n int, size func() int) (vars []factor.Var) {
	for range n {
		row := make([]float64, size())
		for value := range row {
			row[value] = r.NormFloat64()
		}
		vars = append(vars, b.Var("", len(row)))
		b.Table(row, vars[len(vars)-1])
	}
	return vars
}

func cutOf(t testing.TB, g *factor.Graph, q factor.Query) factor.Result {
	t.Helper()
	result, err := search.Cut(context.Background(), g, q)
	require.NoError(t, err)
	return result
}

func TestCutProvesSubmodularEnergies(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		g := testgraph.Build(t, func(b *factor.Builder) {
			vars := noisyVars(b, r, 2+r.IntN(7), func() int { return 2 })
			swapped := r.Uint64() * (seed % 2)
			for range r.IntN(3 * len(vars)) {
				pair := r.Perm(len(vars))
				table, turned := submodularTable(r, seed%3 > 0), make([]float64, 4)
				for i, e := range table {
					turned[i^int(swapped>>pair[0]&1<<1|swapped>>pair[1]&1)] = e
				}
				b.Table(turned, vars[pair[0]], vars[pair[1]])
			}
		})
		allowed := g.Allow()
		if seed%5 == 0 {
			allowed.Fix(0, r.IntN(2))
		}
		testgraph.Solve(t, g, allowed).Proved(t, cutOf(t, g, factor.Query{Allowed: allowed}))
	}
}

func gridOf(t testing.TB, r *rand.Rand, rows, columns, size int, link func(b *factor.Builder, x, y factor.Var)) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		for i, v := range noisyVars(b, r, rows*columns, func() int { return size }) {
			if i%columns > 0 {
				link(b, v-1, v)
			}
			if i >= columns {
				link(b, v-factor.Var(columns), v)
			}
		}
	})
}

func TestCutAgreesWithJunctionTreeOnGrids(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 2))
		g := gridOf(t, r, 60, 7, 2, func(b *factor.Builder, x, y factor.Var) {
			b.Table(submodularTable(r, false), x, y).Weight(float64(1 + seed%4))
		})
		want, err := minsum.Exact{}.Minimize(context.Background(), g, factor.Query{})
		require.NoError(t, err)
		got := cutOf(t, g, factor.Query{})
		require.Equal(t, factor.Optimal, got.Status)
		require.InDelta(t, want.Energy, got.Energy, 1e-9)
	}
}

func TestCutEndsWhereNoExpansionHelps(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 3))
		g := testgraph.Build(t, func(b *factor.Builder) {
			sizes := []int{}
			vars := noisyVars(b, r, 3+r.IntN(3), func() int { sizes = append(sizes, 3+r.IntN(2)); return sizes[len(sizes)-1] })
			places := []float64{r.Float64(), r.Float64(), r.Float64(), r.Float64()}
			for range 2 * len(vars) {
				pair := r.Perm(len(vars))
				switch x, y := vars[pair[0]], vars[pair[1]]; r.IntN(4) {
				case 0:
					b.Potts([]float64{0.3, 1, math.Inf(1)}[r.IntN(3)], x, y)
				case 1:
					b.TruncatedLinear(0.3, 0.7, x, y).Weight(r.Float64())
				case 2:
					b.TruncatedQuadratic(0.3, 0.5, x, y)
				default:
					b.Func(func(v []int) float64 { return math.Abs(places[v[0]]-places[v[1]]) + places[v[0]] }, x, y)
				}
			}
		})
		allowed := g.Allow().Forbid(0, 1+r.IntN(2))
		truth, q := testgraph.Solve(t, g, allowed), factor.Query{Allowed: allowed}
		start := truth.Solutions[r.IntN(len(truth.Solutions))]
		if seed%2 == 0 {
			q.Start = start.Assignment
		}
		got := cutOf(t, g, q)
		truth.Honest(t, got)
		require.NotNil(t, got.Assignment, seed)
		require.True(t, q.Start == nil || got.Energy <= start.Energy+1e-9, seed)
		for _, other := range truth.Solutions {
			if other.Energy > got.Energy-1e-9 {
				break
			}
			var labels []int
			for v, value := range other.Assignment {
				if value != got.Assignment[v] && !slices.Contains(labels, value) {
					labels = append(labels, value)
				}
			}
			require.Greater(t, len(labels), 1, "seed %d: one expansion reaches %v", seed, other)
		}
	}
}

func TestCutIsHonestOrRefuses(t *testing.T) {
	answered := 0
	testgraph.Each(t, 1500, testgraph.Spec{Cyclic: true, MaxSize: 3, MaxArity: 2}, func(truth testgraph.Truth) {
		result, err := search.Cut(context.Background(), truth.Graph, factor.Query{Allowed: truth.Allowed})
		if err != nil {
			require.ErrorIs(t, err, factor.ErrNotApplicable)
			return
		}
		truth.Honest(t, result)
		answered++
	})
	require.Greater(t, answered, 300)
}

func TestCutRefuses(t *testing.T) {
	triangle := func(size int, link func(b *factor.Builder, x, y factor.Var) factor.Ref) *factor.Graph {
		return testgraph.Build(t, func(b *factor.Builder) {
			x, y, z := b.Var("", size), b.Var("", size), b.Var("", size)
			link(b, x, y)
			link(b, y, z)
			link(b, z, x)
		})
	}
	for name, g := range map[string]*factor.Graph{
		"frustrated": triangle(2, func(b *factor.Builder, x, y factor.Var) factor.Ref { return b.Potts(-1, x, y) }),
		"quadratic":  triangle(4, func(b *factor.Builder, x, y factor.Var) factor.Ref { return b.TruncatedQuadratic(1, 9, x, y) }),
		"ternary":    triangle(2, func(b *factor.Builder, _, _ factor.Var) factor.Ref { return b.Table(make([]float64, 8), 0, 1, 2) }),
	} {
		_, err := search.Cut(context.Background(), g, factor.Query{})
		require.ErrorIs(t, err, factor.ErrNotApplicable, name)
	}
}

func TestCutNeedsNoLargeNumberForInfinity(t *testing.T) {
	got := cutOf(t, testgraph.Build(t, func(b *factor.Builder) {
		x, y := b.Var("a", 2), b.Var("b", 2)
		b.Table([]float64{0, 2e9}, x)
		b.Table([]float64{math.Inf(1), 0}, y)
		b.Table([]float64{0, math.Inf(1), 0, 0}, x, y)
	}), factor.Query{})
	require.Equal(t, factor.Result{Status: factor.Optimal, Method: "cut", Assignment: []int{1, 1}, Energy: 2e9, Bound: 2e9}, got)
}

func pottsGrid(t testing.TB, side, size int) *factor.Graph {
	return gridOf(t, rand.New(rand.NewPCG(4, 4)), side, side, size, func(b *factor.Builder, x, y factor.Var) { b.Potts(0.6, x, y) })
}

func TestCutReturnsItsBestWhenCancelled(t *testing.T) {
	g := pottsGrid(t, 40, 6)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	early, err := search.Cut(ctx, g, factor.Query{Progress: func(factor.Result) { cancel() }})
	require.NoError(t, err)
	require.Equal(t, factor.Feasible, early.Status)
	require.Greater(t, early.Energy, cutOf(t, g, factor.Query{}).Energy)
}

func ExampleCut() {
	var b factor.Builder
	ring := []factor.Var{b.Var("", 2), b.Var("", 2), b.Var("", 2), b.Var("", 2)}
	for i, evidence := range []float64{-3, 1, -2, -1} {
		b.Table([]float64{0, evidence}, ring[i])
		b.Potts(1, ring[i], ring[(i+1)%4])
	}
	g, _ := b.Build()
	best, _ := search.Cut(context.Background(), g, factor.Query{})
	fmt.Println(best.Status, best.Assignment, best.Energy)
	// Output: optimal [1 1 1 1] -5
}

func BenchmarkCut(b *testing.B) {
	for _, size := range []int{2, 16} {
		g := pottsGrid(b, 300, size)
		b.Run(fmt.Sprintf("300x300x%d", size), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(cutOf(b, g, factor.Query{}).Energy, "energy")
			}
		})
	}
}
