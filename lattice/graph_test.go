package lattice_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
)

// eachGraph checks random acyclic graphs that have a path, given all their paths.
func eachGraph(t *testing.T, check func(random *rand.Rand, g *lattice.Graph, all []lattice.Path)) {
	eachSeed(t, 500, func(random *rand.Rand) {
		g := randomGraph(t, random, false)
		if all := allPaths(g); len(all) > 0 {
			check(random, g, all)
			return
		}
		_, err := g.Viterbi(t.Context())
		require.ErrorIs(t, err, factor.ErrInfeasible)
		_, err = g.AStar(t.Context(), func(int) float64 { return 0 })
		require.ErrorIs(t, err, factor.ErrInfeasible)
		_, err = g.LogZ(t.Context())
		require.ErrorIs(t, err, factor.ErrInfeasible)
	})
}

func name(p lattice.Path) string { return fmt.Sprintf("%v %.8f", p.Arcs, p.Energy+100) }

func names(paths []lattice.Path) (sorted []string) {
	for _, p := range paths {
		sorted = append(sorted, name(p))
	}
	slices.Sort(sorted)
	return sorted
}

func TestGraphKeepsItsNumbers(t *testing.T) {
	eachSeed(t, 100, func(random *rand.Rand) {
		var b lattice.Builder
		want, energies := make([]lattice.Arc, random.IntN(8)), normals(random, 8)
		for i := range want {
			arc := lattice.Arc{From: random.IntN(9), To: random.IntN(9), In: i, Out: i - 1, Energy: energies[i]}
			require.Equal(t, i, b.Transduce(arc.From, arc.To, arc.In, arc.Out, 0))
			want[i] = arc
		}
		b.Start(4)
		b.Final(8, 2)
		g := made(t)(built(t, &b).WithEnergies(energies[:len(want)]))
		b.Final(b.Node(), 1)
		b.Final(8, 3)
		require.Equal(t, []any{4, 9, 2.0, energies[:len(want)]}, []any{g.Start(), g.NumNodes(), g.Final(8), g.Energies()})
		order := slices.Collect(g.Nodes())
		for i, arc := range g.Arcs() {
			require.Equal(t, want[i], arc)
			require.Equal(t, want[i], g.Arc(i))
			require.True(t, !g.Acyclic() || slices.Index(order, arc.From) < slices.Index(order, arc.To))
		}
	})
}

func TestGraphSearchesMatchEnumeration(t *testing.T) {
	eachGraph(t, func(random *rand.Rand, g *lattice.Graph, all []lattice.Path) {
		// A bound that is admissible, but far from consistent.
		togo := make([]float64, g.NumNodes())
		for _, node := range slices.Backward(slices.Collect(g.Nodes())) {
			togo[node] = g.Final(node)
			for _, arc := range g.Leaving(node) {
				togo[node] = min(togo[node], arc.Energy+togo[arc.To])
			}
		}
		for _, heuristic := range []func(int) float64{
			nil, func(int) float64 { return -forbidden },
			func(node int) float64 { return togo[node] - float64(random.IntN(2))*random.Float64()*5 },
		} {
			best, err := g.AStar(t.Context(), heuristic)
			require.NoError(t, err)
			require.InDelta(t, all[0].Energy, best.Energy, 1e-9)
			require.Contains(t, names(all), name(best))
		}
		var ranked []lattice.Path
		for p, err := range g.Ranked(t.Context()) {
			require.NoError(t, err)
			require.InDelta(t, all[len(ranked)].Energy, p.Energy, 1e-9)
			ranked = append(ranked, p)
		}
		require.Equal(t, names(all), names(ranked))
	})
}

func TestGraphSumsMatchEnumeration(t *testing.T) {
	eachGraph(t, func(_ *rand.Rand, g *lattice.Graph, all []lattice.Path) {
		for _, temperature := range []float64{1, 3, 0.01, 1e-4} {
			want, z := make([]float64, g.NumArcs()), 0.0
			for _, p := range all {
				z += math.Exp((all[0].Energy - p.Energy) / temperature)
			}
			for _, p := range all {
				for _, i := range p.Arcs {
					want[i] -= 2 * math.Exp((all[0].Energy-p.Energy)/temperature) / z
				}
			}
			got := make([]float64, g.NumArcs())
			free, err := g.FreeEnergy(t.Context(), temperature, got, -2)
			require.NoError(t, err)
			require.InDelta(t, all[0].Energy-temperature*math.Log(z), free, 1e-9)
			require.InDeltaSlice(t, want, got, 1e-9)
		}
	})
}

// Long chains take the dense runs, and their sums leave the range of a float64.
func TestGraphOfChainMatchesChain(t *testing.T) {
	eachSeed(t, 40, func(random *rand.Rand) {
		k, n, scale := 1+random.IntN(60), 1+random.IntN(150), []float64{1, 10, 300, 1e4}[random.IntN(4)]
		ctx, both := t.Context(), normals(random, k*k+n*k)
		for i := range both {
			both[i] = (both[i] + 1) * scale
		}
		table, unary := both[:k*k], both[k*k:]
		chain, err := lattice.NewChain(k, table)
		require.NoError(t, err)
		states, marginals, counts := make([]int, n), make([]float64, n*k), make([]float64, k*k)
		_, err = chain.Viterbi(t.Context(), states, unary)
		require.NoError(t, err)
		want, err := chain.ForwardBackward(t.Context(), marginals, counts, unary, 1)
		require.NoError(t, err)

		g := made(t)(chain.Graph(ctx, unary))
		best, err := g.Viterbi(ctx)
		require.NoError(t, err)
		require.Equal(t, states, g.Output(best))

		positions, transitions := made(t)(lattice.Linear(k, unary)), made(t)(lattice.Bigram(k, table))
		g = made(t)(lattice.Compose(ctx, positions, transitions))
		logZ, p, err := g.Marginals(ctx)
		require.NoError(t, err)
		require.InEpsilon(t, want, logZ, 1e-11)
		gotMarginals, gotCounts := make([]float64, n*k), make([]float64, k*k+k)
		require.NoError(t, g.Backward(p, lattice.Gradients{positions: gotMarginals, transitions: gotCounts}))
		require.InDeltaSlice(t, marginals, gotMarginals, 1e-7)
		require.InDeltaSlice(t, counts, gotCounts[:k*k], 1e-7)

		left := 50
		next := make([]float64, 0, left)
		for s, err := range chain.Ranked(ctx, unary) {
			require.NoError(t, err)
			if next = append(next, s.Energy); len(next) == left {
				break
			}
		}
		for p, err := range g.Ranked(ctx) {
			require.NoError(t, err)
			require.InEpsilon(t, next[0], p.Energy, 1e-11)
			if next = next[1:]; len(next) == 0 {
				break
			}
		}
	})
}

func TestGraphSamplesFollowTheDistribution(t *testing.T) {
	eachSeed(t, 30, func(random *rand.Rand) {
		g := randomGraph(t, random, false)
		logZ, want := g.LogZ(t.Context())
		const draws = 4000
		counts, n := map[string]float64{}, 0
		for p, err := range g.Samples(t.Context(), 1) {
			require.Equal(t, want, err)
			if counts[name(p)]++; n == draws {
				break
			}
			n++
		}
		for _, p := range allPaths(g) {
			require.InDelta(t, math.Exp(-p.Energy-logZ), counts[name(p)]/draws, 0.035)
		}
	})
}

func TestPruneTrimAndRestrictMatchEnumeration(t *testing.T) {
	eachGraph(t, func(random *rand.Rand, g *lattice.Graph, all []lattice.Path) {
		for _, beam := range []float64{0, 1.5, forbidden} {
			want, got := map[int]bool{}, map[int]bool{}
			for _, p := range all {
				for _, i := range p.Arcs {
					if p.Energy <= all[0].Energy+beam {
						want[i] = true
					}
				}
			}
			pruned := made(t)(g.Prune(t.Context(), beam))
			for i := range pruned.Arcs() {
				got[pruned.Origin(i, g)] = true
			}
			require.Equal(t, want, got)
			require.InDelta(t, all[0].Energy, allPaths(pruned)[0].Energy, 1e-9)
			if trimmed := trimmed(t, g); beam == forbidden {
				require.Equal(t, names(allPaths(pruned)), names(allPaths(trimmed)))
				require.Equal(t, []int{len(want), pruned.NumNodes()}, []int{trimmed.NumArcs(), trimmed.NumNodes()})
			}
		}
		banned := random.IntN(g.NumArcs() + 1)
		require.Equal(t,
			names(slices.DeleteFunc(all, func(p lattice.Path) bool { return slices.Contains(p.Arcs, banned) })),
			names(allPaths(g.Restrict(func(i int, _ lattice.Arc) bool { return i != banned }))))
	})
}

func TestGraphNumbers(t *testing.T) {
	ctx := t.Context()
	for _, parallel := range [][]float64{{0.0001, 0}, {0, 0.0001}} {
		g := made(t)(lattice.Linear(2, append([]float64{4096, forbidden}, parallel...)))
		best, err := g.Viterbi(ctx)
		require.NoError(t, err)
		require.Equal(t, []int{0, 2 + slices.Index(parallel, 0)}, best.Arcs)
	}
	for _, c := range []struct {
		energies []float64
		logZ     float64
		p        []float64
	}{
		{[]float64{-800, -799}, 800.313262, []float64{0.731059, 0.268941}},
		{[]float64{800, 801}, -799.686738, []float64{0.731059, 0.268941}},
		{[]float64{0, forbidden}, 0, []float64{1, 0}},
		{[]float64{2e9, forbidden}, -2e9, []float64{1, 0}},
		{slices.Repeat([]float64{-math.Log(0.05), -math.Log(0.1)}, 1000), -1897.119985, []float64{1.0 / 3, 2.0 / 3}},
		{append(make([]float64, 4000), 1e100, 1e100), -1e100, []float64{0.5, 0.5}},
	} {
		logZ, p, err := made(t)(lattice.Linear(2, c.energies)).Marginals(ctx)
		require.NoError(t, err)
		require.InDelta(t, c.logZ, logZ, 1e-6)
		require.InDeltaSlice(t, c.p, p[:2], 1e-6)
	}
}

func TestAStarSkipsNodesAndDistrustsHeuristics(t *testing.T) {
	var b lattice.Builder
	for node := 1; node < 100; node++ {
		b.Arc(node, node+1, 0, 1)
	}
	b.Arc(0, 1, 0, 1)
	b.Arc(0, 100, 1, -3)
	b.Final(100, 0)
	g, asked := built(t, &b), 0
	best, err := g.AStar(t.Context(), func(node int) float64 { asked++; return float64(min(node-1, 0) * 3) })
	require.NoError(t, err)
	require.Equal(t, lattice.Path{Arcs: []int{100}, Energy: -3}, best)
	require.Equal(t, 3, asked)
	_, err = g.AStar(t.Context(), func(int) float64 { return 0 })
	require.ErrorContains(t, err, "too high")
	_, err = g.AStar(t.Context(), func(int) float64 { return math.NaN() })
	require.ErrorContains(t, err, "NaN at node 0")
}

func TestGraphRefusesBadInput(t *testing.T) {
	for message, declare := range map[string]func(*lattice.Builder){
		"node -1":         func(b *lattice.Builder) { b.Arc(0, -1, 0, 0) },
		"node 2147483647": func(b *lattice.Builder) { b.Final(math.MaxInt32, 0) },
		"labels -2":       func(b *lattice.Builder) { b.Arc(0, 1, -2, 0) },
		"energy NaN":      func(b *lattice.Builder) { b.Arc(0, 1, 0, math.NaN()) },
		"final node 3":    func(b *lattice.Builder) { b.Final(3, -forbidden) },
	} {
		var b lattice.Builder
		declare(&b)
		_, err := b.Build()
		require.ErrorContains(t, err, message)
	}
	g := made(t)(lattice.Sequence(1, 2))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	calls := func(ctx context.Context, g *lattice.Graph, message string) {
		failed := func(_ any, err error) { t.Helper(); require.ErrorContains(t, err, message) }
		failed(g.Viterbi(ctx))
		failed(g.AStar(ctx, func(int) float64 { return 0 }))
		failed(g.LogZ(ctx))
		failed(g.Prune(ctx, 1))
		for p, err := range g.Ranked(ctx) {
			failed(p, err)
		}
		for p, err := range g.Samples(ctx, 0) {
			failed(p, err)
		}
	}
	calls(cancelled, g, "canceled")
	calls(t.Context(), made(t)(lattice.Closure(t.Context(), g)), "cycle")
	calls(t.Context(), nil, "never built")
	calls(t.Context(), new(lattice.Graph), "never built")

	failed := func(_ any, err error) { t.Helper(); require.Error(t, err) }
	failed(lattice.Compose(cancelled, g, g))
	failed(lattice.Union(t.Context(), g, nil))
	failed(lattice.Linear(2, []float64{1}))
	failed(lattice.Bigram(2, []float64{1}))
	failed(g.Prune(t.Context(), math.NaN()))
	failed(g.WithEnergies([]float64{1}))
	failed(g.FreeEnergy(t.Context(), -1, nil, 1))
	failed(g.FreeEnergy(t.Context(), 1, []float64{0}, 1))
	failed(g.FreeEnergy(t.Context(), 1, []float64{0, 0}, math.NaN()))
	failed(nil, g.Backward([]float64{0, 0}, lattice.Gradients{made(t)(lattice.Sequence(1)): {0}}))
}

func TestBackwardReachesAnInputMadeFromAnother(t *testing.T) {
	first := made(t)(lattice.Sequence(1, 2))
	second := made(t)(first.Plus([]float64{1, 1}))
	third, other := made(t)(second.Plus([]float64{1, 1})), made(t)(lattice.Sequence(1))
	sums := lattice.Gradients{first: {10, 10}, second: {20, 20}, third: {30, 30}, other: {40}}
	require.NoError(t, third.Backward([]float64{1, 2}, sums))
	require.Equal(t, []float64{11, 12, 21, 22, 31, 32, 40}, slices.Concat(sums[first], sums[second], sums[third], sums[other]))
}
