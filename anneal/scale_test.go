package anneal_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/anneal"
	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
)

// frustrated gives each of n variables two repelling neighbours, and counts them all in one rule.
func frustrated(t testing.TB, n, size int) *factor.Graph {
	random, scope := rand.New(rand.NewPCG(1, 2)), make([]factor.Var, n)
	return testgraph.Build(t, func(b *factor.Builder) {
		for i := range scope {
			scope[i] = b.Var("", size)
			b.Potts(-1, scope[i], scope[random.IntN(i+1)])
			b.Potts(-random.Float64(), scope[i], scope[random.IntN(i+1)])
		}
		b.Custom(factor.Cardinality(1, 0, n/4).Soft(0.1), scope...)
	})
}

func TestEndlessRestartsCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	result, err := anneal.Annealer{Sweeps: 2, Restarts: math.MaxInt}.Minimize(ctx, frustrated(t, 10, 3), factor.Query{})
	require.NoError(t, err)
	require.Equal(t, factor.Feasible, result.Status)
}

func calls[R any](method func(context.Context, *factor.Graph, factor.Query) (R, error)) func(context.Context, *factor.Graph) error {
	return func(ctx context.Context, g *factor.Graph) error {
		_, err := method(ctx, g, factor.Query{})
		return err
	}
}

// BenchmarkScaling reports the time of a fixed number of sweeps on ten times the
// variables, over that on one.
func BenchmarkScaling(b *testing.B) {
	for shape, graphs := range map[string][]*factor.Graph{
		"3-values":   {frustrated(b, 5000, 3), frustrated(b, 50_000, 3)},
		"200-values": {frustrated(b, 500, 200), frustrated(b, 5000, 200)},
	} {
		for name, call := range map[string]func(context.Context, *factor.Graph) error{
			"anneal": calls(anneal.Annealer{Sweeps: 10}.Minimize),
			"gibbs":  calls(anneal.Gibbs{BurnIn: 5, Sweeps: 5}.Marginals),
		} {
			b.Run(shape+"/"+name, func(b *testing.B) {
				var took [2]time.Duration
				for i, g := range graphs {
					start := time.Now()
					require.NoError(b, call(b.Context(), g))
					took[i] = time.Since(start)
				}
				b.ReportMetric(float64(took[1])/float64(took[0]), "growth")
			})
		}
	}
}

func BenchmarkCancel(b *testing.B) {
	g := frustrated(b, 500_000, 3)
	for name, call := range map[string]func(context.Context, *factor.Graph) error{
		"anneal":    calls(anneal.Annealer{}.Minimize),
		"tempering": calls(anneal.Temper),
		"lns":       calls(anneal.Neighbourhoods),
		"gibbs":     calls(anneal.Gibbs{}.Marginals),
	} {
		b.Run(name, func(b *testing.B) { testgraph.Cancel(b, func(ctx context.Context) { _ = call(ctx, g) }) })
	}
}
