package lattice

import (
	"context"

	"github.com/ebfg/ebfg/internal/kernel"
)

// node returns a node of the composition, which it makes if it is new.
func (c *composer) node(v, key int32) pair {
	t := c.tables[v]
	if t == nil {
		if last := len(c.spare) - 1; last >= 0 {
			t, c.spare = c.spare[last], c.spare[:last]
		} else {
			t = &pairs{slots: make([]pair, 4)}
		}
		c.tables[v] = t
	}
	slot := t.slot(key)
	p := *slot
	if p.number == 0 {
		if c.a.cyclic && t.expanded == len(t.found) {
			c.pending = append(c.pending, v)
		}
		if n := len(c.places); n == cap(c.places) {
			room := c.foretell(n + 1)
			c.places, c.first, c.final = moved(c.ctx, c.places, room), moved(c.ctx, c.first, room+1), moved(c.ctx, c.final, room)
			c.look()
		}
		c.places = append(c.places, 0)
		p = pair{key, int32(len(c.places))}
		if *slot, t.found = p, append(t.found, p); 2*len(t.found) > len(t.slots) {
			t.grow(c.ctx)
		}
	}
	c.recent[v] = p
	return p
}

// pairs is a hash table of the nodes of a composition that share a node of the first
// graph. Small tables that are reused stay in the cache, where one large one would not.
type pairs struct {
	slots    []pair // a power of two, at most half used
	found    []pair
	expanded int
}

// pair maps a key to a node's number, counted from 1.
type pair struct{ key, number int32 }

func (t *pairs) slot(key int32) *pair {
	mask := uint32(len(t.slots) - 1)
	for i := uint32(uint64(key) * 0x9e3779b97f4a7c15 >> 32); ; i++ {
		if s := &t.slots[i&mask]; s.key == key || s.number == 0 {
			return s
		}
	}
}

func (t *pairs) grow(ctx context.Context) {
	if n := 4 * len(t.slots); n <= cap(t.slots) {
		t.slots = t.slots[:n]
		clear(t.slots)
	} else {
		t.slots = kernel.Make[pair](n)
	}
	for low, high := range blocks(ctx, len(t.found)) {
		for _, p := range t.found[low:high] {
			*t.slot(p.key) = p
		}
	}
}

// empty readies a table for another node, and shrinks one that an earlier node left
// far too large.
func (t *pairs) empty() {
	for len(t.slots) > 32*len(t.found) {
		t.slots = t.slots[:len(t.slots)/2]
	}
	clear(t.slots)
	t.found, t.expanded = t.found[:0], 0
}

func (c *composer) put(ofA, ofB int32, to pair, energy float64) {
	n := c.arcs
	c.to[n], c.ofA[n], c.ofB[n], c.energies[n], c.arcs = to.number-1, ofA, ofB, energy, n+1
}

// reserve makes room for more arcs, unless the composition has halted.
func (c *composer) reserve(arcs int) bool { return c.arcs+arcs <= len(c.to) || c.lengthen(arcs) }

func (c *composer) lengthen(arcs int) bool {
	n, room := c.arcs, c.foretell(c.arcs+arcs)
	to, ofA, ofB := moved(c.ctx, c.to[:n], room), moved(c.ctx, c.ofA[:n], room), moved(c.ctx, c.ofB[:n], room)
	energies := moved(c.ctx, c.energies[:n], room)
	if c.look(); c.err == nil {
		c.to, c.ofA, c.ofB, c.energies = to[:room], ofA[:room], ofB[:room], energies[:room]
	}
	return c.err == nil
}

// foretell returns the next capacity of a list. Fresh memory is most of what composing
// costs, so lists grow in a few long steps towards the length that the progress suggests.
func (c *composer) foretell(length int) int {
	n := float64(length)
	room := 1.05 * n / max(c.progress, 1.0/MaxArcs)
	for room > 12*n {
		room /= 8
	}
	return int(min(max(room, 1.5*n, 32), MaxArcs+n/2))
}
