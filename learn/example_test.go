package learn_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/learn"
)

// "fish" is a noun after "the" and a verb after "we".
func ExampleChain() {
	const the, we, fish = 0, 1, 2
	const article, pronoun, noun, verb = 0, 1, 2, 3
	ctx := context.Background()

	data := make([]learn.Sequence, 2)
	data[0].Attributes.Add(the)
	data[0].Attributes.Add(fish)
	data[0].Labels = []int32{article, noun}
	data[1].Attributes.Add(we)
	data[1].Attributes.Add(fish)
	data[1].Labels = []int32{pronoun, verb}

	model, err := learn.NewChain(ctx, learn.ChainSpec{Labels: 4, Attributes: 3}, data)
	if err != nil {
		log.Fatal(err)
	}
	report, err := model.Fit(ctx, data, learn.Options{Loss: learn.CRF, L2: 0.1})
	if err != nil {
		log.Fatal(err)
	}
	labels, err := model.Predict(ctx, data)
	fmt.Println(report.Stop, labels, err)
	// Output: converged [[0 2] [1 3]] <nil>
}

// A label is pinned by forbidding the others, and its neighbour follows.
func ExampleScorer() {
	ctx := context.Background()
	model, err := learn.NewChain(ctx, learn.ChainSpec{Labels: 2, Dense: 1, AllPairs: true}, nil)
	if err != nil {
		log.Fatal(err)
	}
	copy(model.DenseWeights(), []float64{0, 1})
	copy(model.Transitions(), []float64{0, 5, 5, 0})

	scorer, x := model.Scorer(), &learn.Sequence{Dense: []float64{1, 1}}
	var scratch learn.Scratch
	unary, err := scorer.Unary(x, &scratch)
	if err != nil {
		log.Fatal(err)
	}
	unary[0] = math.Inf(1) // the first position may not take label 0
	path := make([]int, 2)
	energy, err := scorer.Viterbi(ctx, path, x, unary, &scratch)
	fmt.Println(path, energy, err)
	// Output: [1 1] 2 <nil>
}

// Three sensors stand in a ring. The third is too weak to read alone.
func ExampleLinear() {
	ctx := context.Background()

	var model learn.Linear
	reading := model.Block("reading", 1, 2)
	neighbours := model.Block("neighbours", 1, 2, 2)
	ring := func(signals []float64, labels ...int) *learn.Example {
		b := model.NewExample()
		x, y, z := b.Var("x", 2), b.Var("y", 2), b.Var("z", 2)
		b.Dense(reading, signals[0:1], x)
		b.Dense(reading, signals[1:2], y)
		b.Dense(reading, signals[2:3], z)
		b.Bias(neighbours, x, y)
		b.Bias(neighbours, y, z)
		b.Bias(neighbours, z, x)
		for v, label := range labels {
			b.Label(factor.Var(v), label)
		}
		example, err := b.Build()
		if err != nil {
			log.Fatal(err)
		}
		return example
	}
	train := []*learn.Example{ring([]float64{1, 1, -0.2}, 1, 1, 1), ring([]float64{-1, -1, 0.2}, 0, 0, 0)}
	if _, err := model.Fit(ctx, train, learn.Options{Loss: learn.Hinge, L2: 0.1}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Predict(ctx, []*learn.Example{ring([]float64{2, 0.5, -0.1})}))
	// Output: [[1 1 1]] <nil>
}

// choice picks one of several offers, each a list of features.
type choice struct{}

func (choice) Features(offers [][]float64, y int, add func(int, float64)) {
	for j, value := range offers[y] {
		add(j, value)
	}
}

func (choice) Cost(truth, y int) float64 { return math.Min(math.Abs(float64(truth-y)), 1) }

func (c choice) Argmin(weights []float64, offers [][]float64, truth int, margin float64) int {
	energies := make([]float64, len(offers))
	for y, offer := range offers {
		energies[y] = floats.Dot(weights, offer) - margin*c.Cost(truth, y)
	}
	return floats.MinIdx(energies)
}

// The buyer minds the price, which comes first, more than the delay.
func ExampleStructured() {
	ctx := context.Background()
	offers, bought := [][][]float64{{{5, 1}, {3, 2}}, {{4, 1}, {4, 3}}}, []int{1, 0}

	model := learn.Structured[[][]float64, int]{Task: choice{}, Weights: make([]float64, 2)}
	if _, err := model.Fit(ctx, offers, bought, learn.Options{Loss: learn.Hinge, L2: 0.1}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Predict([][]float64{{9, 1}, {6, 2}, {6, 5}}))
	// Output: 1
}
