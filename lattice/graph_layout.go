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

// freeze lays the graph out for its passes. It keeps d's slices, and writes to none.
func (d *draft) freeze(sources ...source) *Graph {
	g := &Graph{start: d.start, to: d.to, in: d.in, out: d.out, energies: d.energies, final: d.final, sources: sources}
	from := d.from
	if !ascending(from, d.to) {
		order := topologicalOrder(from, d.to, len(d.final))
		if g.cyclic = order == nil; !g.cyclic {
			g.nodes = numbered(order)
			places := g.nodes.places
			g.start, g.final = places[d.start], pick(d.final, order)
			from, g.to = pick(places, from), pick(places, d.to)
		}
	}
	if slices.IsSorted(from) {
		g.first = make([]int32, len(d.final)+1)
		for a, v := range from {
			g.first[v+1] = int32(a + 1)
		}
		for v := range d.final {
			g.first[v+1] = max(g.first[v+1], g.first[v])
		}
	} else {
		leaving := topo.GroupBy(from, len(d.final))
		order := leaving.Items
		g.first, g.arcs = leaving.Start, numbered(order)
		g.to, g.in, g.out, g.energies = pick(g.to, order), pick(g.in, order), pick(g.out, order), pick(g.energies, order)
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

// ascending reports whether every arc leads to a higher node.
func ascending(from, to []int32) bool {
	for a, v := range from {
		if to[a] <= v {
			return false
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
func topologicalOrder(from, to []int32, nodes int) []int32 {
	leaving, waiting := topo.GroupBy(from, nodes), make([]int32, nodes)
	for _, v := range to {
		waiting[v]++
	}
	order := make([]int32, 0, nodes)
	for v, arcs := range waiting {
		if arcs == 0 {
			order = append(order, int32(v))
		}
	}
	for i := 0; i < len(order); i++ {
		for _, a := range leaving.At(order[i]) {
			if waiting[to[a]]--; waiting[to[a]] == 0 {
				order = append(order, to[a])
			}
		}
	}
	if len(order) < nodes {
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
