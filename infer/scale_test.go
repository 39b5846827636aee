package infer_test

import (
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
	var seconds, bytes [2]float64
	for i, n := range []int{100_000, 1_000_000} {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		g := tree(b, n, randomParent)
		runtime.GC()
		runtime.ReadMemStats(&after)
		seconds[i] = inf
		for range 5 * b.N {
			runtime.GC()
			start := time.Now()
			bytes[i] = allocated(func() {
				_, err := infer.Minimize(b.Context(), g, factor.Query{})
				require.NoError(b, err)
			})
			seconds[i] = min(seconds[i], time.Since(start).Seconds())
		}
		bytes[i] += float64(after.HeapAlloc-before.HeapAlloc) - 8*float64(len(g.Energies()))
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
