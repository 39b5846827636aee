package learn

import (
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/lattice"
)

// Scorer turns sequences into energies under a copy of a chain's weights. It is
// immutable and safe to share. Unless the chain has edge attributes, decode
// [Scorer.Unary] with a [lattice.Chain] of [Scorer.Transitions] for each goroutine.
type Scorer struct {
	chain       Chain
	transitions []float64
	// Attributes with many labels have a padded row in table.
	table []float64
	rows  []span // by attribute: its pairs, or ^(its start in table)
}

// Scorer returns a scorer for the present weights.
func (c *Chain) Scorer() *Scorer {
	s := &Scorer{chain: *c, transitions: c.transitionTable(nil), rows: make([]span, c.spec.Attributes)}
	s.chain.weights = kernel.Resize(nil, len(c.weights))
	copy(s.chain.weights, c.weights)
	pairs, stride, size := c.states.pairs, kernel.Pad(c.spec.Labels), 0
	for a := range int32(len(s.rows)) {
		if pairs == nil {
			start, _, _ := c.states.row(a)
			s.rows[a].start = ^int32(start)
		} else if start, end := pairs.span(a); end-start >= max(3, stride/8) && size < MaxWeights {
			s.rows[a].start, size = ^int32(size), size+stride
		} else {
			s.rows[a] = span{int32(start), int32(end)}
		}
	}
	if s.table = s.chain.weights; pairs != nil {
		s.table = kernel.Resize(nil, size)
		for a, row := range s.rows {
			if row.start < 0 {
				c.states.score(s.table[^row.start:], c.weights, []int32{int32(a)}, nil)
			}
		}
	}
	return s
}

// Transitions returns the Labels×Labels table, with +Inf where forbidden. It is
// not to be changed.
func (s *Scorer) Transitions() []float64 { return s.transitions }

// Scratch is one goroutine's reusable space for a [Scorer]. The zero value is ready.
type Scratch struct {
	unary, values []float64
	starts        []int32
}

// Unary returns a row of energies for each position, valid until scratch is next
// used. It ignores the labels, and allocates nothing once scratch is large enough.
func (s *Scorer) Unary(x *Sequence, scratch *Scratch) ([]float64, error) {
	c := &s.chain
	if err := c.spec.checkInput(x); err != nil {
		return nil, fmt.Errorf("the sequence: %w", err)
	}
	k := c.spec.Labels
	scratch.unary = kernel.Resize(scratch.unary, c.spec.length(x)*k)
	clear(scratch.unary)
	var labels []int32
	if c.states.pairs != nil {
		labels = c.states.pairs.Labels
	}
	weights := c.weights[c.states.offset:]
	const batch = 32
	for t := range x.Attributes.Ends {
		if t%batch == 0 {
			last := min(t+batch, len(x.Attributes.Ends)) - 1
			s.prefetch(x.Attributes.IDs[x.Attributes.start(t):x.Attributes.Ends[last]], scratch)
		}
		ids, values := x.Attributes.at(t)
		row, starts, scales := scratch.unary[t*k:][:k], scratch.starts[:0], scratch.values[:0]
		for i, id := range ids {
			at, value := s.rows[id], valueAt(values, i)
			if at.start < 0 {
				starts, scales = append(starts, ^at.start), append(scales, value)
				continue
			}
			for j := at.start; j < at.end; j++ {
				row[labels[j]] += value * weights[j]
			}
		}
		kernel.Gather(row, s.table, starts, scales)
		scratch.starts, scratch.values = starts, scales
	}
	c.finishUnary(scratch.unary, x.Dense)
	return scratch.unary, nil
}

// prefetch touches the attributes' weights in loops without branches, so that the cache
// misses overlap instead of coming one by one.
func (s *Scorer) prefetch(ids []int32, scratch *Scratch) {
	c := &s.chain
	scratch.starts = slices.Grow(scratch.starts[:0], 2*len(ids))
	rows, pairs := scratch.starts[:len(ids)], scratch.starts[len(ids):2*len(ids)]
	for i, id := range ids {
		start := s.rows[id].start
		rows[i], pairs[i] = max(^start, 0), max(start, 0)
	}
	kernel.Prefetch(s.table, rows, min(c.spec.Labels, 64))
	if c.states.pairs == nil || len(c.states.pairs.Labels) == 0 {
		return
	}
	kernel.Prefetch(c.weights[c.states.offset:], pairs, 1)
	labels := c.states.pairs.Labels
	for i, start := range pairs {
		pairs[i] = labels[min(int(start), len(labels)-1)]
	}
}

// Graph returns the sequence as a factor graph whose variable t is position t,
// with the edge attributes scored. unary is [Scorer.Unary]'s, perhaps changed.
func (s *Scorer) Graph(x *Sequence, unary []float64) (*factor.Graph, error) {
	c := &s.chain
	if err := c.spec.checkInput(x); err != nil {
		return nil, fmt.Errorf("the sequence: %w", err)
	}
	k, n := c.spec.Labels, c.spec.length(x)
	if len(unary) != n*k {
		return nil, fmt.Errorf("got %d unary energies for %d positions of %d labels", len(unary), n, k)
	}
	var b factor.Builder
	shared, table := b.Share(s.transitions), slices.Clone(s.transitions)
	for t := range n {
		v := b.Var("", k)
		b.Table(unary[t*k:][:k], v)
		if ids, values := x.Edges.at(t); t > 0 && len(ids) > 0 {
			copy(table, s.transitions)
			c.edges.score(table, c.weights, ids, values)
			b.Table(table, v-1, v)
		} else if t > 0 {
			b.Tied(shared, v-1, v)
		}
	}
	return b.Build()
}

// Predict returns the best labels for each sequence.
func (c *Chain) Predict(data []Sequence) ([][]int, error) {
	s, k := c.Scorer(), c.spec.Labels
	trellis, err := lattice.NewChain(k, s.transitions)
	if err != nil {
		return nil, err
	}
	var scratch Scratch
	steps := stepwise{k: k}
	paths := make([][]int, len(data))
	for i := range data {
		unary, err := s.Unary(&data[i], &scratch)
		if err != nil {
			return nil, &ExampleError{i, err}
		}
		paths[i] = make([]int, len(unary)/k)
		if len(data[i].Edges.IDs) == 0 {
			_, err = trellis.Viterbi(paths[i], unary)
		} else if steps.load(c, s.transitions, &data[i].Edges); steps.viterbi(paths[i], unary) == inf {
			err = factor.ErrInfeasible
		}
		if err != nil {
			return nil, &ExampleError{i, err}
		}
	}
	return paths, nil
}
