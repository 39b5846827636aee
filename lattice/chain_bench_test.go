package lattice_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/lattice"
)

func uniform(random *rand.Rand, n int, scale float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = scale * random.Float64()
	}
	return x
}

// plainChain is the textbook code that the benchmarks and tests compare with.
type plainChain struct {
	k                                int
	table, weights                   []float64
	previous, next                   []float64
	back                             []int32
	emission, alpha, beta, normalise []float64
}

func newPlainChain(n, k int, table []float64) *plainChain {
	c := &plainChain{k: k, table: table, previous: make([]float64, k), next: make([]float64, k), back: make([]int32, n*k),
		emission: make([]float64, n*k), alpha: make([]float64, n*k), beta: make([]float64, n*k), normalise: make([]float64, n)}
	for _, e := range table {
		c.weights = append(c.weights, math.Exp(-e))
	}
	return c
}

func (c *plainChain) viterbi(path []int, unary []float64) float64 {
	k, previous, next := c.k, c.previous, c.next
	copy(previous, unary)
	for t := 1; t < len(path); t++ {
		for j := range k {
			best, from := math.Inf(1), 0
			for i := range k {
				if e := previous[i] + c.table[i*k+j]; e < best {
					best, from = e, i
				}
			}
			next[j], c.back[t*k+j] = best+unary[t*k+j], int32(from)
		}
		previous, next = next, previous
	}
	state := 0
	for j := range k {
		if previous[j] < previous[state] {
			state = j
		}
	}
	energy := previous[state]
	for t := len(path) - 1; t >= 0; t-- {
		path[t], state = state, int(c.back[t*k+state])
	}
	return energy
}

func (c *plainChain) forwardBackward(marginals, unary []float64) (logZ float64) {
	k, n := c.k, len(unary)/c.k
	for t := range n {
		total := 0.0
		for j := range k {
			sum := 1.0
			if t > 0 {
				sum = 0
				for i := range k {
					sum += c.alpha[(t-1)*k+i] * c.weights[i*k+j]
				}
			}
			c.emission[t*k+j] = math.Exp(-unary[t*k+j])
			c.alpha[t*k+j] = sum * c.emission[t*k+j]
			total += c.alpha[t*k+j]
		}
		for j := range k {
			c.alpha[t*k+j] /= total
		}
		c.normalise[t], logZ = total, logZ+math.Log(total)
	}
	for t := n - 1; t >= 0; t-- {
		for i := range k {
			sum := 1.0
			if t < n-1 {
				sum = 0
				for j, w := range c.weights[i*k:][:k] {
					sum += w * c.next[j]
				}
			}
			c.beta[t*k+i], marginals[t*k+i] = sum, sum*c.alpha[t*k+i]
		}
		for j := range k {
			c.next[j] = c.emission[t*k+j] * c.beta[t*k+j] / c.normalise[t]
		}
	}
	return logZ
}

// race times ours and the baseline in turns, and reports ours per arc and the ratio.
func race(b *testing.B, arcs int, ours, baseline func(round int)) {
	var spent [2]time.Duration
	round := 0
	for ; b.Loop(); round++ {
		for i, run := range []func(int){ours, baseline} {
			start := time.Now()
			run(round)
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[0])/float64(round)/float64(arcs), "ns/arc")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "×plain")
}

// benchmarkChain takes turns over many inputs, so that no branch predictor learns one.
func benchmarkChain(b *testing.B, sizes []int, ours func(*lattice.Chain, []float64) error, plain func(*plainChain, []float64)) {
	for _, k := range sizes {
		b.Run(fmt.Sprint("k=", k), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, uint64(k)))
			table, inputs := uniform(random, k*k, 5), make([][]float64, max(2, 128/k))
			for i := range inputs {
				inputs[i] = uniform(random, benchLength*k, 5)
			}
			chain, err := lattice.NewChain(k, table)
			require.NoError(b, err)
			baseline := newPlainChain(benchLength, k, table)
			race(b, benchLength*k*k, func(round int) {
				if err := ours(chain, inputs[round%len(inputs)]); err != nil {
					b.Fatal(err)
				}
			}, func(round int) { plain(baseline, inputs[round%len(inputs)]) })
		})
	}
}

const benchLength = 1000

func BenchmarkChainViterbi(b *testing.B) {
	path := make([]int, benchLength)
	benchmarkChain(b, []int{2, 3, 5, 8, 22, 32, 45, 64, 128, 256}, func(c *lattice.Chain, unary []float64) error {
		_, err := c.Viterbi(b.Context(), path, unary)
		return err
	}, func(c *plainChain, unary []float64) { c.viterbi(path, unary) })
}

func BenchmarkChainForwardBackward(b *testing.B) {
	marginals := make([]float64, benchLength*200)
	benchmarkChain(b, []int{2, 8, 22, 64, 200}, func(c *lattice.Chain, unary []float64) error {
		_, err := c.ForwardBackward(b.Context(), marginals[:len(unary)], nil, unary, 1)
		return err
	}, func(c *plainChain, unary []float64) { c.forwardBackward(marginals, unary) })
}
