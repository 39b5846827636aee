package minsum_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/minsum"
)

func BenchmarkCancel(b *testing.B) {
	const side = 1000
	random := rand.New(rand.NewPCG(1, 2))
	g := testgraph.Build(b, func(grid *factor.Builder) {
		for v := range factor.Var(side * side) {
			if grid.Table([]float64{random.Float64(), random.Float64(), random.Float64()}, grid.Var("", 3)); v%side > 0 {
				grid.Potts(0.4, v-1, v)
			}
			if v >= side {
				grid.Potts(0.4, v-side, v)
			}
		}
	})
	for name, call := range map[string]func(context.Context){
		"loopy":     func(ctx context.Context) { _, _ = minsum.Loopy{}.Minimize(ctx, g, factor.Query{}) },
		"loopy-sum": func(ctx context.Context) { _, _ = minsum.Loopy{}.Marginals(ctx, g, factor.Query{}) },
		"trws":      func(ctx context.Context) { _, _ = minsum.TRWS{}.Minimize(ctx, g, factor.Query{}) },
		"trws-sum":  func(ctx context.Context) { _, _ = minsum.TRWS{}.Marginals(ctx, g, factor.Query{}) },
	} {
		b.Run(name, func(b *testing.B) { testgraph.Cancel(b, call) })
	}
}
