package lattice_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/ebfg/ebfg/lattice"
)

func ExampleGraph() {
	ctx := context.Background()
	words := []string{"no", "now", "here", "where", "nowhere"}
	var b lattice.Builder
	b.Arc(0, 2, 0, 1.0) // from, to, label, energy
	b.Arc(0, 3, 1, 1.5)
	b.Arc(3, 7, 2, 1.0)
	b.Arc(2, 7, 3, 2.0)
	b.Arc(0, 7, 4, 2.0)
	b.Final(7, 0)
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	logZ, err := g.LogZ(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for path, err := range g.Ranked(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.2f", math.Exp(-path.Energy-logZ))
		for _, label := range g.Output(path) {
			fmt.Print(" ", words[label])
		}
		fmt.Println()
	}
	// Output:
	// 0.51 nowhere
	// 0.31 now here
	// 0.19 no where
}

// The likelihood loss of a transcript under a bigram model, and its gradient on the
// frames' energies.
func ExampleGraph_Backward() {
	ctx := context.Background()
	must := func(g *lattice.Graph, err error) *lattice.Graph {
		if err != nil {
			log.Fatal(err)
		}
		return g
	}
	frames := must(lattice.Linear(2, []float64{0, 1, 2, 0}))
	grammar := must(lattice.Bigram(2, []float64{0, 1, 1, 0}))
	all := must(lattice.Compose(ctx, frames, grammar))
	target := must(all.Select(ctx, []int{0, 1}))

	loss, onFrames := 0.0, make([]float64, frames.NumArcs())
	add := func(g *lattice.Graph, sign float64) {
		onArcs := make([]float64, g.NumArcs())
		energy, err := g.FreeEnergy(ctx, 1, onArcs, sign)
		if err == nil {
			err = g.Backward(onArcs, lattice.Gradients{frames: onFrames})
		}
		if err != nil {
			log.Fatal(err)
		}
		loss += sign * energy
	}
	add(target, +1)
	add(all, -1)
	fmt.Printf("%.3f %.3f\n", loss, onFrames)
	// Output: 0.883 [0.434 -0.434 -0.173 0.173]
}

func ExampleWarp() {
	ctx := context.Background()
	x, y := []float64{0, 1, 2, 0}, []float64{0, 0, 1, 2.5, 0}
	warp := lattice.Warp{Channels: 1, Band: 2}
	path, energy, err := warp.Path(ctx, x, y)
	if err != nil {
		log.Fatal(err)
	}
	dx, dy := make([]float64, len(x)), make([]float64, len(y))
	if _, err := warp.Gradient(ctx, dx, dy, x, y, 1); err != nil {
		log.Fatal(err)
	}
	fmt.Println(path, energy, dx)
	// Output: [{0 0} {0 1} {1 2} {2 3} {3 4}] 0.25 [0 0 -1 0]
}
