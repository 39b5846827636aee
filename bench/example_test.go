package bench_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/ebfg/ebfg/bench"
	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
)

// A solver of your own is an [infer.Method]. This one claims too much.
func ExampleCompare() {
	zeros := infer.Method{Name: "zeros"}
	zeros.Minimize = func(_ context.Context, g *factor.Graph, _ factor.Query) (factor.Result, error) {
		x := make([]int, g.NumVars())
		energy, err := g.Energy(x)
		return factor.Result{Status: factor.Optimal, Assignment: x, Energy: energy, Bound: math.Inf(-1)}, err
	}
	model, err := bench.Generate("tree", 100, 1)
	if err != nil {
		log.Fatal(err)
	}
	options := bench.Options{Methods: []infer.Method{infer.Methods()[0], zeros}, Limit: 5 * time.Second}
	report, err := bench.Compare(context.Background(), []bench.Model{model}, options)
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range report.Runs {
		fmt.Println(run.Method, run.Status, run.Proved())
	}
	// Output:
	// auto optimal true
	// zeros optimal false
}
