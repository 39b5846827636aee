package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
)

// reading is a path as its graph's users see it.
type reading struct {
	in, out []int
	energy  float64
}

func readings(g *lattice.Graph, labels int) (all []reading) {
	for _, p := range listPaths(g, labels) {
		all = append(all, reading{g.Input(p), g.Output(p), p.Energy})
	}
	return all
}

func sameReadings(t *testing.T, want, got []reading) {
	t.Helper()
	var lines [2][]string
	for i, all := range [][]reading{want, got} {
		for _, r := range all {
			lines[i] = append(lines[i], fmt.Sprintf("%v %v %.7f", r.in, r.out, r.energy+100))
		}
		slices.Sort(lines[i])
	}
	require.Equal(t, lines[0], lines[1])
}

func TestComposeMatchesEnumeration(t *testing.T) {
	eachSeed(t, 1500, func(random *rand.Rand) {
		a, b := randomGraph(t, random, false), randomGraph(t, random, random.IntN(2) == 0)
		var want []reading
		for _, x := range readings(a, 9) {
			if len(x.out) > 3 {
				return // too many paths of b to list
			}
			for _, y := range readings(b, len(x.out)) {
				if slices.Equal(x.out, y.in) {
					want = append(want, reading{x.in, y.out, x.energy + y.energy})
				}
			}
		}
		g := made(t)(lattice.Compose(t.Context(), a, b))
		require.True(t, g.Acyclic())
		require.Equal(t, []int{trimmed(t, g).NumArcs(), trimmed(t, g).NumNodes()}, []int{g.NumArcs(), g.NumNodes()})
		sameReadings(t, want, readings(g, 9))
		// The same, with the cycles in the first machine.
		sameReadings(t, want, readings(made(t)(lattice.Compose(t.Context(), b.Invert(), a.Invert())).Invert(), 9))
	})
}

func TestComposeIsAssociativeThroughCycles(t *testing.T) {
	eachSeed(t, 500, func(random *rand.Rand) {
		compose := func(a, b *lattice.Graph) *lattice.Graph { return made(t)(lattice.Compose(t.Context(), a, b)) }
		a, b, c := made(t)(lattice.Linear(2, normals(random, 4))), randomGraph(t, random, true), randomGraph(t, random, true)
		want, wantErr := compose(compose(a, b), c).LogZ(t.Context())
		got, err := compose(a, compose(b, c)).LogZ(t.Context())
		require.Equal(t, wantErr, err)
		require.InDelta(t, want, got, 1e-9)
	})
}

func TestComposeLooksUpAmongManyArcs(t *testing.T) {
	eachSeed(t, 20, func(random *rand.Rand) {
		var b lattice.Builder
		for i := range 300 {
			b.Transduce(i%2, i%2+1, i, random.IntN(40)-1, random.Float64())
		}
		b.Final(2, 0)
		g, transcript := built(t, &b), []int{1}
		want := slices.DeleteFunc(readings(g, 2), func(r reading) bool { return !slices.Equal(r.out, transcript) })
		sameReadings(t, want, readings(made(t)(g.Select(t.Context(), transcript)), 2))
	})
}

// The three ways to match labels must agree, with ε arcs on both sides.
func TestComposeIsSymmetricInDegree(t *testing.T) {
	eachSeed(t, 200, func(random *rand.Rand) {
		var b lattice.Builder
		for i := range 400 {
			label := i/2 - 1 // each once, or else at random
			if i%2 == 0 {
				label = random.IntN(6) - 1
			}
			b.Transduce(i%2, i%2+1, 0, label, random.Float64())
		}
		b.Final(2, 0)
		wide, narrow := built(t, &b), randomGraph(t, random, true)
		want, wantErr := made(t)(lattice.Compose(t.Context(), narrow.Invert(), wide.Invert())).LogZ(t.Context())
		got, err := made(t)(lattice.Compose(t.Context(), wide, narrow)).LogZ(t.Context())
		require.Equal(t, wantErr, err)
		require.InDelta(t, want, got, 1e-9)
	})
}

func TestJoinsAndProjectionsMatchEnumeration(t *testing.T) {
	eachSeed(t, 200, func(random *rand.Rand) {
		a, b := randomGraph(t, random, false), randomGraph(t, random, false)
		sameReadings(t, slices.Concat(readings(a, 9), readings(b, 9)), readings(made(t)(lattice.Union(t.Context(), a, b)), 9))
		var joined, inputs, outputs []reading
		for _, x := range readings(a, 9) {
			inputs, outputs = append(inputs, reading{x.in, x.in, x.energy}), append(outputs, reading{x.out, x.out, x.energy})
			for _, y := range readings(b, 9) {
				joined = append(joined, reading{slices.Concat(x.in, y.in), slices.Concat(x.out, y.out), x.energy + y.energy})
			}
		}
		sameReadings(t, joined, readings(made(t)(lattice.Concat(t.Context(), a, b)), 99))
		sameReadings(t, inputs, readings(a.ProjectInput(), 9))
		sameReadings(t, outputs, readings(a.ProjectOutput(), 9))
	})
	sameReadings(t, nil, readings(made(t)(lattice.Union(t.Context())), 9))
	sameReadings(t, []reading{{}}, readings(made(t)(lattice.Concat(t.Context())), 9))
	sameReadings(t, []reading{{}, {[]int{0}, []int{0}, 2}, {[]int{0, 0}, []int{0, 0}, 4}},
		readings(made(t)(lattice.Closure(t.Context(), made(t)(lattice.Linear(1, []float64{2})))), 2))
}

func TestGradientsThroughEveryOperation(t *testing.T) {
	ctx, must := t.Context(), made(t)
	type graph = *lattice.Graph
	for name, operation := range map[string]func(a, b graph) graph{
		"compose": func(a, b graph) graph { return must(lattice.Compose(ctx, a, b)) },
		"union":   func(a, b graph) graph { return must(lattice.Union(t.Context(), a, b, a)) },
		"concat":  func(a, b graph) graph { return must(lattice.Concat(t.Context(), trimmed(t, b), a, b.ProjectOutput())) },
		"twice": func(a, b graph) graph {
			both := must(lattice.Union(t.Context(), a, b))
			return must(lattice.Compose(ctx, both, both.Invert()))
		},
		"closure": func(a, b graph) graph {
			return must(lattice.Compose(ctx, a, must(lattice.Closure(t.Context(), must(lattice.Concat(t.Context(), must(lattice.Sequence(0)), b.ProjectInput()))))))
		},
		"prune": func(a, b graph) graph {
			return must(must(lattice.Union(t.Context(), a, b, must(lattice.Sequence()))).Prune(ctx, 2.345))
		},
		"select": func(a, b graph) graph {
			return must(must(lattice.Union(t.Context(), a, b, must(lattice.Sequence(1)))).Select(ctx, []int{1}))
		},
		"edit": func(a, b graph) graph {
			shifted := must(b.Plus(slices.Repeat([]float64{0.3}, b.NumArcs())))
			return must(lattice.Union(t.Context(), a.Restrict(func(i int, _ lattice.Arc) bool { return i%4 > 0 }), shifted))
		},
	} {
		t.Run(name, func(t *testing.T) {
			checked := 0
			eachSeed(t, 80, func(random *rand.Rand) {
				a, b := randomGraph(t, random, false), randomGraph(t, random, name == "compose")
				x, split := normals(random, a.NumArcs()+b.NumArcs()), a.NumArcs()
				// Two losses, and a linear one, with unequal upstream gradients.
				loss := func(gradient []float64) float64 {
					a, b := must(a.WithEnergies(x[:split])), must(b.WithEnergies(x[split:]))
					g := operation(a, b)
					upstream, sum := normals(rand.New(rand.NewPCG(0, 0)), g.NumArcs()), 0.0
					for i, arc := range g.Arcs() {
						if arc.Energy == forbidden {
							upstream[i] = 0
						} else {
							sum += upstream[i] * arc.Energy
						}
					}
					for temperature, weight := range []float64{0.7, -1.3} {
						free, err := g.FreeEnergy(ctx, float64(temperature), upstream, weight)
						if errors.Is(err, factor.ErrInfeasible) {
							return forbidden
						}
						sum += weight * free
					}
					if gradient != nil {
						require.NoError(t, g.Backward(upstream, lattice.Gradients{a: gradient[:split], b: gradient[split:]}))
					}
					return sum
				}
				if got := make([]float64, len(x)); loss(got) < forbidden {
					require.InDeltaSlice(t, differences(x, func() float64 { return loss(nil) }), got, 1e-5)
					checked++
				}
			})
			require.Greater(t, checked, 10)
		})
	}
}

func TestComposeCountsEpsilonPathsOnce(t *testing.T) {
	single := func(in, out int, energy float64) *lattice.Graph {
		var b lattice.Builder
		b.Transduce(0, 1, in, out, energy)
		b.Final(1, 0)
		return built(t, &b)
	}
	a, b := single(0, lattice.Epsilon, 1), single(lattice.Epsilon, 1, 2)
	g := made(t)(lattice.Compose(t.Context(), a, b))
	require.Equal(t, []reading{{[]int{0}, []int{1}, 3}}, readings(g, 9))
	logZ, p, err := g.Marginals(t.Context())
	require.NoError(t, err)
	require.InDelta(t, -3, logZ, 1e-12)
	for _, input := range []*lattice.Graph{a, b} {
		gradient := []float64{0}
		require.NoError(t, g.Backward(p, lattice.Gradients{input: gradient}))
		require.InDelta(t, 1, gradient[0], 1e-12)
	}
}

func TestSelectWithBlanksAndRepeats(t *testing.T) {
	const blank, a = 0, 1
	var b lattice.Builder // the node is the last label read
	for previous := range 2 {
		b.Transduce(previous, blank, blank, lattice.Epsilon, 0)
		b.Final(previous, 0)
	}
	b.Transduce(blank, a, a, a, 0)
	b.Transduce(a, a, a, lattice.Epsilon, 0)
	spell := func(frames int) (*lattice.Graph, error) {
		emissions := made(t)(lattice.Linear(2, slices.Repeat([]float64{math.Ln2}, 2*frames)))
		return made(t)(lattice.Compose(t.Context(), emissions, built(t, &b))).Select(t.Context(), []int{a, a})
	}
	logZ, err := made(t)(spell(3)).LogZ(t.Context())
	require.NoError(t, err)
	require.InDelta(t, math.Log(8), -logZ, 1e-12)
	_, err = spell(2)
	require.ErrorIs(t, err, factor.ErrInfeasible)
}

// One node here would have 10^10 arcs.
func TestComposeStopsWithinANode(t *testing.T) {
	var b lattice.Builder
	for range 100_000 {
		b.Arc(0, 1, 0, 0)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	_, err := lattice.Compose(ctx, built(t, &b), built(t, &b))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

// The product of the node counts here is 10^10.
func TestComposeTakesMemoryInProportionToTheResult(t *testing.T) {
	g := made(t)(lattice.Sequence(make([]int, 100_000)...))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	composed := made(t)(lattice.Compose(t.Context(), g, g))
	runtime.ReadMemStats(&after)
	require.Equal(t, g.NumArcs(), composed.NumArcs())
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(200*g.NumArcs()))
}

// The tables of nodes are reused while they shrink and grow again.
func TestComposeThroughWideAndNarrowLayers(t *testing.T) {
	var b lattice.Builder
	widths, from := []int{300, 300, 1, 1, 1, 1, 1, 1, 1, 1, 300, 300}, 0
	for _, width := range widths {
		to := b.Node()
		for range width {
			middle := b.Node()
			b.Arc(from, middle, 0, 0)
			b.Arc(from, middle, 0, 1)
			b.Arc(middle, to, 0, 0)
		}
		from = to
	}
	b.Final(from, 0)
	g := built(t, &b)
	composed := made(t)(lattice.Compose(t.Context(), made(t)(lattice.Sequence(make([]int, 2*len(widths))...)), g))
	require.Equal(t, []int{g.NumNodes(), g.NumArcs()}, []int{composed.NumNodes(), composed.NumArcs()})
}
