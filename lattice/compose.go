package lattice

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/factor"
)

// Compose returns the graph that feeds what a writes to b. It has exactly one path
// for each pair of paths that agree, however their ε arcs could be interleaved, with
// the sum of their energies. It is trimmed. Either graph may have cycles; the result
// has none where a has none and b has no cycle that reads only ε. Composing two
// acceptors intersects them.
func Compose(ctx context.Context, a, b *Graph) (*Graph, error) {
	if err := checkBuilt(a, b); err != nil {
		return nil, err
	}
	c := composer{a: a, b: b, index: b.byIn(), tables: make([]*pairs, a.NumNodes()), complete: make([]int8, b.NumNodes())}
	c.node(a.start, b.start<<1)
	for v := a.start; !a.cyclic && v < a.end(); v++ {
		if t := c.tables[v]; t != nil {
			if err := c.expandAll(ctx, v); err != nil {
				return nil, err
			}
			t.empty()
			c.spare = append(c.spare, t)
		}
	}
	for i := 0; i < len(c.pending); i++ {
		if err := c.expandAll(ctx, c.pending[i]); err != nil {
			return nil, err
		}
	}
	return c.finish(ctx)
}

// Select keeps the paths of g that write a transcript. With none, the error is
// [factor.ErrInfeasible].
func (g *Graph) Select(ctx context.Context, transcript []int) (*Graph, error) {
	sequence, err := Sequence(transcript...)
	if err != nil {
		return nil, fmt.Errorf("transcript: %w", err)
	}
	selected, err := Compose(ctx, g, sequence)
	if err == nil && slices.Min(selected.final) == inf {
		return nil, fmt.Errorf("%w: no path spells the transcript of %d labels", factor.ErrInfeasible, len(transcript))
	}
	return selected, err
}

// Graph returns the chain as an acceptor whose labels are its states. It is the
// composition of [Linear] with [Bigram]; compose those to have gradients on them.
func (c *Chain) Graph(ctx context.Context, unary []float64) (*Graph, error) {
	if err := c.check(unary); err != nil {
		return nil, err
	}
	positions, err := Linear(c.path.States(), unary)
	if err != nil {
		return nil, err
	}
	transitions, err := Bigram(c.path.States(), c.path.Table())
	if err != nil {
		return nil, err
	}
	return Compose(ctx, positions, transitions)
}

// composer expands the result's nodes in the order of a's, so that an acyclic result
// is usually sorted as it comes. A node is one of a's and a key: one of b's, doubled,
// plus 1 while a must wait. Between two matched labels a takes its ε arcs first and
// then waits for b to take its own, which leaves one interleaving.
type composer struct {
	a, b     *Graph
	index    labelIndex // b's, by input
	complete []int8     // for each node of b: 1 if its index is complete, −1 if not
	tables   []*pairs   // for each node of a
	spare    []*pairs
	pending  []int32 // where a is cyclic, its nodes with pairs to expand

	places []int32 // for each node as numbered when found, its turn to be expanded
	final  []float64
	// Arcs, with their places in a and b or stop. to holds numbers until finish.
	from, to, ofA, ofB []int32
}

// node returns the number of a node, which it makes if it is new.
func (c *composer) node(v, key int32) int32 {
	t := c.tables[v]
	if t == nil {
		if last := len(c.spare) - 1; last >= 0 {
			t, c.spare = c.spare[last], c.spare[:last]
		} else {
			t = &pairs{slots: make([]pair, 8)}
		}
		c.tables[v] = t
	}
	if number := t.slot(key).number; number != 0 {
		return number - 1
	}
	if c.a.cyclic && t.expanded == len(t.found) {
		c.pending = append(c.pending, v)
	}
	c.places = append(doubled(c.places), 0)
	t.add(pair{key, int32(len(c.places))})
	return int32(len(c.places) - 1)
}

// doubled makes room in a full slice, with less copying than append does.
func doubled[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s)+64)
}

func (c *composer) expandAll(ctx context.Context, v int32) error {
	for t := c.tables[v]; t.expanded < len(t.found); t.expanded++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		p := t.found[t.expanded]
		c.places[p.number-1] = int32(len(c.final))
		c.expand(v, p.key>>1, p.key&1 == 1)
		c.final = append(doubled(c.final), c.a.final[v]+c.b.final[p.key>>1])
		if len(c.to) >= MaxArcs {
			return errTooLarge
		}
	}
	return nil
}

// arc adds an arc from the node being expanded.
func (c *composer) arc(ofA, ofB, v, key int32) {
	if ofA != stop && c.a.energies[ofA] == inf || ofB != stop && c.b.energies[ofB] == inf || len(c.to) >= MaxArcs {
		return
	}
	n := len(c.to)
	if n == cap(c.to) {
		for _, list := range []*[]int32{&c.from, &c.to, &c.ofA, &c.ofB} {
			*list = append(make([]int32, 0, 2*n+64), *list...)
		}
	}
	c.from, c.to, c.ofA, c.ofB = c.from[:n+1], c.to[:n+1], c.ofA[:n+1], c.ofB[:n+1]
	c.from[n], c.to[n], c.ofA[n], c.ofB[n] = int32(len(c.final)), c.node(v, key), ofA, ofB
}

func (c *composer) expand(v, w int32, waiting bool) {
	a, b := c.a, c.b
	low, high, offered := a.first[v], a.first[v+1], c.index[b.first[w]:b.first[w+1]]
	var silent labelIndex
	if len(offered) > 0 && offered[0].label == Epsilon {
		silent = offered.find(Epsilon)
		offered = offered[len(silent):]
	}
	var mayMove int32 // 1 if a has ε arcs here; otherwise waiting would only double nodes
	alone := func(i int32) {
		if mayMove = 1; !waiting {
			c.arc(i, stop, a.to[i], w<<1)
		}
	}
	if int(high-low) > 64+8*len(offered) { // look b's few labels up among a's many
		written := a.byOut()[low:high]
		for _, i := range written.find(Epsilon) {
			alone(i.arc)
		}
		for _, j := range offered {
			for _, i := range written.find(j.label) {
				c.arc(i.arc, j.arc, a.to[i.arc], b.to[j.arc]<<1)
			}
		}
		high = low
	} else if c.complete[w] == 0 {
		if c.complete[w] = -1; offered.complete() {
			c.complete[w] = 1
		}
	}
	for i := low; i < high; i++ {
		switch label := a.out[i]; {
		case label == Epsilon:
			alone(i)
		case c.complete[w] < 0:
			for _, j := range offered.find(label) {
				c.arc(i, j.arc, a.to[i], b.to[j.arc]<<1)
			}
		case int(label) < len(offered):
			j := offered[label].arc
			c.arc(i, j, a.to[i], b.to[j]<<1)
		}
	}
	for _, j := range silent {
		c.arc(stop, j.arc, v, b.to[j.arc]<<1|mayMove)
	}
}

// finish drops the dead ends, in place, and fills in labels and energies.
func (c *composer) finish(ctx context.Context) (*Graph, error) {
	for i, number := range c.to {
		c.to[i] = c.places[number]
	}
	var d draft
	live, n := leadsToFinal(c.from, c.to, c.final), len(c.to)
	if d.final = c.final; slices.Contains(live, false) {
		d.final, n = nil, 0
		numbers := d.keepNodes(live, c.final, 0)
		for i, to := range c.to {
			if live[to] {
				c.from[n], c.to[n], c.ofA[n], c.ofB[n] = numbers[c.from[i]], numbers[to], c.ofA[i], c.ofB[i]
				n++
			}
		}
	}
	// The result must not hold on to the room that dead ends took.
	kept := func(list []int32) []int32 {
		if n == 0 || n < cap(list)/3 {
			return append([]int32{}, list[:n]...)
		}
		return list[:n]
	}
	ofA, ofB := kept(c.ofA), kept(c.ofB)
	d.from, d.to, d.energies = c.from[:n], kept(c.to), make([]float64, n)
	d.in, d.out = c.a.lend(d.energies, ofA, c.a.in), c.b.lend(d.energies, ofB, c.b.out)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return d.freeze(source{graph: c.a, arcs: ofA}, source{graph: c.b, arcs: ofB}), nil
}

// lend adds the energies of the arcs at some places, returns their labels, and turns
// the places into numbers.
func (g *Graph) lend(energies []float64, arcs, labels []int32) []int32 {
	lent := make([]int32, len(arcs))
	for i, a := range arcs {
		if a == stop {
			lent[i] = Epsilon
			continue
		}
		lent[i], arcs[i] = labels[a], int32(g.arcs.number(a))
		energies[i] += g.energies[a]
	}
	return lent
}
