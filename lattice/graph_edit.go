package lattice

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/topo"
)

// twin returns a copy of g that passes gradients straight back to it.
func (g *Graph) twin() *Graph {
	h := *g
	h.sources = []source{{graph: g}}
	return &h
}

// ProjectInput returns the acceptor of what g reads. Numbers stay as they are.
func (g *Graph) ProjectInput() *Graph {
	h := g.twin()
	h.out, h.byOut = g.in, g.byIn
	return h
}

// ProjectOutput returns the acceptor of what g writes. Numbers stay as they are.
func (g *Graph) ProjectOutput() *Graph { return g.Invert().ProjectInput() }

// Invert swaps what g reads with what it writes. Numbers stay as they are.
func (g *Graph) Invert() *Graph {
	h := g.twin()
	h.in, h.out, h.byIn, h.byOut = g.out, g.in, g.byOut, g.byIn
	return h
}

// Restrict forbids the arcs that allowed turns down, by giving them energy +Inf.
// Numbers stay as they are.
func (g *Graph) Restrict(allowed func(number int, arc Arc) bool) *Graph {
	h := g.twin()
	h.energies = slices.Clone(g.energies)
	for i, arc := range g.Arcs() {
		if !allowed(i, arc) {
			h.energies[g.arcs.place(i)] = inf
		}
	}
	return h
}

// Plus adds a constant, such as a margin, to the energy of each arc. Numbers stay as
// they are and, unlike with [Graph.WithEnergies], gradients pass back to g.
func (g *Graph) Plus(energies []float64) (*Graph, error) {
	h, err := g.WithEnergies(energies)
	if err != nil {
		return nil, err
	}
	kernel.Add(h.energies, h.energies, g.energies)
	h.sources = []source{{graph: g}}
	return h, nil
}

// Trim keeps only the nodes and arcs on paths of finite energy, and the start. It
// numbers them afresh. g may have cycles.
func (g *Graph) Trim() *Graph {
	if checkBuilt(g) != nil {
		return g
	}
	finite := func(a int32) bool { return g.energies[a] < inf }
	reached := make([]bool, g.NumNodes())
	reached[g.start] = true
	flood(reached, func(v int32, visit func(int32)) {
		for a := g.first[v]; a < g.first[v+1]; a++ {
			if finite(a) {
				visit(g.to[a])
			}
		}
	})
	var from, to []int32
	for v := range g.end() {
		for a := g.first[v]; reached[v] && a < g.first[v+1]; a++ {
			if finite(a) {
				from, to = append(from, v), append(to, g.to[a])
			}
		}
	}
	live := leadsToFinal(from, to, g.final)
	for v := range live {
		live[v] = live[v] && reached[v]
	}
	return g.subgraph(live, g.final, func(_, a int32) bool { return finite(a) })
}

// flood marks every node that neighbours leads to from a marked one.
func flood(marked []bool, neighbours func(v int32, visit func(int32))) {
	var stack []int32
	for v, is := range marked {
		if is {
			stack = append(stack, int32(v))
		}
	}
	visit := func(v int32) {
		if !marked[v] {
			marked[v], stack = true, append(stack, v)
		}
	}
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		neighbours(v, visit)
	}
}

// leadsToFinal marks the nodes from which a path can end. from is sorted.
func leadsToFinal(from, to []int32, final []float64) []bool {
	live := make([]bool, len(final))
	for v, e := range final {
		live[v] = e < inf
	}
	if ascending(from, to) {
		for a := len(to) - 1; a >= 0; a-- {
			if live[to[a]] {
				live[from[a]] = true
			}
		}
		return live
	}
	entering := topo.GroupBy(to, len(final))
	flood(live, func(v int32, visit func(int32)) {
		for _, a := range entering.At(v) {
			visit(from[a])
		}
	})
	return live
}

// keepNodes gives d the live nodes and the start, and returns their new numbers.
func (d *draft) keepNodes(live []bool, final []float64, start int32) []int32 {
	numbers := make([]int32, len(live))
	for v, is := range live {
		if numbers[v] = int32(len(d.final)); is || int32(v) == start {
			d.final = append(d.final, final[v])
		}
	}
	d.start = numbers[start]
	return numbers
}

// subgraph returns the live nodes, with the arcs between them that keep accepts.
func (g *Graph) subgraph(live []bool, final []float64, keep func(v, a int32) bool) *Graph {
	var d draft
	numbers, origins := d.keepNodes(live, final, g.start), []int32{}
	for v := range g.end() {
		for a := g.first[v]; live[v] && a < g.first[v+1]; a++ {
			if live[g.to[a]] && keep(v, a) {
				d.add(numbers[v], numbers[g.to[a]], g.in[a], g.out[a], g.energies[a])
				origins = append(origins, int32(g.arcs.number(a)))
			}
		}
	}
	return d.freeze(source{graph: g, arcs: origins})
}

// Prune keeps only the nodes and arcs on paths within beam of the best one, and
// numbers them afresh. Worse paths remain where they use only such arcs.
func (g *Graph) Prune(ctx context.Context, beam float64) (*Graph, error) {
	if !(beam >= 0) {
		return nil, fmt.Errorf("beam %v is not 0 or more", beam)
	}
	togo, err := g.costToGo(ctx)
	if err != nil {
		return nil, err
	}
	// Excesses over the best path are exactly 0 along it, whatever the rounding.
	excess, live, final := extended(nil, g.NumNodes()), make([]bool, g.NumNodes()), extended(nil, g.NumNodes())
	via := func(v, a int32) float64 { return excess[v] + (g.energies[a] + togo[g.to[a]] - togo[v]) }
	within := func(e float64) bool { return e <= beam && e < inf }
	excess[g.start] = 0
	for v := range g.end() {
		if live[v] = within(excess[v]); !live[v] {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if within(excess[v] + (g.final[v] - togo[v])) {
			final[v] = g.final[v]
		}
		for a := g.first[v]; a < g.first[v+1]; a++ {
			excess[g.to[a]] = min(excess[g.to[a]], via(v, a))
		}
	}
	return g.subgraph(live, final, func(v, a int32) bool { return within(via(v, a)) }), nil
}
