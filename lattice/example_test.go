package lattice_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
)

// Three lamps in a row prefer to agree, and the first prefers to be on.
func ExampleCompile() {
	ctx := context.Background()
	var b factor.Builder
	x, y, z := b.Var("x", 2), b.Var("y", 2), b.Var("z", 2)
	b.Table([]float64{1.5, 0}, x)
	b.Potts(1, x, y)
	b.Potts(2, y, z)
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	tree, err := lattice.Compile(ctx, g, g.Allow().Fix(z, 0))
	if err != nil {
		log.Fatal(err)
	}
	for solution, err := range tree.Ranked(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(solution.Assignment, solution.Energy)
	}
	// Output:
	// [1 0 0] 1
	// [0 0 0] 1.5
	// [1 1 0] 2
	// [0 1 0] 4.5
}

// Two states at three positions, where a change of state costs 1.
func ExampleChain() {
	ctx := context.Background()
	chain, err := lattice.NewChain(2, []float64{0, 1, 1, 0})
	if err != nil {
		log.Fatal(err)
	}
	unary := []float64{0, 2, 1, 0, 3, 0} // a row of two for each position
	path := make([]int, 3)
	energy, err := chain.Viterbi(ctx, path, unary)
	if err != nil {
		log.Fatal(err)
	}
	marginals := make([]float64, len(unary))
	logZ, err := chain.ForwardBackward(ctx, marginals, nil, unary, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %v %.3f %.2f\n", path, energy, logZ, marginals)
	// Output: [0 1 1] 1 -0.395 [0.78 0.22 0.24 0.76 0.04 0.96]
}
