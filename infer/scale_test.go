package infer_test

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/testgraph"
)

// tree gives each of n variables of 4 states a unary table, and one to its parent.
func tree(t testing.TB, n int, parent func(v int) int) *factor.Graph {
	random, energies := rand.New(rand.NewPCG(1, 2)), make([]float64, 20)
	return testgraph.Build(t, func(b *factor.Builder) {
		for v := range n {
			for i := range energies {
				energies[i] = random.Float64()
			}
			if b.Table(energies[:4], b.Var("", 4)); v > 0 {
				b.Table(energies[4:], factor.Var(parent(v)), factor.Var(v))
			}
		}
	})
}

func randomParent(v int) int { return int(uint64(v) * 0x9e3779b97f4a7c15 >> 20 % uint64(v)) }

func allocated(run func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestDeepAndWideTreesTakeLinearMemory(t *testing.T) {
	for n, parent := range map[int]func(int) int{100_000: func(v int) int { return v - 1 }, 10_000: func(int) int { return 0 }} {
		g := tree(t, n, parent)
		want, err := infer.Minimize(t.Context(), g, factor.Query{})
		require.NoError(t, err)
		for _, name := range []string{"auto", "viterbi", "astar", "minsum"} {
			method, err := infer.Lookup(name)
			require.NoError(t, err)
			require.Less(t, allocated(func() {
				result, err := method.Minimize(t.Context(), g, factor.Query{})
				require.NoError(t, err)
				require.Equal(t, factor.Optimal, result.Status)
				require.InDelta(t, want.Energy, result.Energy, 1e-6)
			}), float64(1500*n), name)
		}
		sums, err := infer.Marginals(t.Context(), g, factor.Query{})
		require.NoError(t, err)
		require.Greater(t, sums.LogZ, -want.Energy)
	}
}

// BenchmarkTreeScaling compares a random tree of a million variables with one a tenth
// the size. The bytes are all that the graph keeps and solving allocates, less its tables.
func BenchmarkTreeScaling(b *testing.B) {
	var graphs [2]*factor.Graph
	var kept, bytes [2]float64
	for i, n := range []int{100_000, 1_000_000} {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		graphs[i] = tree(b, n, randomParent)
		runtime.GC()
		runtime.ReadMemStats(&after)
		kept[i] = float64(after.HeapAlloc-before.HeapAlloc) - 8*float64(len(graphs[i].Energies()))
	}
	// The two take turns, so that a busy spell slows both; the smaller gets to warm the caches.
	seconds := [2]float64{inf, inf}
	for range 5 * b.N {
		for _, i := range []int{0, 0, 0, 1} {
			runtime.GC()
			start := time.Now()
			bytes[i] = kept[i] + allocated(func() {
				_, err := infer.Minimize(b.Context(), graphs[i], factor.Query{})
				require.NoError(b, err)
			})
			seconds[i] = min(seconds[i], time.Since(start).Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds[1]*1e3, "ns/variable")
	b.ReportMetric(bytes[1]/1e6, "B/variable")
	b.ReportMetric(seconds[1]/seconds[0], "×time")
	b.ReportMetric(bytes[1]/bytes[0], "×memory")
}

// BenchmarkSmallGraph builds and solves ten variables.
func BenchmarkSmallGraph(b *testing.B) {
	for name, closed := range map[string]int{"chain": 0, "ring": 1} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				var builder factor.Builder
				for v := range 10 {
					builder.Table([]float64{0, float64(v%3 - 1), 0.5}, builder.Var("", 3))
				}
				for v := range factor.Var(9 + closed) {
					builder.Table([]float64{1, 0, 2, 0, 1, 0, 3, 0, 1}, v, (v+1)%10)
				}
				g, err := builder.Build()
				if err == nil {
					_, err = infer.Minimize(b.Context(), g, factor.Query{})
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func solve(ctx context.Context, name string, sum bool, g *factor.Graph) error {
	method, err := infer.Lookup(name)
	if err == nil && sum {
		_, err = method.Marginals(ctx, g, factor.Query{})
	} else if err == nil {
		_, err = method.Minimize(ctx, g, factor.Query{})
	}
	return err
}

// band joins each of n variables to the few before it and, if hub is set, to the first.
func band(t testing.TB, n, size, width int, hub bool) *factor.Graph {
	random, energies := rand.New(rand.NewPCG(1, 2)), make([]float64, size*size)
	return testgraph.Build(t, func(b *factor.Builder) {
		for range n {
			v := b.Var("", size)
			for u := max(v-factor.Var(width), 0); u <= v; u++ {
				for i := range energies {
					energies[i] = random.Float64()
				}
				if u < v {
					b.Table(energies, u, v)
				} else if hub {
					b.Table(energies, 0, v)
				}
			}
		}
	})
}

func TestWheelMatchesItsChains(t *testing.T) {
	g := band(t, 3000, 3, 1, true)
	z := -inf
	for value := range 3 {
		chain, err := infer.LogZ(t.Context(), g, factor.Query{Allowed: g.Allow().Fix(0, value)})
		require.NoError(t, err)
		z = max(z, chain.LogZ) + math.Log1p(math.Exp(-math.Abs(z-chain.LogZ)))
	}
	wheel, err := infer.LogZ(t.Context(), g, factor.Query{})
	require.NoError(t, err)
	require.True(t, wheel.Exact)
	require.InDelta(t, z, wheel.LogZ, 1e-6)
}

func TestRepeatedSmoothingNeedsNoTable(t *testing.T) {
	const labels = 1000
	chain := func(repeats int) *factor.Graph {
		random, unary := rand.New(rand.NewPCG(1, 2)), make([]float64, labels)
		return testgraph.Build(t, func(b *factor.Builder) {
			for v := range factor.Var(9) {
				for i := range unary {
					unary[i] = 10 * random.Float64()
				}
				b.Table(unary, b.Var("", labels))
				for i := 0; i < repeats && v > 0; i++ {
					ref := []func() factor.Ref{
						func() factor.Ref { return b.Potts(0.5, v, v-1) },
						func() factor.Ref { return b.TruncatedLinear(0.3, 1, v-1, v) },
						func() factor.Ref { return b.TruncatedQuadratic(0.1, 2, v-1, v) },
					}[v%3]()
					ref.Weight(1 / float64(repeats))
				}
			}
		})
	}
	want, err := infer.Marginals(t.Context(), chain(1), factor.Query{})
	require.NoError(t, err)
	twice := chain(2)
	require.Less(t, allocated(func() {
		got, err := infer.Marginals(t.Context(), twice, factor.Query{})
		require.NoError(t, err)
		require.InDelta(t, want.LogZ, got.LogZ, 1e-9)
		require.NoError(t, solve(t.Context(), "astar", false, twice))
	}), float64(4*labels*labels))
}

// BenchmarkScaling reports the time of exact answers at ten times the size, over that at one.
func BenchmarkScaling(b *testing.B) {
	for name, build := range map[string]func(times int) *factor.Graph{
		"star":    func(times int) *factor.Graph { return tree(b, 20_000*times, func(int) int { return 0 }) },
		"wheel":   func(times int) *factor.Graph { return band(b, 10_000*times, 3, 1, true) },
		"band":    func(times int) *factor.Graph { return band(b, 5000*times, 5, 3, false) },
		"labels":  func(times int) *factor.Graph { return band(b, 20*times, 200, 1, false) },
		"cliques": func(times int) *factor.Graph { return cliques(b, 1000*times) },
	} {
		graphs := []*factor.Graph{build(1), build(10)}
		for task, sum := range map[string]bool{"minimum": false, "marginals": true} {
			b.Run(name+"/"+task, func(b *testing.B) {
				var took [2]time.Duration
				for i, g := range graphs {
					start := time.Now()
					require.NoError(b, solve(b.Context(), "auto", sum, g))
					took[i] = time.Since(start)
				}
				b.ReportMetric(float64(took[1])/float64(took[0]), "growth")
			})
		}
	}
}
