package lattice

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ebfg/ebfg/factor"
)

// Limits on a [Graph]. Past them, making it is an error.
const (
	// MaxArcs is the most arcs, and the most nodes.
	MaxArcs = 1 << 27
	// MaxLabel is the largest label.
	MaxLabel = math.MaxInt32 - 1
)

var errTooLarge = fmt.Errorf("%w: the graph would have more than %d arcs or nodes", factor.ErrNotApplicable, MaxArcs)

// Builder collects the arcs of a [Graph], in any order. Nodes are numbers from 0,
// and naming one makes it and all below it. The zero value has one node, 0, which is
// the start. The first mistake is kept for Build to return.
type Builder struct {
	draft
	last int // the highest node named
	err  error
}

// Node returns a node that has not been named yet.
func (b *Builder) Node() int { return int(b.name(b.last + 1)) }

func (b *Builder) name(node int) int32 {
	if node < 0 || node >= MaxArcs {
		b.err = cmp.Or(b.err, fmt.Errorf("after %d arcs: node %d is outside 0 to %d", len(b.to), node, MaxArcs-1))
		return 0
	}
	b.last = max(b.last, node)
	return int32(node)
}

// Start makes every path start at a node.
func (b *Builder) Start(node int) { b.start = b.name(node) }

// Final lets paths end at a node, for an energy. It replaces any earlier one.
func (b *Builder) Final(node int, energy float64) {
	if err := factor.CheckEnergies([]float64{energy}); err != nil {
		b.err = cmp.Or(b.err, fmt.Errorf("final node %d: %w", node, err))
	}
	v := b.name(node)
	b.final = extended(b.final, int(v)+1)
	b.final[v] = energy
}

// extended adds nodes that are not final until there are n.
func extended(final []float64, n int) []float64 {
	for final = slices.Grow(final, max(n-len(final), 0)); len(final) < n; {
		final = append(final, inf)
	}
	return final
}

// Arc adds an arc that reads and writes one label, and returns its number.
func (b *Builder) Arc(from, to, label int, energy float64) int {
	return b.Transduce(from, to, label, label, energy)
}

// Transduce adds an arc that reads in and writes out, and returns its number.
func (b *Builder) Transduce(from, to, in, out int, energy float64) int {
	number := len(b.to)
	switch {
	case b.err != nil:
	case number == MaxArcs:
		b.err = errTooLarge
	case min(in, out) < Epsilon || max(in, out) > MaxLabel:
		b.err = fmt.Errorf("arc %d: labels %d:%d are not both Epsilon or from 0 to %d", number, in, out, MaxLabel)
	default:
		b.add(b.name(from), b.name(to), int32(in), int32(out), energy)
	}
	return number
}

// Build freezes the graph. The builder may go on to make a larger one.
func (b *Builder) Build() (*Graph, error) {
	if b.err != nil {
		return nil, b.err
	}
	if err := factor.CheckEnergies(b.energies); err != nil {
		return nil, fmt.Errorf("arcs: %w", err)
	}
	d := b.draft // arcs are only ever appended, so they can be shared
	d.final = extended(slices.Clone(d.final), b.last+1)
	return d.freeze(), nil
}

// Sequence returns the acceptor of one string of labels, with energy 0.
func Sequence(labels ...int) (*Graph, error) {
	var b Builder
	for i, label := range labels {
		b.Arc(i, i+1, label, 0)
	}
	b.Final(len(labels), 0)
	return b.Build()
}

// Linear returns the acceptor of every string of k labels, with one row of k
// energies a position. Arc t·k+j reads label j at position t, so a gradient on its
// arcs is shaped like the energies.
func Linear(k int, energies []float64) (*Graph, error) {
	if k < 1 || len(energies)%k != 0 {
		return nil, fmt.Errorf("%d energies are not whole rows of %d labels", len(energies), k)
	}
	var b Builder
	b.reserve(min(len(energies), MaxArcs))
	for t := range len(energies) / k {
		for j, e := range energies[t*k:][:k] {
			b.Arc(t, t+1, j, e)
		}
	}
	b.Final(len(energies)/k, 0)
	return b.Build()
}

// Bigram returns the cyclic acceptor that charges transitions[i·k+j], on the arc of
// that number, where label j follows i. Its last k arcs read the first label, with
// energy 0.
func Bigram(k int, transitions []float64) (*Graph, error) {
	if k < 1 || float64(k)*float64(k) != float64(len(transitions)) {
		return nil, fmt.Errorf("got %d transitions for %d labels", len(transitions), k)
	}
	var b Builder
	for i, e := range transitions {
		b.Arc(i/k, i%k, i%k, e)
	}
	for j := range k {
		b.Arc(k, j, j, 0)
		b.Final(j, 0)
	}
	b.Start(k)
	b.Final(k, 0)
	return b.Build()
}
