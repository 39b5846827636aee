package infer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
)

func Example() {
	var b factor.Builder
	sky := b.Enum("sky", "clear", "cloudy")
	rain := b.Enum("rain", "no", "yes")
	grass := b.Enum("grass", "dry", "wet")
	b.Table([]float64{0, 0.5}, sky)
	b.Table([]float64{0, 4, 1, 0.7}, sky, rain)
	b.Potts(3, rain, grass)
	g, _ := b.Build()
	wet := factor.Query{Allowed: g.Allow().Fix(grass, 1)}
	best, _ := infer.Minimize(context.Background(), g, wet)
	fmt.Println(best.Status, g.ValueName(sky, best.Assignment[sky]), best.Energy)
	// Output: optimal cloudy 1.2
}

func ring() *factor.Graph {
	var b factor.Builder
	x, y, z := b.Var("x", 2), b.Var("y", 2), b.Var("z", 2)
	differ := b.Share([]float64{1, 0, 0, 1})
	b.Tied(differ, x, y).Constraint("x and y differ")
	b.Tied(differ, y, z).Constraint("y and z differ").Weight(2)
	b.Tied(differ, z, x).Constraint("z and x differ").Weight(3)
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	return g
}

func ExampleMinimize() {
	g := ring()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	result, err := infer.Minimize(ctx, g, factor.Query{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status, result.Energy, result.Violated)
	// Output: optimal 1 [x and y differ]
}

func ExampleMarginals() {
	g := ring()
	sums, err := infer.Marginals(context.Background(), g, factor.Query{Allowed: g.Allow().FixByName("x", "0")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %.3f %.3f\n", sums.Exact, sums.LogZ, sums.P[2])
	// Output: true -0.588 [0.094 0.906]
}

func ExampleRanked() {
	g := ring()
	for solution, err := range infer.Ranked(context.Background(), g, factor.Query{Allowed: g.Allow().Fix(0, 0)}) {
		if err != nil || solution.Energy > 3 {
			break
		}
		fmt.Println(solution.Assignment, solution.Energy)
	}
	// Output:
	// [0 0 1] 1
	// [0 1 1] 2
	// [0 1 0] 3
}
