package spen_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/elim"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/learn/neural"
	"github.com/ebfg/ebfg/learn/spen"
)

// bowl is a network of 32 hidden units, squared so that descent takes many steps.
func bowl(size int) spen.TermFunc {
	module := hidden(32)(size)
	shape, _ := module.Shape()
	weights, pass := make([]float64, shape.Weights), module.NewPass()
	module.Init(weights, rand.New(rand.NewPCG(1, 0)))
	dx, dy := make([]float64, size), make([]float64, 1)
	return func(p, gradient []float64) float64 {
		y := pass.Forward(weights, p)[0]
		dy[0] = 200 * y
		pass.Backward(nil, dx, dy)
		kernel.Add(gradient, gradient, dx)
		return 100 * y * y
	}
}

// BenchmarkSteps runs inference on chains of binary labels. x-calls is its time
// over that of as many bare oracle calls and network calls as it made.
func BenchmarkSteps(b *testing.B) {
	for _, labels := range []int{6, 50, 150} {
		for _, method := range methods {
			b.Run(fmt.Sprintf("%v/%d", method, labels), func(b *testing.B) {
				g, ctx := network(b, 1, labels, 2, chain), b.Context()
				regions := regionsOf(b, g)
				term, solver := bowl(regions.Len()), spen.Solver{Method: method, Gap: 1e-300}
				calls := 0
				counted := spen.TermFunc(func(p, gradient []float64) float64 { calls++; return term(p, gradient) })
				var result spen.Result
				var err error
				b.ReportAllocs()
				for b.Loop() {
					if result, err = solver.Minimize(ctx, regions, counted, factor.Query{}); err != nil {
						b.Fatal(err)
					}
				}
				steps, spent := result.Steps*b.N, b.Elapsed()

				r, err := model.Reduce(g, nil)
				require.NoError(b, err)
				tree, err := elim.Forest(r.Model)
				require.NoError(b, err)
				x, gradient := make([]int, labels), make([]float64, regions.Len())
				marginals, visit := make([]float64, len(r.Unary)), func(int32, []float64) {}
				start := time.Now()
				for range calls {
					term(result.Beliefs, gradient)
				}
				for range result.Solves * b.N {
					if method == spen.FrankWolfe {
						_, err = tree.Minimize(ctx, x)
					} else {
						_, err = tree.Sum(ctx, marginals, visit)
					}
				}
				b.ReportMetric(float64(spent)/float64(time.Since(start)), "x-calls")
				require.NoError(b, err)
				b.ReportMetric(float64(spent)/float64(steps), "ns/step")
				b.ReportMetric(float64(result.Steps), "steps")
			})
		}
	}
}

// BenchmarkTraining runs one pass of the structured hinge over 64 examples.
func BenchmarkTraining(b *testing.B) {
	for _, labels := range []int{6, 50, 150} {
		b.Run(fmt.Sprint(labels), func(b *testing.B) {
			const inputs = 100
			random, data := rand.New(rand.NewPCG(1, 0)), make([]spen.Example, 64)
			for i := range data {
				data[i].Input = normal(random, inputs)
				for range labels {
					data[i].Labels = append(data[i].Labels, random.IntN(2))
				}
			}
			m, err := spen.NewModel(b.Context(), spen.Spec{
				Graph: network(b, 1, labels, 2, chain), Inputs: inputs, Features: neural.Linear{Inputs: inputs, Outputs: 2 * labels},
				Network: hidden(32), Solver: spen.Solver{Steps: 20},
			})
			require.NoError(b, err)
			start := slices.Clone(m.Weights())
			for b.Loop() {
				copy(m.Weights(), start)
				_, err := m.Fit(b.Context(), data, learn.Options{Loss: learn.Hinge, Iterations: 1})
				require.NoError(b, err)
			}
		})
	}
}
