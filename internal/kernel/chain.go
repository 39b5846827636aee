package kernel

// The chain kernels work on k states. Their own rows and tables have rows of
// Pad(k) values; unaries, weights and marginals have rows of k.

// MinScan fills rows 1 to n−1 from row 0:
// rows[t][j] = unary[t][j] + min over i of rows[t−1][i] + table[i][j].
// The padding of table must be +Inf.
func MinScan(rows, unary, table []float64, n, k int) {
	active.minScan(rows[:n*Pad(k)], unary[:n*k], table[:k*Pad(k)], n-1, k, Pad(k))
}

// Backtrack fills path, whose last state is set, from the rows of [MinScan]. It
// takes the lowest state on a tie. The padding of transposed must be +Inf.
func Backtrack(path []int, rows, unary, transposed []float64, k int) {
	n := len(path)
	_ = unary[:k][path[n-1]]
	active.backtrack(path, rows[:n*Pad(k)], unary[:n*k], transposed[:k*Pad(k)], k, Pad(k))
}

// SumScan runs the scaled forward pass, or the backward one, over chains that lie end to
// end. It starts at the origins, where incoming is 1. Each step names a position that
// follows its neighbour in a chain, after any step that names that neighbour; backwards
// they are taken in reverse. With p the position before t in that direction,
//
//	incoming[t] = rows[p]·table / sums[p]
//	rows[t]     = incoming[t] ∘ weights[t]
//	sums[t]     = Σ rows[t]
//
// incoming may be the same slice as rows. The padding of table must be 0, and the
// caller vouches that the positions are below len(sums).
func SumScan(rows, incoming, sums, weights, table []float64, origins, steps []int32, k int, backward bool) {
	n, stride, direction := len(sums), Pad(k), 1
	if backward {
		direction = -1
	}
	active.sumScan(rows[:n*stride], incoming[:n*stride], weights[:n*k], sums, table[:k*stride], origins, steps, k, stride, direction)
}

// Posterior sets dst[t] = alpha[t] ∘ beta[t] / z, where z makes it sum to 1, and
// divides alpha[t] by z·divisors[t].
func Posterior(dst, alpha, beta, divisors []float64, k int) {
	n := len(divisors)
	active.posterior(dst[:n*k], alpha[:n*Pad(k)], beta[:n*Pad(k)], divisors, k, Pad(k))
}
