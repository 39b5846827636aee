package neural_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/learn/neural"
)

type labelled struct {
	x      []float64
	labels []int
}

func TestOneVariableIsSoftmaxCrossEntropy(t *testing.T) {
	const inputs, classes = 3, 4
	model := new(neural.Model)
	layer := model.Add(neural.Linear{Inputs: inputs, Outputs: classes})
	f := neural.Factors[labelled]{Model: model, Build: func(_ context.Context, t *neural.Tape, b *neural.Builder, e labelled) error {
		class := b.Var("class", classes)
		b.Factor(t.Apply(layer, t.Input(e.x)), class)
		b.Label(class, e.labels[0])
		return nil
	}}
	random, w := rand.New(rand.NewPCG(1, 1)), layer.Weights()
	copy(w, normal(random, len(w)))
	var data []labelled
	want, wantGradient := 0.0, make([]float64, len(w))
	for i := range 10 {
		x, label := append(normal(random, inputs), 1), i%classes
		data = append(data, labelled{x[:inputs], []int{label}})
		logits := make([]float64, classes)
		for j := range w {
			logits[j%classes] -= x[j/classes] * w[j]
		}
		logZ := floats.LogSumExp(logits)
		want += logZ - logits[label]
		for j := range w {
			if wantGradient[j] -= x[j/classes] * math.Exp(logits[j%classes]-logZ); j%classes == label {
				wantGradient[j] += x[j/classes]
			}
		}
	}
	gradient := make([]float64, len(w))
	require.InDelta(t, want, must(learn.Objective(t.Context(), must(f.Problem(data)), learn.Options{Loss: learn.CRF}, gradient)), 1e-12)
	require.InDeltaSlice(t, wantGradient, gradient, 1e-12)
}

// chain has unary tables from a network, tied plain transitions and, if closed, a
// weighted factor on its two ends from a second use of the network.
func chain(seed uint64, closed bool) neural.Factors[labelled] {
	const k = 2
	model := &neural.Model{Seed: seed}
	network := model.Add(neural.Sequence{neural.TimeDelay{Inputs: k, Outputs: k, Window: 3}, neural.Tanh{}})
	transitions := model.Plain(normal(rand.New(rand.NewPCG(seed, 2)), k*k))
	return neural.Factors[labelled]{Model: model, Build: func(_ context.Context, t *neural.Tape, b *neural.Builder, e labelled) error {
		pair := t.Weights(transitions)
		for i, unary := range t.Rows(t.Apply(network, t.Input(e.x)), k) {
			v := b.Var("", k)
			if b.Factor(unary, v); i > 0 {
				b.Factor(pair, v-1, v)
			}
			b.Label(v, e.labels[i])
		}
		if closed {
			b.Factor(t.Apply(network, pair), factor.Var(len(e.labels)-1), 0).Weight(-1.5)
			b.Factor(t.Input([]float64{0.3, 0}), 1)
		}
		return nil
	}}
}

func TestFactorLossesMatchTheirDefinitions(t *testing.T) {
	for seed := range uint64(8) {
		f, random := chain(seed, seed%2 == 1), rand.New(rand.NewPCG(seed, 3))
		e := labelled{normal(random, 8), []int{random.IntN(2), 1, random.IntN(2), 0}}
		if seed >= 4 {
			e.labels[1] = learn.Unknown
		}
		g, observed, err := f.Graph(t.Context(), e)
		require.NoError(t, err)
		truth := testgraph.Solve(t, g, observed)
		require.Equal(t, truth.Solutions[0].Assignment, must(f.Predict(t.Context(), e)))
		var outputs []output
		for _, s := range truth.Solutions {
			o := output{energy: s.Energy}
			for v, label := range e.labels {
				if label != learn.Unknown && label != s.Assignment[v] {
					o.cost++
				}
			}
			outputs = append(outputs, o)
		}
		for _, loss := range losses {
			got := checked(t, must(f.Problem([]labelled{e, e})), learn.Options{Loss: loss, ExampleWeights: []float64{0.5, 2}})
			require.InDelta(t, 2.5*lossOf(loss, outputs), got, 1e-9, "seed %d, %v", seed, loss)
		}
	}
}

func TestEveryLossTrainsNetworkAndTransitions(t *testing.T) {
	// Only the first frame tells the labels, which then alternate.
	var data []labelled
	for first := range 2 {
		e := labelled{make([]float64, 10), []int{first, 1 - first, first, 1 - first, first}}
		e.x[first] = 1
		data = append(data, e)
	}
	for _, loss := range losses {
		f := chain(1, false)
		must(f.Fit(t.Context(), data, learn.Options{Loss: loss, Rate: 0.1, Iterations: 150}))
		for _, e := range data {
			require.Equal(t, e.labels, must(f.Predict(t.Context(), labelled{e.x, slices.Repeat([]int{learn.Unknown}, 5)})), "%v", loss)
		}
	}
}

func TestGradientsThroughTheWarp(t *testing.T) {
	for _, warp := range []lattice.Warp{{Channels: 2}, {Channels: 2, Temperature: 0.7, Band: 1}} {
		model, random := new(neural.Model), rand.New(rand.NewPCG(7, 7))
		network := model.Add(neural.TimeDelay{Inputs: 1, Outputs: 2, Window: 3})
		templates := model.Plain(normal(random, 3*4*2))
		f := neural.Factors[labelled]{Model: model, Build: func(ctx context.Context, t *neural.Tape, b *neural.Builder, e labelled) error {
			class := b.Var("class", 3)
			b.Factor(t.Warp(warp, t.Apply(network, t.Input(e.x)), t.Rows(t.Weights(templates), 4*2)...), class)
			b.Label(class, e.labels[0])
			return nil
		}}
		p := must(f.Problem([]labelled{{normal(random, 6), []int{0}}, {normal(random, 3), []int{2}}}))
		for _, loss := range []learn.Loss{learn.CRF, learn.Hinge} {
			require.Positive(t, checked(t, p, learn.Options{Loss: loss}))
		}
		_, err := f.Predict(t.Context(), labelled{nil, []int{0}})
		require.ErrorContains(t, err, "warp onto template 0")
	}
}

func TestFactorFaults(t *testing.T) {
	model := new(neural.Model)
	table := model.Plain([]float64{1, 2})
	for want, declare := range map[string]func(*neural.Tape, *neural.Builder){
		"has 2 entries and its scope needs 3": func(t *neural.Tape, b *neural.Builder) { b.Factor(t.Weights(table), b.Var("", 3)) },
		"has 0 entries":                       func(_ *neural.Tape, b *neural.Builder) { b.Factor(neural.Value{}, b.Var("", 3)) },
		"target is forbidden": func(_ *neural.Tape, b *neural.Builder) {
			b.Table([]float64{0, math.Inf(1)}, b.Var("", 2))
			b.Label(0, 1)
		},
	} {
		f := neural.Factors[int]{Model: model, Build: func(_ context.Context, t *neural.Tape, b *neural.Builder, _ int) error {
			declare(t, b)
			return nil
		}}
		_, err := f.Fit(t.Context(), []int{0}, learn.Options{})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "example 0")
	}
}

// One thread meets the same graph twice running, then others.
func TestAVisitDoesNotDependOnTheOneBefore(t *testing.T) {
	for _, maxEntries := range []int{0, 1} {
		model, network, signals := recordings(6, 4, 3)
		pair := model.Plain([]float64{0, 1, 2, 0.5, 0, -1, 1, 1, 0})
		signals[2], signals[5] = signals[2][channels:], signals[5][channels:]
		ring := neural.Factors[[]float64]{Model: model, MaxEntries: maxEntries}
		ring.Build = func(_ context.Context, t *neural.Tape, b *neural.Builder, x []float64) error {
			unaries := t.Rows(t.Apply(network, t.Input(x)), 3)
			for i, unary := range unaries {
				b.Factor(unary, b.Var("", 3))
				b.Label(factor.Var(i), i%3)
			}
			for v := range factor.Var(len(unaries)) {
				b.Factor(t.Weights(pair), v, (v+1)%factor.Var(len(unaries)))
			}
			return nil
		}
		for _, loss := range losses[:3] {
			o, want := learn.Options{Loss: loss, Threads: 1}, 0.0
			for i := range signals {
				want += must(learn.Objective(t.Context(), must(ring.Problem(signals[i:i+1])), o, nil))
			}
			require.Equal(t, want, must(learn.Objective(t.Context(), must(ring.Problem(signals)), o, nil)))
		}
	}
}
