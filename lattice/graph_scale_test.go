package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
)

// tangle has about five arcs a node, with dead ends and ε arcs. Nodes and arcs are out of order.
func tangle(t testing.TB, nodes int) *lattice.Graph {
	random := rand.New(rand.NewPCG(4, 4))
	name := random.Perm(nodes)
	var b lattice.Builder
	for from := range nodes - 1 {
		b.Arc(name[from], name[from+1], 0, 1)
		for range random.IntN(9) {
			b.Transduce(name[from], name[min(from+1+random.IntN(9), nodes-1)], random.IntN(4)-1, random.IntN(4)-1, random.Float64())
		}
	}
	b.Start(name[0])
	b.Final(name[nodes-3], 0)
	return built(t, &b)
}

// fan has one arc from the start to each leaf, with labels out of order.
func fan(t testing.TB, leaves int) *lattice.Graph {
	random := rand.New(rand.NewPCG(5, 5))
	var b lattice.Builder
	for leaf, label := range random.Perm(leaves) {
		b.Arc(0, leaf+1, label, random.Float64())
		b.Final(leaf+1, 0)
	}
	return built(t, &b)
}

// alignments accepts the frames' labels that spell a transcript, with blanks (0) and repeats.
func alignments(t testing.TB, length, k int) *lattice.Graph {
	label := func(node int) int { return node % 2 * (1 + node/2*7%(k-1)) }
	var b lattice.Builder
	for node := range 2*length + 1 {
		for to := node; to <= min(node+1+node%2, 2*length); to++ {
			b.Arc(node, to, label(to), 0)
		}
	}
	b.Final(2*length-1, 0)
	b.Final(2*length, 0)
	return built(t, &b)
}

func firstPaths(paths iter.Seq2[lattice.Path, error], n int) (all []lattice.Path, err error) {
	for p, err := range paths {
		if all = append(all, p); err != nil || len(all) == n {
			return all, err
		}
	}
	return all, nil
}

type graphCall struct {
	name string
	run  func(ctx context.Context, g *lattice.Graph) (any, error)
}

// graphCalls is every call on an acyclic graph that takes a context.
func graphCalls(t testing.TB) []graphCall {
	type graph = *lattice.Graph
	grammar := made(t)(lattice.Closure(t.Context(), fan(t, 2)))
	return []graphCall{
		{"Viterbi", func(ctx context.Context, g graph) (any, error) { return g.Viterbi(ctx) }},
		{"AStar", func(ctx context.Context, g graph) (any, error) { return g.AStar(ctx, func(int) float64 { return 0 }) }},
		{"Ranked", func(ctx context.Context, g graph) (any, error) { return firstPaths(g.Ranked(ctx), 10) }},
		{"Samples", func(ctx context.Context, g graph) (any, error) { return firstPaths(g.Samples(ctx, 1), 3) }},
		{"Marginals", func(ctx context.Context, g graph) (any, error) { _, p, err := g.Marginals(ctx); return p, err }},
		{"Prune", func(ctx context.Context, g graph) (any, error) { return g.Prune(ctx, 2) }},
		{"Trim", func(ctx context.Context, g graph) (any, error) { return g.Trim(ctx) }},
		{"Concat", func(ctx context.Context, g graph) (any, error) { return lattice.Concat(ctx, g, g) }},
		{"Closure", func(ctx context.Context, g graph) (any, error) { return lattice.Closure(ctx, g) }},
		{"Compose", func(ctx context.Context, g graph) (any, error) { return lattice.Compose(ctx, g, grammar) }},
		{"ComposeCyclic", func(ctx context.Context, g graph) (any, error) { return lattice.Compose(ctx, grammar, g) }},
	}
}

func TestCancelledGraphCallsFailOrAreRight(t *testing.T) {
	plain := func(result any) any {
		g, ok := result.(*lattice.Graph)
		if !ok {
			return result
		}
		finals, arcs := make([]float64, g.NumNodes()), make([]lattice.Arc, g.NumArcs())
		for node := range finals {
			finals[node] = g.Final(node)
		}
		for i, arc := range g.Arcs() {
			arcs[i] = arc
		}
		return []any{g.Start(), g.Acyclic(), finals, arcs}
	}
	for _, call := range graphCalls(t) {
		for _, shape := range []func(testing.TB, int) *lattice.Graph{tangle, fan} {
			want, err := call.run(t.Context(), shape(t, 1200))
			require.NoError(t, err, call.name)
			g := shape(t, 1200) // one for all, so that a spoilt index would show
			testgraph.EachCancel(t, func(ctx context.Context) {
				if got, err := call.run(ctx, g); !errors.Is(err, context.Canceled) {
					require.NoError(t, err, call.name)
					require.Equal(t, plain(want), plain(got), call.name)
				}
			})
		}
	}
}

func TestCancelledChainGraphFailsOrIsWhole(t *testing.T) {
	chain, err := lattice.NewChain(70, make([]float64, 70*70))
	require.NoError(t, err)
	testgraph.EachCancel(t, func(ctx context.Context) {
		if g, err := chain.Graph(ctx, make([]float64, 3*70)); !errors.Is(err, context.Canceled) {
			require.Equal(t, 70+2*70*70, g.NumArcs())
		}
	})
}

func TestCancelledWarpLeavesTheGradientAlone(t *testing.T) {
	w, x, want := lattice.Warp{Temperature: 1}, normals(rand.New(rand.NewPCG(6, 6)), 400), make([]float64, 100)
	_, err := w.Gradient(t.Context(), want, nil, x[:100], x[100:], 1)
	require.NoError(t, err)
	got := make([]float64, 100)
	testgraph.EachCancel(t, func(ctx context.Context) { _, err = w.Gradient(ctx, got, nil, x[:100], x[100:], 1) })
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestComposeFromManyGoroutines(t *testing.T) {
	want := made(t)(lattice.Compose(t.Context(), fan(t, 500), fan(t, 9))).Energies()
	a, b, got := fan(t, 500), fan(t, 9), make([]*lattice.Graph, 8)
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i], _ = lattice.Compose(t.Context(), a, b) })
	}
	group.Wait()
	for _, g := range got {
		require.Equal(t, want, g.Energies())
	}
}

// looks counts how often a call looks at its context, which a composition does once in
// so many steps.
type looks struct {
	context.Context
	count int
}

func (l *looks) Err() error { l.count++; return nil }

func TestComposeFollowsTheSideWithFewerArcs(t *testing.T) {
	work := func(k int) int {
		ctx, frames, target := &looks{Context: t.Context()}, made(t)(lattice.Linear(k, make([]float64, 200*k))), alignments(t, 50, k)
		require.Equal(t, made(t)(lattice.Compose(ctx, frames, target)).NumArcs(), made(t)(lattice.Compose(ctx, target, frames)).NumArcs())
		return ctx.count
	}
	few := work(20)
	for _, k := range []int{30, 80, 3000} {
		require.InEpsilon(t, few, work(k), 0.02)
	}
}

func BenchmarkCancel(b *testing.B) {
	random := rand.New(rand.NewPCG(7, 7))
	try := func(name string, call func(ctx context.Context)) {
		b.Run(name, func(b *testing.B) { testgraph.Cancel(b, call) })
	}
	for i, g := range []*lattice.Graph{tangle(b, 1_000_000), made(b)(lattice.Linear(5000, uniform(random, 10_000_000, 5)))} {
		for _, call := range graphCalls(b) {
			try([]string{"tangle/", "frames/"}[i]+call.name, func(ctx context.Context) { _, _ = call.run(ctx, g) })
		}
	}
	chain, err := lattice.NewChain(100, uniform(random, 100*100, 5))
	require.NoError(b, err)
	x := uniform(random, 100*1000, 5)
	try("ChainGraph", func(ctx context.Context) { _, _ = chain.Graph(ctx, x) })
	w := lattice.Warp{Channels: 12, Temperature: 1}
	try("Warp", func(ctx context.Context) { _, _ = w.Gradient(ctx, nil, nil, x[:36_000], x[:36_000], 1) })
}

// BenchmarkScaling reports the time at ten times the size over the time at the usual.
func BenchmarkScaling(b *testing.B) {
	ctx, random := b.Context(), rand.New(rand.NewPCG(8, 8))
	grow := func(name string, prepare func(times int) func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			calls := [...]func() (any, error){prepare(1), prepare(10)}
			for b.Loop() {
				for i, call := range slices.Backward(calls[:]) {
					start := time.Now()
					_, err := call()
					spent[i] += time.Since(start)
					require.NoError(b, err)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(b.N), "ns/op")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "growth")
		})
	}
	for i, shape := range []func(testing.TB, int) *lattice.Graph{tangle, fan} {
		graphs := map[int]*lattice.Graph{1: shape(b, 20_000), 10: shape(b, 200_000)}
		for _, call := range graphCalls(b) {
			grow([]string{"tangle/", "fan/"}[i]+call.name, func(times int) func() (any, error) {
				return func() (any, error) { return call.run(ctx, graphs[times]) }
			})
		}
	}
	for _, k := range []int{30, 1000} { // the result stays the same size
		grow(fmt.Sprint("alphabet=", k), func(times int) func() (any, error) {
			frames, target := made(b)(lattice.Linear(k*times, uniform(random, 500*k*times, 5))), alignments(b, 100, k*times)
			return func() (any, error) { return lattice.Compose(ctx, frames, target) }
		})
	}
	grow("bandedWarp", func(times int) func() (any, error) {
		w, x := lattice.Warp{Channels: 3, Band: 20}, normals(random, 3*5000*times)
		return func() (any, error) { _, energy, err := w.Path(ctx, x, x); return energy, err }
	})
}
