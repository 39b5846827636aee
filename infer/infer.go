package infer

import (
	"context"
	"iter"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/minsum"
)

// Minimize looks for the assignment of least energy.
func Minimize(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Result, error) {
	return minsum.Exact{}.Minimize(ctx, g, q)
}

// Marginals returns log Z and the probability of every value.
func Marginals(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Marginals, error) {
	return minsum.Exact{}.Marginals(ctx, g, q)
}

// LogZ returns log Z alone.
func LogZ(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Marginals, error) {
	return minsum.Exact{}.LogZ(ctx, g, q)
}

// Ranked yields the assignments of finite energy from best to worst, exactly. A
// graph too wide for a junction tree gets [factor.ErrNotApplicable].
func Ranked(ctx context.Context, g *factor.Graph, q factor.Query) iter.Seq2[factor.Solution, error] {
	return func(yield func(factor.Solution, error) bool) {
		tree, err := lattice.CompileJunction(ctx, g, q.Allowed, 0)
		if err != nil {
			yield(factor.Solution{Energy: inf}, err)
			return
		}
		tree.Ranked(ctx)(yield)
	}
}
