package chain

import (
	"context"
	"math"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

// Viterbi fills path with the best states and returns their energy. Where that
// is +Inf, path means nothing and [Chain.FirstDead] says why.
func (c *Chain) Viterbi(ctx context.Context, path []int, unary []float64) float64 {
	n, k, stride := len(path), c.k, kernel.Pad(c.k)
	if n == 0 {
		return 0
	}
	if k == 2 {
		if energy := c.twoStates(path, unary); energy < inf {
			return energy
		}
	}
	if !c.minReady {
		c.min, c.minBack = c.padded(c.min, c.minBack, c.energies, inf)
		c.rowLowest = c.rowLowest[:0]
		for i := range k {
			c.rowLowest = append(c.rowLowest, kernel.Lowest(c.energies[i*k:][:k]))
		}
		c.minReady = true
	}
	c.rows = kernel.Resize(c.rows, n*stride)
	clear(c.rows[k:stride])
	copy(c.rows, unary[:k])
	done := 0
	for start, end := range c.stretches(ctx, n-1) {
		if done = end; k < manyStates {
			kernel.MinScan(c.rows[start*stride:], unary[start*k:], c.min, end-start+1, k)
		} else {
			c.scanSkipping(c.rows[start*stride:], unary[start*k:], end-start+1)
		}
	}
	if done < n-1 {
		return inf
	}
	last := c.rows[(n-1)*stride:][:k]
	energy := kernel.Lowest(last)
	if energy < inf {
		path[n-1] = slices.Index(last, energy)
		kernel.Backtrack(path, c.rows, unary, c.minBack, k)
	}
	return energy
}

// twoStates needs no vectors. It keeps each step's two back-pointers in path, taking
// them from sign bits because a branch would be mispredicted half the time.
func (c *Chain) twoStates(path []int, unary []float64) float64 {
	second := func(first, second float64) int { return int(math.Float64bits(second-first) >> 63) }
	table, a, b := [4]float64(c.energies), unary[0], unary[1]
	for t := 1; t < len(path); t++ {
		aa, ab, ba, bb := a+table[0], a+table[1], b+table[2], b+table[3]
		path[t] = second(aa, ba) | second(ab, bb)<<1
		a, b = min(aa, ba)+unary[2*t], min(ab, bb)+unary[2*t+1]
	}
	for t, state := len(path)-1, second(a, b); t >= 0; t-- {
		path[t], state = state, path[t]>>(state&1)&1
	}
	return min(a, b)
}

// From manyStates on, the table has left the first cache, and reading a row costs more
// than asking whether it can matter.
const manyStates = 80

// scanSkipping is [kernel.MinScan] without the rows that cannot lower any entry. It
// tries the promising rows first, and then only those whose best arc beats the worst
// entry so far.
func (c *Chain) scanSkipping(rows, unary []float64, n int) {
	k, stride := c.k, kernel.Pad(c.k)
	c.sums, c.weights = kernel.Resize(c.sums, k), kernel.Resize(c.weights, k)
	c.starts = kernel.Room(c.starts, k)
	hopes, reach := c.sums, 0.0
	relax := func(row, previous []float64, from, to float64) {
		count := 0
		for i, hope := range hopes {
			c.starts[count], c.weights[count] = int32(i*stride), previous[i]
			count += one(hope >= from) & one(hope < to)
		}
		kernel.MinGather(row, c.min, c.starts[:count], c.weights)
	}
	for t := 1; t < n; t++ {
		previous, row := rows[(t-1)*stride:][:k], rows[t*stride:][:k]
		kernel.Add(hopes, previous, c.rowLowest)
		best := kernel.Lowest(hopes)
		promising := math.Nextafter(best+reach, inf)
		kernel.Fill(row, inf)
		relax(row, previous, -inf, promising)
		worst := inf
		if kernel.Sum(row) < inf {
			_, worst = kernel.Span(row)
		}
		if worst > promising {
			relax(row, previous, promising, worst)
		}
		if _, worst = kernel.Span(row); worst >= best {
			reach = worst - best
		}
		kernel.Add(row, row, unary[t*k:])
	}
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// FirstDead returns the first position that no path reached in the last call to
// Viterbi, or -1.
func (c *Chain) FirstDead() int {
	stride := kernel.Pad(c.k)
	for t := range len(c.rows) / stride {
		if kernel.Lowest(c.rows[t*stride:][:c.k]) == inf {
			return t
		}
	}
	return -1
}
