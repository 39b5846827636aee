package lattice

import (
	"context"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/topo"
)

// finish fills in labels and energies.
func (c *composer) finish(ctx context.Context) (*Graph, error) {
	for i, number := range c.to[:c.arcs] {
		c.to[i] = c.places[number]
	}
	if live := leadsToFinal(topo.Lists{Start: c.first, Items: c.to[:c.arcs]}, c.final); slices.Contains(live, false) {
		c.dropDeadEnds(live)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	a, b, ofA, ofB := c.a, c.b, snug(c.ofA[:c.arcs]), snug(c.ofB[:c.arcs])
	g := &Graph{first: snug(c.first), to: snug(c.to[:c.arcs]), final: snug(c.final), energies: kernel.Make[float64](c.arcs)}
	for i := range g.energies {
		g.energies[i] = lent(a.energies, ofA[i], 0) + lent(b.energies, ofB[i], 0)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	g.in = lentLabels(a.in, ofA)
	if g.out = g.in; !a.oneLabel() || !b.oneLabel() {
		g.out = lentLabels(b.out, ofB)
	}
	g.sources = []source{a.asSource(ofA), b.asSource(ofB)}
	return g.layOut(), nil
}

func (c *composer) dropDeadEnds(live []bool) {
	kept, numbers := liveSubset(live, 0)
	n := int32(0)
	for i, v := range kept {
		low, high := c.first[v], c.first[v+1]
		c.first[i], c.final[i] = n, c.final[v]
		for a := low; a < high; a++ {
			if live[c.to[a]] {
				c.to[n], c.ofA[n], c.ofB[n] = numbers[c.to[a]], c.ofA[a], c.ofB[a]
				n++
			}
		}
	}
	c.arcs, c.first, c.final = int(n), append(c.first[:len(kept)], n), c.final[:len(kept)]
}

// snug lets go of a slice's spare room, where that is most of it. It never returns nil.
func snug[T any](s []T) []T {
	if len(s) <= cap(s)/2 {
		return append([]T{}, s...)
	}
	return s
}

// lent returns what an arc has, or none for a stop.
func lent[T any](values []T, arc int32, none T) T {
	if arc == stop {
		return none
	}
	return values[arc]
}

func lentLabels(labels, arcs []int32) []int32 {
	picked := kernel.Make[int32](len(arcs))
	for i, a := range arcs {
		picked[i] = lent(labels, a, Epsilon)
	}
	return picked
}
