package learn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
)

// chainProblem is training data laid out for speed. An attribute that is frequent
// and has many labels is hot: its weights are copied to a padded row of table, for
// the vector kernels. The others' pairs are listed one by one, so that a run of
// positions is one flat loop, whose cache misses overlap. Where all pairs have a
// weight, table is the weights themselves.
type chainProblem struct {
	*Chain
	examples  []chainExample
	hot, cold Rows     // by position: starts in table, and indexes into the pairs
	cells     []uint16 // by cold pair: its entry in the rows of its run
	run       int      // the most positions in a run
	table     []float64
	stride    int     // of its rows
	slots     []int32 // by pair: where it is in table, or -1
	pairAt    []int32 // the reverse
	hotPairs  []int32
	version   int // of the transitions
}

type chainExample struct {
	Sequence     // without its attributes
	first    int // position
	latent   bool
}

// Problem returns the task of training c on data. It keeps no reference to the
// sequences' Attributes, whose memory may then be freed.
func (c *Chain) Problem(data []Sequence) (Problem, error) {
	if c.weights == nil {
		return Problem{}, errors.New("the chain was not made by NewChain or loaded")
	}
	if err := c.spec.checkExamples(data); err != nil {
		return Problem{}, err
	}
	p := &chainProblem{Chain: c, examples: make([]chainExample, len(data)), version: 1}
	first := 0
	for i, s := range data {
		if tables := float64(len(s.Labels)) * float64(c.dense); len(s.Edges.IDs) > 0 && tables > factor.MaxEntries {
			return Problem{}, &ExampleError{i, fmt.Errorf("its edge attributes need %.0f energies, and the limit is %d", tables, factor.MaxEntries)}
		}
		s.Attributes, s.Labels = Rows{}, slices.Clone(s.Labels)
		p.examples[i] = chainExample{s, first, slices.Contains(s.Labels, Unknown)}
		first += len(s.Labels)
	}
	if err := p.compile(data, first); err != nil {
		return Problem{}, err
	}
	problem := Problem{
		Weights: c.weights, Examples: len(data), Linear: true,
		NewOracle: func() Oracle { return newChainOracle(p) },
		changed:   p.refresh,
	}
	// Without one known label, the allowed sets are hidden states.
	if !slices.ContainsFunc(data, func(s Sequence) bool { return len(s.Labels) > 0 && slices.Max(s.Labels) != Unknown }) &&
		slices.ContainsFunc(data, func(s Sequence) bool { return s.Allowed != nil }) {
		problem.perturb = c.perturb
	}
	return problem, nil
}

func (c *Chain) perturb(noise func() float64) {
	for j := range c.DenseWeights() {
		c.DenseWeights()[j] = noise()
	}
	for a := range int32(c.spec.Attributes) {
		for _, w := range c.Weights(a) {
			*w = noise()
		}
	}
}

func (p *chainProblem) compile(data []Sequence, length int) error {
	counts, valued := make([]int, p.spec.Attributes), false
	for i := range data {
		valued = valued || data[i].Attributes.Values != nil
		for _, id := range data[i].Attributes.IDs {
			counts[id]++
		}
	}
	rows, hot, cold := p.chooseHot(counts)
	if max(hot, cold) > math.MaxInt32 {
		return fmt.Errorf("the examples use weights %d times, and the limit is %d", max(hot, cold), math.MaxInt32)
	}
	p.hot = Rows{Ends: make([]int32, 0, length), IDs: make([]int32, 0, hot)}
	p.cold = Rows{Ends: make([]int32, 0, length), IDs: make([]int32, 0, cold)}
	p.cells, p.run = make([]uint16, 0, cold), (math.MaxUint16+1)/p.spec.Labels
	if valued {
		p.hot.Values, p.cold.Values = make([]float64, 0, hot), make([]float64, 0, cold)
	}
	for s, t := range positions(data) {
		ids, values := s.Attributes.at(t)
		firstCell := int32(t % p.run * p.spec.Labels)
		for i, id := range ids {
			row := rows[id]
			if row.start < 0 {
				p.hot.push(^row.start, valueAt(values, i))
				continue
			}
			for j := row.start; j < row.end; j++ {
				p.cold.push(j, valueAt(values, i))
				p.cells = append(p.cells, uint16(firstCell+p.states.pairs.Labels[j]))
			}
		}
		p.hot.Ends, p.cold.Ends = append(p.hot.Ends, int32(len(p.hot.IDs))), append(p.cold.Ends, int32(len(p.cold.IDs)))
	}
	return nil
}

// coldPairs returns those of an example's positions from t to end−1, in one run.
func (p *chainProblem) coldPairs(e *chainExample, t, end int) (ids []int32, cells []uint16, values []float64) {
	from, to := p.cold.start(e.first+t), p.cold.start(e.first+end)
	if p.cold.Values != nil {
		values = p.cold.Values[from:to]
	}
	return p.cold.IDs[from:to], p.cells[from:to], values
}

func (r *Rows) push(id int32, value float64) {
	if r.IDs = append(r.IDs, id); r.Values != nil {
		r.Values = append(r.Values, value)
	}
}

// chooseHot returns, for each attribute, its pairs or ^(its start in table), and
// how many ids the two lists will hold.
func (p *chainProblem) chooseHot(counts []int) (rows []span, hot, cold int64) {
	rows = make([]span, len(counts))
	pairs, stride := p.states.pairs, kernel.Pad(p.spec.Labels)
	p.stride = stride
	if pairs == nil {
		p.table = p.weights[p.states.offset:]
		for a, count := range counts {
			rows[a].start, hot = ^int32(a*p.states.stride()), hot+int64(count)
		}
		return rows, hot, 0
	}
	// A row must beat its pairs at each use, and repay being copied and flushed.
	const entriesPerPair, usesPerEntry = 16, 4
	p.slots = slices.Repeat([]int32{-1}, len(pairs.Labels))
	size := 0
	for a, count := range counts {
		start, end := pairs.span(int32(a))
		uses := int64(count) * int64(end-start)
		if (end-start)*entriesPerPair < stride || uses < usesPerEntry*int64(stride) || size > MaxWeights {
			rows[a], cold = span{int32(start), int32(end)}, cold+uses
			continue
		}
		for j := start; j < end; j++ {
			p.slots[j], p.hotPairs = int32(size)+pairs.Labels[j], append(p.hotPairs, int32(j))
		}
		rows[a].start, size, hot = ^int32(size), size+stride, hot+int64(count)
	}
	p.table, p.pairAt = kernel.Resize(nil, size), slices.Repeat([]int32{-1}, size)
	for _, j := range p.hotPairs {
		p.pairAt[p.slots[j]] = j
	}
	return rows, hot, cold
}

// refresh copies changed weights to where the oracles read them.
func (p *chainProblem) refresh(start, end int) {
	if start < p.dense {
		p.version++
	}
	weights := p.weights[p.states.offset:]
	if end-start == len(p.weights) {
		for _, j := range p.hotPairs {
			p.table[p.slots[j]] = weights[j]
		}
		return
	}
	for j := max(start-p.states.offset, 0); j < min(end-p.states.offset, len(p.slots)); j++ {
		if slot := p.slots[j]; slot >= 0 {
			p.table[slot] = weights[j]
		}
	}
}
