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

// SumScan runs the scaled forward pass over len(sums) positions, or the backward
// pass from the last. With p the position before t in that direction,
//
//	incoming[t] = rows[p]·table / sums[p]
//	rows[t]     = incoming[t] ∘ weights[t]
//	sums[t]     = Σ rows[t]
//
// and incoming is 1 at the start. It may be the same slice as rows. The padding
// of table must be 0.
func SumScan(rows, incoming, sums, weights, table []float64, k int, backward bool) {
	n, stride := len(sums), Pad(k)
	rows, incoming, weights = rows[:n*stride], incoming[:n*stride], weights[:n*k]
	t, direction := 0, 1
	if backward {
		t, direction = n-1, -1
	}
	Fill(incoming[t*stride:][:stride], 1)
	clear(rows[t*stride:][k:stride])
	copy(rows[t*stride:], weights[t*k:][:k])
	sums[t] = Sum(weights[t*k:][:k])
	active.sumScan(rows, incoming, weights, sums, table[:k*stride], t, n-1, k, stride, direction)
}

// Posterior sets dst[t] = alpha[t] ∘ beta[t] / z, where z makes it sum to 1, and
// divides alpha[t] by z·divisors[t].
func Posterior(dst, alpha, beta, divisors []float64, k int) {
	n := len(divisors)
	active.posterior(dst[:n*k], alpha[:n*Pad(k)], beta[:n*Pad(k)], divisors, k, Pad(k))
}
