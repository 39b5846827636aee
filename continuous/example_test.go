package continuous_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ebfg/ebfg/continuous"
	"github.com/ebfg/ebfg/factor"
)

// Which shape, at what size, explains three readings best?
func Example() {
	readings, shapes := []float64{0.1, 2.4, 5.05}, [][]float64{{1, 1, 1}, {0, 1, 2}}
	var b continuous.Builder
	shape := b.Enum("shape", "flat", "ramp")
	size := b.Latent("size", 0)
	b.Add(continuous.Factor{
		Vars: []factor.Var{shape}, Reals: []continuous.Real{size}, Convex: true,
		Energy: func(values []int, reals []float64) (energy float64) {
			for i, reading := range readings {
				miss := reals[0]*shapes[values[0]][i] - reading
				energy += miss * miss
			}
			return energy
		},
	})
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	result, err := g.Minimize(context.Background(), factor.Query{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v: %s of size %.2f\n", result.Status, g.Discrete().ValueName(shape, result.Assignment[shape]), result.Reals[size])
	// Output: optimal: ramp of size 2.50
}
