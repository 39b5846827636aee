package learn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebfg/ebfg/learn"
)

func timeFit(b *testing.B, p learn.Problem, o learn.Options) float64 {
	clear(p.Weights)
	start := time.Now()
	iterations := must(learn.Fit(b.Context(), p, o)).Iterations
	return time.Since(start).Seconds() / float64(iterations)
}

// BenchmarkLosses trains each loss with its default optimiser on 1× and 10× the
// data. A ratio of 10 is linear growth.
func BenchmarkLosses(b *testing.B) {
	grid := func(side int) func(int) learn.Problem {
		return func(scale int) learn.Problem {
			m := learn.NewPairwise(3, 3, 2)
			examples, _ := grids(m, 1, 10*scale, side)
			return must(m.Problem(examples))
		}
	}
	for _, shape := range []struct {
		name    string
		problem func(scale int) learn.Problem
	}{
		{"chain", func(scale int) learn.Problem {
			_, p := chainProblem(tagged(1, 200*scale, 20, 20, 5000), 20, 5000)
			return p
		}},
		{"grid3", grid(3)}, // exact
		{"grid12", grid(12)},
	} {
		for _, loss := range allLosses {
			b.Run(shape.name+"/"+loss.String(), func(b *testing.B) {
				if loss == learn.SlackHinge && shape.name == "grid12" {
					b.Skip("slack rescaling needs exact inference")
				}
				small, large := shape.problem(1), shape.problem(10)
				o, once, tenfold := learn.Options{Loss: loss, L2: 1, Iterations: 5, Threads: 1}, 0.0, 0.0
				for b.Loop() {
					once, tenfold = once+timeFit(b, small, o), tenfold+timeFit(b, large, o)
				}
				b.ReportMetric(1e3*once/float64(b.N), "ms/iteration")
				b.ReportMetric(tenfold/once, "x-at-10x-data")
			})
		}
	}
}

// BenchmarkChainCRF shows the cost per token by the number of labels, and the gain
// from all cores.
func BenchmarkChainCRF(b *testing.B) {
	const sequences, length, attributes = 2000, 20, 100000
	for _, labels := range []int{3, 22, 50, 200} {
		b.Run(fmt.Sprint(labels, "labels"), func(b *testing.B) {
			_, p := chainProblem(tagged(1, sequences, length, labels, attributes), labels, attributes)
			one, all := 0.0, 0.0
			for b.Loop() {
				one += timeFit(b, p, learn.Options{L2: 1, Iterations: 10, Threads: 1})
				all += timeFit(b, p, learn.Options{L2: 1, Iterations: 10})
			}
			b.ReportMetric(1e9*one/float64(b.N*sequences*length), "ns/token/iteration")
			b.ReportMetric(one/all, "x-on-all-cores")
		})
	}
}
