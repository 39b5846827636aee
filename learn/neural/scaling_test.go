package neural_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/learn/neural"
)

const channels = 13

// recordings returns a network with k outputs, and noise for it to read.
func recordings(count, frames, k int) (*neural.Model, neural.Part, [][]float64) {
	model, random, signals := new(neural.Model), rand.New(rand.NewPCG(1, 2)), make([][]float64, count)
	network := model.Add(neural.Sequence{neural.TimeDelay{Inputs: channels, Outputs: 32, Window: 3}, neural.Tanh{}, neural.Linear{Inputs: 32, Outputs: k}})
	for i := range signals {
		for range frames * channels {
			signals[i] = append(signals[i], random.NormFloat64())
		}
	}
	return model, network, signals
}

func chainProblem(count, frames, k int) learn.Problem {
	model, network, signals := recordings(count, frames, k)
	transitions := model.Plain(make([]float64, k*k))
	return must(neural.Factors[[]float64]{Model: model, Build: func(_ context.Context, t *neural.Tape, b *neural.Builder, x []float64) error {
		pair := t.Weights(transitions)
		for i, unary := range t.Rows(t.Apply(network, t.Input(x)), k) {
			v := b.Var("", k)
			b.Factor(unary, v)
			if b.Label(v, i%k); i > 0 {
				b.Factor(pair, v-1, v)
			}
		}
		return nil
	}}.Problem(signals))
}

func ctcProblem(count, frames, k int) learn.Problem {
	model, network, signals := recordings(count, frames, k)
	transcripts := make([][]int, count)
	for i := range count * 10 {
		transcripts[i/10] = append(transcripts[i/10], 1+i%(k-1))
	}
	return must(neural.Lattices[[]float64]{Model: model, Spelling: must(neural.CTC(k, 0)), Build: func(_ context.Context, t *neural.Tape, x []float64) (*lattice.Graph, error) {
		g, err := lattice.Linear(k, make([]float64, frames*k))
		return t.Arcs(g, t.Apply(network, t.Input(x))), err
	}}.Problem(signals, transcripts))
}

// BenchmarkScaling trains for one pass with ten times more of one thing. A growth of
// 10 is linear, but a chain's job grows with the square of its labels.
func BenchmarkScaling(b *testing.B) {
	for _, shape := range []struct {
		name    string
		problem func(scale int) learn.Problem
	}{
		{"chain/examples", func(scale int) learn.Problem { return chainProblem(2000*scale, 2, 3) }},
		{"chain/frames", func(scale int) learn.Problem { return chainProblem(100, 100*scale, 11) }},
		{"chain/labels", func(scale int) learn.Problem { return chainProblem(100, 50, 21*scale) }},
		{"ctc/frames", func(scale int) learn.Problem { return ctcProblem(100, 100*scale, 29) }},
		{"ctc/labels", func(scale int) learn.Problem { return ctcProblem(100, 100, 29*scale) }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, scale := range []int{1, 10} {
					p, start := shape.problem(scale), time.Now()
					must(learn.Fit(b.Context(), p, learn.Options{Iterations: 1, Threads: 1}))
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "growth")
		})
	}
}

func BenchmarkCancel(b *testing.B) {
	for name, p := range map[string]learn.Problem{"chain": chainProblem(8, 10000, 30), "ctc": ctcProblem(8, 10000, 100)} {
		b.Run(name, func(b *testing.B) {
			testgraph.Cancel(b, func(ctx context.Context) { must(learn.Fit(ctx, p, learn.Options{Iterations: 1})) })
		})
	}
}
