package factor_test

import (
	"fmt"
	"log"
	"math"

	"github.com/ebfg/ebfg/factor"
)

func ExampleBuilder() {
	var b factor.Builder
	x, y := b.Var("x", 3), b.Var("y", 3)
	mode := b.Enum("mode", "slow", "fast")
	b.Mark(factor.Latent, mode)

	b.Table([]float64{0, 1, math.Inf(1)}, x)
	b.TruncatedLinear(1, 1.5, x, y).Weight(2).Named("smooth")
	b.Func(func(v []int) float64 { return float64(v[0] * v[1]) }, y, mode)
	g, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(g.EnergyByFactor([]int{0, 2, 1}))
	fmt.Println(g.Components(g.Allow().Fix(y, 2)))
	// Output:
	// [0 3 2] <nil>
	// [{[0] chain} {[2] chain}] <nil>
}
