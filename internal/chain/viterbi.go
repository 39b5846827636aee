package chain

import (
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

// Viterbi fills path with the best states and returns their energy. Where that
// is +Inf, path means nothing and [Chain.FirstDead] says why.
func (c *Chain) Viterbi(path []int, unary []float64) float64 {
	n, k, stride := len(path), c.k, kernel.Pad(c.k)
	if n == 0 {
		return 0
	}
	if !c.minReady {
		c.min, c.minBack = c.padded(c.min, c.minBack, c.energies, inf)
		c.minReady = true
	}
	c.rows = kernel.Resize(c.rows, n*stride)
	clear(c.rows[k:stride])
	copy(c.rows, unary[:k])
	kernel.MinScan(c.rows, unary, c.min, n, k)
	last := c.rows[(n-1)*stride:][:k]
	energy := kernel.Lowest(last)
	if energy < inf {
		path[n-1] = slices.Index(last, energy)
		kernel.Backtrack(path, c.rows, unary, c.minBack, k)
	}
	return energy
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
