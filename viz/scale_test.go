package viz_test

import (
	"context"
	"errors"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/viz"
)

func noise(n int) []float64 {
	random, energies := rand.New(rand.NewPCG(1, 1)), make([]float64, n)
	for i := range energies {
		energies[i] = random.Float64()
	}
	return energies
}

// tree joins each of n variables of k values to its parent.
func tree(t testing.TB, n, k int, parent func(factor.Var) factor.Var) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		table := b.Share(noise(k * k))
		for range n {
			if v := b.Var("", k); v > 0 {
				b.Tied(table, parent(v), v)
			}
		}
	})
}

func oneFactor(t testing.TB, arity int, declare func(*factor.Builder, []factor.Var)) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		scope := make([]factor.Var, arity)
		for i := range scope {
			scope[i] = b.Var("", 2)
		}
		declare(b, scope)
	})
}

func previous(v factor.Var) factor.Var { return v - 1 }

type shape struct {
	name string
	draw func(ctx context.Context) (*viz.Drawing, error)
}

// shapes draws inputs whose size is in proportion to n.
func shapes(t testing.TB, n int) (all []shape) {
	add := func(name string, g *factor.Graph, o viz.Options) {
		all = append(all,
			shape{name + "/Factors", func(context.Context) (*viz.Drawing, error) { return viz.Factors(g, o) }},
			shape{name + "/Regions", func(context.Context) (*viz.Drawing, error) { return viz.Regions(g, nil, o) }},
			shape{name + "/Lattice", func(ctx context.Context) (*viz.Drawing, error) { return viz.Lattice(ctx, g, o) }})
	}
	add("chain", tree(t, n, 3, previous), viz.Options{})
	add("star", tree(t, n, 3, func(factor.Var) factor.Var { return 0 }), viz.Options{})
	add("wide", tree(t, n/100, 200, previous), viz.Options{})
	add("limit", tree(t, n/10, 5, previous), viz.Options{Limit: n / 5})
	add("table", oneFactor(t, bits.Len(uint(n)), func(b *factor.Builder, scope []factor.Var) { b.Table(noise(1<<len(scope)), scope...) }), viz.Options{})
	add("parity", oneFactor(t, n, func(b *factor.Builder, scope []factor.Var) { b.Custom(factor.Parity(false), scope...) }), viz.Options{})
	all = all[:len(all)-1] // that has no lattice
	for _, k := range []int{2, n} {
		g, err := lattice.Linear(k, noise(10*n))
		require.NoError(t, err)
		best, err := g.Viterbi(t.Context())
		require.NoError(t, err)
		all = append(all, shape{map[int]string{2: "long/Arcs", n: "wide/Arcs"}[k], func(ctx context.Context) (*viz.Drawing, error) {
			return viz.Arcs(ctx, g, viz.ArcOptions{Path: best.Arcs})
		}})
	}
	return all
}

func TestDrawingsStaySmallAndSurviveCancelling(t *testing.T) {
	for _, s := range shapes(t, 300) {
		want, err := s.draw(t.Context())
		require.NoError(t, err, s.name)
		require.Less(t, count(edgeLine, want), 420, s.name) // the arcs into the ends are beyond the limit
		testgraph.EachCancel(t, func(ctx context.Context) {
			if got, err := s.draw(ctx); !errors.Is(err, context.Canceled) {
				require.Equal(t, want, got, s.name)
			}
		})
	}
}

// BenchmarkScaling reports the time at ten times the size over the time at the usual.
func BenchmarkScaling(b *testing.B) {
	usual := shapes(b, 10_000)
	for i, large := range shapes(b, 100_000) {
		b.Run(large.name, func(b *testing.B) {
			var spent [2]time.Duration
			for b.Loop() {
				for j, s := range []shape{usual[i], large} {
					start := time.Now()
					_, err := s.draw(b.Context())
					spent[j] += time.Since(start)
					require.NoError(b, err)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(b.N), "ns/op")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "growth")
		})
	}
}

func BenchmarkCancel(b *testing.B) {
	for _, s := range shapes(b, 200_000) {
		if strings.HasSuffix(s.name, "/Lattice") || strings.HasSuffix(s.name, "/Arcs") {
			b.Run(s.name, func(b *testing.B) { testgraph.Cancel(b, func(ctx context.Context) { _, _ = s.draw(ctx) }) })
		}
	}
}
