package lattice_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/lattice"
)

var forbidden = math.Inf(1)

func built(t testing.TB, b *lattice.Builder) *lattice.Graph { return made(t)(b.Build()) }

func made(t testing.TB) func(*lattice.Graph, error) *lattice.Graph {
	return func(g *lattice.Graph, err error) *lattice.Graph {
		t.Helper()
		require.NoError(t, err)
		return g
	}
}

// eachSeed runs a check on seeded random numbers, and names the seed that fails.
func eachSeed(t *testing.T, count uint64, check func(random *rand.Rand)) {
	var seed uint64
	defer func() {
		if seed < count {
			t.Log("seed", seed)
		}
	}()
	for ; seed < count; seed++ {
		check(rand.New(rand.NewPCG(seed, 7)))
	}
}

// randomGraph draws a small transducer on the labels 0, 1 and ε, with ties, forbidden
// arcs, dead ends and, half the time, nodes out of order. No cycle reads only ε.
func randomGraph(t testing.TB, random *rand.Rand, cyclic bool) *lattice.Graph {
	n, tied := 2+random.IntN(5), random.IntN(2) == 0
	name := random.Perm(n)
	if random.IntN(2) == 0 {
		slices.Sort(name)
	}
	energy := func() float64 {
		switch {
		case random.IntN(15) == 0:
			return forbidden
		case tied:
			return float64(random.IntN(4) - 1)
		}
		return random.NormFloat64()
	}
	var b lattice.Builder
	for range random.IntN(4 * n) {
		from, to, in := random.IntN(n), random.IntN(n), random.IntN(3)-1
		if !cyclic || in == lattice.Epsilon {
			from = random.IntN(n - 1)
			to = from + 1 + random.IntN(n-1-from)
		}
		b.Transduce(name[from], name[to], in, random.IntN(3)-1, energy())
	}
	b.Start(name[random.IntN(5)/4])
	b.Final(name[n-1], energy())
	b.Final(name[random.IntN(n)], energy())
	return built(t, &b)
}

// listPaths returns the paths of finite energy that read at most so many labels, best first.
func listPaths(g *lattice.Graph, labels int) (all []lattice.Path) {
	var visit func(node, left int, p lattice.Path)
	visit = func(node, left int, p lattice.Path) {
		if left < 0 || p.Energy == forbidden {
			return
		}
		if g.Final(node) < forbidden {
			all = append(all, lattice.Path{Arcs: slices.Clone(p.Arcs), Energy: p.Energy + g.Final(node)})
		}
		for i, arc := range g.Leaving(node) {
			visit(arc.To, left-min(arc.In+1, 1), lattice.Path{Arcs: append(p.Arcs, i), Energy: p.Energy + arc.Energy})
		}
	}
	visit(g.Start(), labels, lattice.Path{})
	slices.SortFunc(all, func(a, b lattice.Path) int { return cmp.Compare(a.Energy, b.Energy) })
	return all
}

func allPaths(g *lattice.Graph) []lattice.Path { return listPaths(g, math.MaxInt) }

// differences returns the gradient of f by central differences in x.
func differences(x []float64, f func() float64) []float64 {
	const step = 1e-6
	gradient := make([]float64, len(x))
	for i, value := range x {
		x[i] = value + step
		above := f()
		x[i] = value - step
		gradient[i] = (above - f()) / (2 * step)
		x[i] = value
	}
	return gradient
}

func trimmed(t testing.TB, g *lattice.Graph) *lattice.Graph {
	g, err := g.Trim(t.Context())
	require.NoError(t, err)
	return g
}
