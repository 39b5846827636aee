package search_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/search"
)

type method struct {
	name   string
	labels int
	call   func(context.Context, *factor.Graph) error
}

func minimizing(name string, labels int, minimize func(context.Context, *factor.Graph, factor.Query) (factor.Result, error)) method {
	return method{name, labels, func(ctx context.Context, g *factor.Graph) error {
		_, err := minimize(ctx, g, factor.Query{})
		return err
	}}
}

var methods = []method{
	minimizing("cut", 2, search.Cut),
	minimizing("expansion", 5, search.Cut),
	minimizing("branch", 2, search.Branch),
	minimizing("andor", 2, search.AndOr),
	{"simplify", 3, func(ctx context.Context, g *factor.Graph) error {
		_, err := search.Simplify(ctx, g, nil)
		return err
	}},
}

// BenchmarkScaling reports the time on a grid of ten times the area, over that on one.
func BenchmarkScaling(b *testing.B) {
	for _, m := range methods {
		b.Run(m.name, func(b *testing.B) {
			graphs := []*factor.Graph{pottsGrid(b, 79, m.labels), pottsGrid(b, 250, m.labels)}
			var took [2]time.Duration
			for i, g := range graphs {
				start := time.Now()
				require.NoError(b, m.call(b.Context(), g))
				took[i] = time.Since(start)
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "growth")
		})
	}
}

func BenchmarkCancel(b *testing.B) {
	for _, m := range methods {
		b.Run(m.name, func(b *testing.B) {
			g := pottsGrid(b, 1000, m.labels)
			testgraph.Cancel(b, func(ctx context.Context) { _ = m.call(ctx, g) })
		})
	}
}
