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
