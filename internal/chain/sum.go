package chain

import (
	"context"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

// The scaled passes multiply probabilities, so they hold only while nothing
// that matters underflows. With every transition within tableRange, a state
// that underflows can never catch up. Across a forbidden transition it can, so
// then nothing may underflow at all.
const (
	tableRange = 100
	unaryRange = 150
	safeWeight = 1e-100
	// One chain's energies past this would round away the others' part of a total.
	mostTogether = 1e4
)

// Sum returns log Z. It fills marginals, shaped like unary, and adds scale
// times the expected transition counts to pairs; either may be nil, but pairs
// needs marginals. marginals may be unary itself. Where ok is false and ctx is not
// done, the energies are too far apart, or all paths forbidden, and nothing was
// written: work in log space instead.
func (c *Chain) Sum(ctx context.Context, marginals, pairs, unary []float64, scale float64) (logZ float64, ok bool) {
	return c.SumEach(ctx, []int32{int32(len(unary) / c.k)}, marginals, pairs, unary, scale)
}

// SumEach is [Chain.Sum] for chains that lie end to end, and returns their total. ends
// says before which position each stops.
func (c *Chain) SumEach(ctx context.Context, ends []int32, marginals, pairs, unary []float64, scale float64) (logZ float64, ok bool) {
	k, stride := c.k, kernel.Pad(c.k)
	n := len(unary) / k
	if n == 0 {
		return 0, true
	}
	if n > c.stretch && ctx.Err() != nil {
		return 0, false
	}
	if !c.sumReady {
		c.prepareSum()
	}
	shift, ok := c.exponentiate(unary, len(ends) > 1)
	if !ok {
		return 0, false
	}
	c.schedule(ends)
	c.rows, c.sums = kernel.Resize(c.rows, n*stride), kernel.Resize(c.sums, n+1)[:n]
	if !c.scan(ctx, c.rows, c.rows, c.exp, false) {
		return 0, false
	}
	kernel.NegLog(c.sums, c.sums)
	logZ = -(kernel.Sum(c.sums) + shift + float64(len(c.steps))*c.lowest)
	if marginals == nil {
		return logZ, true
	}

	c.back, c.beta = kernel.Resize(c.back, n*stride), kernel.Resize(c.beta, n*stride)
	if !c.scan(ctx, c.back, c.beta, c.expBack, true) {
		return 0, false
	}
	divisors := c.sums[1 : n+1]
	for _, last := range c.lasts {
		divisors[last] = inf // no transition leaves it
	}
	kernel.Posterior(marginals, c.rows, c.beta, divisors, k)
	return logZ, pairs == nil || c.addPairs(ctx, pairs, n, scale)
}

// scan runs one pass, and reports whether it ended and kept every path that matters.
func (c *Chain) scan(ctx context.Context, rows, incoming, table []float64, backward bool) bool {
	origins, n, done := c.firsts, len(c.steps), 0
	if backward {
		origins = c.lasts
	}
	for start, end := range c.stretches(ctx, max(n, 1)) {
		steps := c.steps[start:min(end, n)]
		if backward {
			steps = c.steps[n-min(end, n) : n-start]
		}
		kernel.SumScan(rows, incoming, c.sums, c.weights, table, origins, steps, c.k, backward)
		origins, done = nil, end
	}
	return done >= n && c.sound(rows)
}

// schedule takes the chains' steps in turn, since each must wait for the one before it in
// its own chain.
func (c *Chain) schedule(ends []int32) {
	firsts, lasts, start := c.firsts[:0], c.lasts[:0], int32(0)
	steps := slices.Grow(c.steps[:0], int(ends[len(ends)-1]))
	for _, end := range ends {
		if end > start {
			firsts, lasts = append(firsts, start), append(lasts, end-1)
		}
		start = end
	}
	const together = 8
	for group := 0; group < len(firsts); group += together {
		var next, last [together]int32
		open := copy(next[:], firsts[group:])
		for copy(last[:], lasts[group:]); open > 1; {
			for i := open - 1; i >= 0; i-- {
				if next[i] == last[i] {
					open--
					next[i], last[i] = next[open], last[open]
				} else {
					next[i]++
					steps = append(steps, next[i])
				}
			}
		}
		for t := next[0] + 1; open == 1 && t <= last[0]; t++ {
			steps = append(steps, t)
		}
	}
	c.firsts, c.lasts, c.steps = firsts, lasts, steps
}

func (c *Chain) prepareSum() {
	low, high := kernel.Span(c.energies)
	c.sumReady, c.lowest, c.scalable = true, low, low < inf && high-low <= tableRange
	c.scaled, c.pairs = kernel.Resize(c.scaled, c.k*c.k), kernel.Resize(c.pairs, c.k*c.k)
	kernel.ExpNeg(c.scaled, c.energies, low)
	c.hard = kernel.Lowest(c.scaled) == 0
	c.exp, c.expBack = c.padded(c.exp, c.expBack, c.scaled, 0)
}

// exponentiate sets the weights, and returns the energy taken out of them.
func (c *Chain) exponentiate(unary []float64, several bool) (shift float64, ok bool) {
	if !c.scalable {
		return 0, false
	}
	k := c.k
	c.weights = kernel.Resize(c.weights, len(unary))
	if low, high := kernel.Span(unary); several && max(-low, high) > mostTogether {
		return 0, false
	} else if low < inf && high-low <= unaryRange {
		kernel.ExpNeg(c.weights, unary, low)
		return low * float64(len(unary)/k), true
	}
	for at := 0; at < len(unary); at += k {
		low, high := kernel.Span(unary[at:][:k])
		if low == inf || c.hard && high-low > unaryRange {
			return 0, false
		}
		kernel.ExpNeg(c.weights[at:][:k], unary[at:], low)
		shift += low
	}
	return shift, true
}

func (c *Chain) sound(rows []float64) bool {
	if low, _ := kernel.Span(c.sums); !(low > 0) {
		return false
	}
	for at := 0; c.hard && at < len(rows); at += kernel.Pad(c.k) {
		for _, w := range rows[at:][:c.k] {
			if w < safeWeight && w != 0 {
				return false
			}
		}
	}
	return true
}

// addPairs gets the counts of all steps from one matrix product, and reports whether ctx
// let it.
func (c *Chain) addPairs(ctx context.Context, pairs []float64, n int, scale float64) bool {
	k, stride, done := c.k, kernel.Pad(c.k), 0
	clear(c.pairs)
	for start, end := range c.stretches(ctx, n-1) {
		kernel.TransposeMulAdd(
			kernel.Matrix{Data: c.pairs, Rows: k, Columns: k, Stride: k},
			kernel.Matrix{Data: c.rows[start*stride:], Rows: end - start, Columns: k, Stride: stride},
			kernel.Matrix{Data: c.back[(start+1)*stride:], Rows: end - start, Columns: k, Stride: stride})
		done = end
	}
	if done < n-1 {
		return false
	}
	kernel.Mul(c.pairs, c.pairs, c.scaled)
	kernel.AddScaled(pairs[:k*k], c.pairs, scale)
	return true
}
