package spen_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/learn"
	"github.com/ebfg/ebfg/learn/neural"
	"github.com/ebfg/ebfg/learn/spen"
)

// Every lamp would rather be on, and like its neighbour. A global term wants two on.
func ExampleSolver_Minimize() {
	ctx := context.Background()
	var b factor.Builder
	for i, gain := range []float64{0.2, 2, 1.8, 0.1, 0.4} {
		lamp := b.Var("", 2)
		if b.Table([]float64{0, -gain}, lamp); i > 0 {
			b.Potts(0.1, lamp-1, lamp)
		}
	}
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	regions, err := spen.Compile(ctx, g, nil)
	if err != nil {
		log.Fatal(err)
	}
	twoOn := spen.TermFunc(func(p, gradient []float64) float64 {
		excess := -2.0
		for lamp := range factor.Var(5) {
			off, _ := regions.VarSpan(lamp)
			excess += p[off+1]
		}
		for lamp := range factor.Var(5) {
			off, _ := regions.VarSpan(lamp)
			gradient[off+1] += 2 * excess
		}
		return excess * excess
	})
	result, err := spen.Solver{Method: spen.MirrorDescent}.Minimize(ctx, regions, twoOn, factor.Query{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %.1f %v\n", result.Assignment, result.Energy, result.Gap < 1e-3)
	// Output: [0 1 1 0 0] -3.6 true
}

func ExampleModel() {
	ctx := context.Background()
	var b factor.Builder
	x, y := b.Var("x", 2), b.Var("y", 2)
	b.Table(make([]float64, 4), x, y)
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	data := []spen.Example{
		{Input: []float64{1, 0}, Labels: []int{1, 0}},
		{Input: []float64{0, 1}, Labels: []int{0, 1}},
	}

	model, err := spen.NewModel(ctx, spen.Spec{
		Graph:    g,
		Inputs:   2,
		Features: neural.Linear{Inputs: 2, Outputs: 4},
		Network: func(inputs int) neural.Module {
			return neural.Sequence{neural.Linear{Inputs: inputs, Outputs: 8}, neural.Tanh{}, neural.Linear{Inputs: 8, Outputs: 1}}
		},
		Solver: spen.Solver{Steps: 20},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := model.Fit(ctx, data, learn.Options{Loss: learn.Hinge, Rate: 0.1}); err != nil {
		log.Fatal(err)
	}
	predictor, err := model.NewPredictor(ctx)
	if err != nil {
		log.Fatal(err)
	}
	result, err := predictor.Predict(ctx, []float64{0.1, 0.9}, factor.Query{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Assignment)
	// Output: [0 1]
}
