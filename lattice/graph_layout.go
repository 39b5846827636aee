package lattice

import (
	"slices"

	"github.com/ebfg/ebfg/internal/topo"
)

// draft is a graph whose nodes and arcs are still in the order of their numbers.
type draft struct {
	start             int32
	from, to, in, out []int32
	energies, final   []float64
}

func (d *draft) reserve(arcs int) {
	d.from, d.to = slices.Grow(d.from, arcs), slices.Grow(d.to, arcs)
	d.in, d.out = slices.Grow(d.in, arcs), slices.Grow(d.out, arcs)
	d.energies = slices.Grow(d.energies, arcs)
}

func (d *draft) add(from, to, in, out int32, energy float64) {
	d.from, d.to = append(d.from, from), append(d.to, to)
	d.in, d.out = append(d.in, in), append(d.out, out)
	d.energies = append(d.energies, energy)
}

// freeze makes the graph. It keeps d's slices, and writes to none.
func (d *draft) freeze(sources ...source) *Graph {
	g := &Graph{start: d.start, to: d.to, in: d.in, out: d.out, energies: d.energies, final: d.final, sources: sources}
	leaving := topo.GroupBy(d.from, len(d.final))
	if g.first = leaving.Start; !slices.IsSorted(d.from) {
		g.reorderArcs(leaving.Items)
	}
	return g.layOut()
}

// layOut readies a new graph for its passes, once its arcs are grouped by node.
func (g *Graph) layOut() *Graph {
	if !ascending(g.first, g.to) {
		order := g.topologicalOrder()
		if g.cyclic = order == nil; !g.cyclic {
			g.reorderNodes(order)
		}
	}
	if g.Acceptor() {
		g.out = g.in
	}
	g.byIn, g.byOut = lazyIndex(g.first, g.in), lazyIndex(g.first, g.out)
	if !g.cyclic {
		g.findRuns()
	}
	return g
}

func (g *Graph) reorderNodes(order []int32) {
	arcs := topo.MakeLists(len(order), len(g.to))
	for _, v := range order {
		for a := g.first[v]; a < g.first[v+1]; a++ {
			arcs.Items = append(arcs.Items, a)
		}
		arcs.Add()
	}
	g.nodes = numbered(order)
	g.start, g.first, g.final, g.to = g.nodes.places[g.start], arcs.Start, pick(g.final, order), pick(g.nodes.places, g.to)
	g.reorderArcs(arcs.Items)
}

func (g *Graph) reorderArcs(order []int32) {
	g.to, g.in, g.out, g.energies = pick(g.to, order), pick(g.in, order), pick(g.out, order), pick(g.energies, order)
	if g.arcs.numbers != nil {
		order = pick(g.arcs.numbers, order)
	}
	g.arcs = numbered(order)
}

// ascending reports whether every arc leads to a higher node.
func ascending(first, to []int32) bool {
	for v := range int32(len(first) - 1) {
		for _, w := range to[first[v]:first[v+1]] {
			if w <= v {
				return false
			}
		}
	}
	return true
}

func numbered(numbers []int32) numbering {
	places := make([]int32, len(numbers))
	for place, number := range numbers {
		places[number] = int32(place)
	}
	return numbering{numbers, places}
}

// topologicalOrder returns nil where there is a cycle. It is breadth first, which
// keeps the nodes of a layer together.
func (g *Graph) topologicalOrder() []int32 {
	waiting, order := make([]int32, g.end()), make([]int32, 0, g.end())
	for _, v := range g.to {
		waiting[v]++
	}
	for v, arcs := range waiting {
		if arcs == 0 {
			order = append(order, int32(v))
		}
	}
	for i := 0; i < len(order); i++ {
		to, _ := g.row(order[i])
		for _, v := range to {
			if waiting[v]--; waiting[v] == 0 {
				order = append(order, v)
			}
		}
	}
	if len(order) < len(waiting) {
		return nil
	}
	return order
}

// run is the nodes from low up to high, which passes take in one step. In a dense
// run none is final, and each has one arc to each of the width nodes from target on,
// in order, so that their energies are a matrix. Otherwise width is 0.
type run struct{ low, high, target, width int32 }

const (
	runArcs    = 2048 // a run's weights stay in the first cache
	denseWidth = 8    // narrower rows gain nothing from vectors
)

func (g *Graph) findRuns() {
	for v := range int32(g.NumNodes()) {
		next := run{low: v, high: v + 1}
		if to := g.to[g.first[v]:g.first[v+1]]; len(to) >= denseWidth && g.final[v] == inf && consecutive(to) {
			next.target, next.width = to[0], int32(len(to))
		}
		if v > 0 {
			last := &g.runs[len(g.runs)-1]
			if last.target == next.target && last.width == next.width && g.first[v+1]-g.first[last.low] <= runArcs {
				last.high++
				continue
			}
		}
		g.runs = append(g.runs, next)
	}
}

func consecutive(nodes []int32) bool {
	for i, v := range nodes {
		if v != nodes[0]+int32(i) {
			return false
		}
	}
	return true
}

// row returns where the arcs of v lead, and their energies.
func (g *Graph) row(v int32) ([]int32, []float64) {
	low, high := g.first[v], g.first[v+1]
	return g.to[low:high], g.energies[low:high]
}

// stop stands for an arc where a path ends instead of taking one.
const stop = -1

// follow returns the node that an arc leads to. A stop leads to one past the last.
func (g *Graph) follow(a int32) int32 {
	if a == stop {
		return g.end()
	}
	return g.to[a]
}

func (g *Graph) end() int32 { return int32(len(g.final)) }

// walk returns the path that takes the arc that choose picks at each node.
func (g *Graph) walk(choose func(v int32) int32) Path {
	var p Path
	v := g.start
	for a := choose(v); a != stop; a = choose(v) {
		p.Arcs = append(p.Arcs, g.arcs.number(a))
		p.Energy += g.energies[a]
		v = g.to[a]
	}
	p.Energy += g.final[v]
	return p
}
