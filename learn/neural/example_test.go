package neural_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/learn/neural"
)

// A chain whose unary energies come from a network, and whose transitions are plain
// weights. The label says whether the signal is rising.
func ExampleFactors() {
	type sequence struct {
		signal []float64
		labels []int
	}
	ctx, data := context.Background(), []sequence{
		{[]float64{0, 1, 2, 3, 1, 0}, []int{1, 1, 1, 0, 0, 0}},
		{[]float64{3, 2, 0, 1, 2, 3}, []int{0, 0, 0, 1, 1, 1}},
	}

	model := new(neural.Model)
	network := model.Add(neural.Sequence{
		neural.TimeDelay{Inputs: 1, Outputs: 8, Window: 3},
		neural.Tanh{},
		neural.Linear{Inputs: 8, Outputs: 2},
	})
	transitions := model.Plain(make([]float64, 2*2))
	build := func(_ context.Context, t *neural.Tape, b *neural.Builder, s sequence) error {
		pair := t.Weights(transitions)
		for i, unary := range t.Rows(t.Apply(network, t.Input(s.signal)), 2) {
			v := b.Var("", 2)
			b.Factor(unary, v)
			if i > 0 {
				b.Factor(pair, v-1, v)
			}
			if s.labels != nil {
				b.Label(v, s.labels[i])
			}
		}
		return nil
	}
	chain := neural.Factors[sequence]{Model: model, Build: build}
	_, err := chain.Fit(ctx, data, learn.Options{Loss: learn.CRF, Iterations: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(chain.Predict(ctx, sequence{signal: []float64{1, 2, 3, 1, 0}}))
	// Output: [1 1 0 0 0] <nil>
}

// Label 1 is a high signal and label 2 a low one. No frame has a label of its own.
func ExampleCTC() {
	ctx := context.Background()
	signals := [][]float64{{1, 1, 0, -1}, {-1, -1, 0, -1, 1}, {0, 1, 0, 0, 1, 1}}
	transcripts := [][]int{{1, 2}, {2, 2, 1}, {1, 1}}

	const labels, blank = 3, 0
	model := new(neural.Model)
	network := model.Add(neural.Linear{Inputs: 1, Outputs: labels})
	build := func(_ context.Context, t *neural.Tape, signal []float64) (*lattice.Graph, error) {
		frames, err := lattice.Linear(labels, make([]float64, len(signal)*labels))
		return t.Arcs(frames, t.Apply(network, t.Input(signal))), err
	}
	spelling, err := neural.CTC(labels, blank)
	if err != nil {
		log.Fatal(err)
	}
	reader := neural.Lattices[[]float64]{Model: model, Build: build, Spelling: spelling}
	_, err = reader.Fit(ctx, signals, transcripts, learn.Options{Loss: learn.CRF, Rate: 0.1, Iterations: 100})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reader.Predict(ctx, []float64{-1, 1, 1, 1, 0, 1, -1, -1}))
	// Output: [2 1 1 2] <nil>
}

// A module can be used by itself, with gradients on its weights and its inputs.
func ExamplePass() {
	pass := neural.Linear{Inputs: 2, Outputs: 1}.NewPass()
	weights, x := []float64{3, 4, 0.5}, []float64{1, 2}
	dWeights, dx := make([]float64, 3), make([]float64, 2)
	y := pass.Forward(weights, x)
	pass.Backward(dWeights, dx, []float64{1})
	fmt.Println(y, dWeights, dx)
	// Output: [11.5] [1 2 1] [3 4]
}
