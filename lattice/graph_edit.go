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
	// A forbidden arc leads nowhere new, like a loop.
	next := topo.Lists{Start: g.first, Items: slices.Clone(g.to)}
	for v := range g.end() {
		for a := g.first[v]; a < g.first[v+1]; a++ {
			if g.energies[a] == inf {
				next.Items[a] = v
			}
		}
	}
	live, reached := leadsToFinal(next, g.final), make([]bool, g.end())
	reached[g.start] = true
	flood(reached, next)
	for v := range live {
		live[v] = live[v] && reached[v]
	}
	return g.subgraph(live, g.final, func(_, a int32) bool { return g.energies[a] < inf })
}

// flood marks every node that next leads to from a marked one.
func flood(marked []bool, next topo.Lists) {
	var found []int32
	for v, is := range marked {
		if is {
			found = append(found, int32(v))
		}
	}
	for i := 0; i < len(found); i++ {
		for _, v := range next.At(found[i]) {
			if !marked[v] {
				marked[v], found = true, append(found, v)
			}
		}
	}
}

// leadsToFinal marks the nodes from which a path can end. One sweep settles it, unless
// a node that it leaves unmarked has an arc back.
func leadsToFinal(next topo.Lists, final []float64) []bool {
	live, settled := make([]bool, len(final)), true
	for v := int32(len(final)) - 1; v >= 0; v-- {
		live[v] = final[v] < inf || slices.ContainsFunc(next.At(v), func(w int32) bool { return live[w] })
		settled = settled && (live[v] || !slices.ContainsFunc(next.At(v), func(w int32) bool { return w < v }))
	}
	if !settled {
		flood(live, next.Transpose(len(final)))
	}
	return live
}

// liveSubset lists the live nodes and the start. It also returns their new numbers.
func liveSubset(live []bool, start int32) (kept, numbers []int32) {
	numbers = make([]int32, len(live))
	for v, is := range live {
		if numbers[v] = int32(len(kept)); is || int32(v) == start {
			kept = append(kept, int32(v))
		}
	}
	return kept, numbers
}

// subgraph returns the live nodes, with the arcs between them that keep accepts.
func (g *Graph) subgraph(live []bool, final []float64, keep func(v, a int32) bool) *Graph {
	kept, numbers := liveSubset(live, g.start)
	first, arcs := make([]int32, len(kept)+1), []int32{}
	for i, v := range kept {
		for a := g.first[v]; a < g.first[v+1]; a++ {
			if live[v] && live[g.to[a]] && keep(v, a) {
				arcs = append(arcs, a)
			}
		}
		first[i+1] = int32(len(arcs))
	}
	h := &Graph{start: numbers[g.start], first: first, to: pick(numbers, pick(g.to, arcs)), final: pick(final, kept)}
	h.in, h.out, h.energies = pick(g.in, arcs), pick(g.out, arcs), pick(g.energies, arcs)
	h.sources = []source{g.asSource(arcs)}
	return h.layOut()
}

// asSource turns the places of some arcs, or stops, into a source of their numbers.
func (g *Graph) asSource(arcs []int32) source {
	for i := 0; g.arcs.numbers != nil && i < len(arcs); i++ {
		if arcs[i] != stop {
			arcs[i] = g.arcs.numbers[arcs[i]]
		}
	}
	return source{graph: g, arcs: arcs}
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
