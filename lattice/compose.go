package lattice

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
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
	c.first, c.recent = []int32{0}, make([]pair, a.NumNodes())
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
	recent   []pair     // for each node of a, the pair last asked for
	spare    []*pairs
	progress float64 // the share of a that is done
	pending  []int32 // where a is cyclic, its nodes with pairs to expand

	places []int32 // for each node as numbered when found, its turn to be expanded
	first  []int32
	final  []float64
	// Arcs, with their places in a and b or stop. to holds numbers until finish.
	arcs         int
	to, ofA, ofB []int32
}

// node returns the number of a node, which it makes if it is new.
func (c *composer) node(v, key int32) int32 {
	t := c.tables[v]
	if t == nil {
		if last := len(c.spare) - 1; last >= 0 {
			t, c.spare = c.spare[last], c.spare[:last]
		} else {
			t = &pairs{slots: make([]pair, 16)}
		}
		c.tables[v] = t
	}
	p := *t.slot(key)
	if p.number == 0 {
		if c.a.cyclic && t.expanded == len(t.found) {
			c.pending = append(c.pending, v)
		}
		c.places = append(roomy(c.places, c.progress), 0)
		p = pair{key, int32(len(c.places))}
		t.add(p)
	}
	c.recent[v] = p
	return p.number - 1
}

// roomy makes room in a full slice. Fresh memory is most of what composing costs, so it
// grows in a few long steps towards the length that the progress so far foretells.
func roomy[T any](s []T, progress float64) []T {
	if len(s) < cap(s) {
		return s
	}
	n := float64(len(s) + 16)
	room := 1.05 * n / max(progress, 1.0/MaxArcs)
	for room > 12*n {
		room /= 8
	}
	return append(kernel.Make[T](int(min(max(room, 1.5*n), MaxArcs+n/2)))[:0], s...)
}

func (c *composer) expandAll(ctx context.Context, v int32) error {
	if c.progress = 1; !c.a.cyclic {
		c.progress = float64(c.a.first[v]+1) / float64(c.a.NumArcs()+1)
	}
	for t := c.tables[v]; t.expanded < len(t.found); t.expanded++ {
		p := t.found[t.expanded]
		c.places[p.number-1] = int32(len(c.final))
		c.expand(ctx, v, p.key>>1, p.key&1 == 1)
		c.first = append(roomy(c.first, c.progress), int32(c.arcs))
		c.final = append(roomy(c.final, c.progress), c.a.final[v]+c.b.final[p.key>>1])
		if c.halted(ctx) {
			return cmp.Or(ctx.Err(), errTooLarge)
		}
	}
	return nil
}

func (c *composer) halted(ctx context.Context) bool { return c.arcs == MaxArcs || ctx.Err() != nil }

// manyMatches is how many arcs with one label make it worth looking for a halt within a
// node, whose arcs can be the product of two large degrees.
const manyMatches = 16

// arc adds an arc from the node being expanded.
func (c *composer) arc(ofA, ofB, v, key int32) {
	n := c.arcs
	if ofA != stop && c.a.energies[ofA] == inf || ofB != stop && c.b.energies[ofB] == inf || n == MaxArcs {
		return
	}
	if n == len(c.to) {
		for _, list := range []*[]int32{&c.to, &c.ofA, &c.ofB} {
			longer := roomy(*list, c.progress)
			*list = longer[:cap(longer)]
		}
	}
	to := c.recent[v].number - 1
	if c.recent[v].key != key || to < 0 {
		to = c.node(v, key)
	}
	c.to[n], c.ofA[n], c.ofB[n], c.arcs = to, ofA, ofB, n+1
}

func (c *composer) expand(ctx context.Context, v, w int32, waiting bool) {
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
			matches := written.find(j.label)
			if len(matches) > manyMatches && c.halted(ctx) {
				return
			}
			for _, i := range matches {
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
			matches := offered.find(label)
			if len(matches) > manyMatches && c.halted(ctx) {
				return
			}
			for _, j := range matches {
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
