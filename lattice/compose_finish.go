package lattice

import (
	"slices"

	"github.com/ebfg/ebfg/internal/topo"
)

// finish trims the result, and fills in its labels.
func (c *composer) finish() (*Graph, error) {
	ctx, a, b := c.ctx, c.a, c.b
	if c.to = c.to[:c.arcs]; !counting(c.places, 0) {
		renumber(ctx, c.to, c.places)
	}
	if live := leadsToFinal(ctx, topo.Lists{Start: c.first, Items: c.to}, c.final); slices.Contains(live, false) {
		c.dropDeadEnds(live)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ofA, ofB := snug(c, c.ofA[:c.arcs]), snug(c, c.ofB[:c.arcs])
	g := &Graph{first: snug(c, c.first), to: snug(c, c.to[:c.arcs]), final: snug(c, c.final), energies: snug(c, c.energies[:c.arcs])}
	g.in = c.labels(a.in, ofA)
	if g.out = g.in; !a.Acceptor() || !b.Acceptor() {
		g.out = c.labels(b.out, ofB)
	}
	g.sources = []source{a.asSource(ctx, ofA), b.asSource(ctx, ofB)}
	if a.cyclic || c.stayed {
		return g.layOut(ctx)
	}
	return g.layOutSorted(ctx)
}

func (c *composer) dropDeadEnds(live []bool) {
	kept, numbers := liveSubset(live, 0)
	n := int32(0)
	for i := int32(0); int(i) < len(kept) && going(c.ctx, i); i++ {
		v := kept[i]
		low, high := c.first[v], c.first[v+1]
		c.first[i], c.final[i] = n, c.final[v]
		for a := low; a < high; a++ {
			if live[c.to[a]] {
				c.to[n], c.ofA[n], c.ofB[n], c.energies[n] = numbers[c.to[a]], c.ofA[a], c.ofB[a], c.energies[a]
				n++
			}
		}
	}
	c.arcs, c.first, c.final = int(n), append(c.first[:len(kept)], n), c.final[:len(kept)]
}

// snug lets go of a list's spare room, where that is most of it. It never returns nil.
func snug[T any](c *composer, s []T) []T {
	if s != nil && cap(s) < 2*len(s)+64 {
		return s
	}
	return moved(c.ctx, s, len(s))
}

// labels returns those of some arcs, and ε for each stop.
func (c *composer) labels(labels, arcs []int32) []int32 {
	picked := fresh[int32](c.ctx, len(arcs))
	for low, high := range blocks(c.ctx, len(arcs)) {
		picked := picked[low:high]
		for i, a := range arcs[low:high] {
			if uint(a) < uint(len(labels)) {
				picked[i] = labels[a]
			} else {
				picked[i] = Epsilon
			}
		}
	}
	return picked
}
