package infer

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/cut"
	"github.com/ebfg/ebfg/internal/elim"
	"github.com/ebfg/ebfg/internal/local"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/pace"
	"github.com/ebfg/ebfg/internal/simplify"
	"github.com/ebfg/ebfg/internal/table"
)

// Minimize looks for the assignment of least energy, and a proof. The result's Method
// names what found the assignment and, where that differs, what gave the bound.
func Minimize(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Result, error) {
	used := []string{"auto"}
	result, err := model.Minimize(ctx, g, q, "auto", func(ctx context.Context, m *model.Model, best *model.Best) (err error) {
		used, err = minimize(ctx, m, best, q)
		return err
	})
	if used = slices.Compact(slices.DeleteFunc(used, func(name string) bool { return name == "" })); len(used) > 0 {
		result.Method = strings.Join(used, "+")
	}
	return result, err
}

// smallJunction is the work below which a junction tree beats any cleverness.
const smallJunction = 1 << 15

func minimize(ctx context.Context, m *model.Model, best *model.Best, q factor.Query) (used []string, err error) {
	if tree, err := elim.Forest(ctx, m); err == nil {
		return []string{"viterbi"}, tree.Solve(ctx, best)
	}
	if m.Work() < smallJunction/8 && eliminate(ctx, m, smallJunction, best, slices.Clone) {
		return []string{"minsum"}, nil
	}
	if best.Energy() == inf { // something to show, however soon the deadline
		x := make([]int, m.NumVars())
		for v := range x {
			x[v] = table.ArgMin(m.Row(m.Unary, int32(v)))
		}
		if m.CheckListed() == nil {
			m.Improve(ctx, x)
		}
		best.Give(x)
	}
	if ctx.Err() != nil {
		return []string{"descent"}, nil
	}
	if err := cut.Exact(ctx, m, best); best.Closed() || err != nil && !errors.Is(err, factor.ErrNotApplicable) {
		return []string{"cut"}, err
	}
	metric := m.Entries() == 0 && cut.CheckMetric(ctx, m) == nil
	m = m.SmallTables(ctx)
	simple := simplify.Minimum(pace.Limit(ctx, inf), m, simplify.DominanceIsCheap(m))
	if simple.Constant == inf {
		best.Refute(-1)
		return []string{"simplify"}, nil
	}
	if simple.NumVars() == 0 {
		best.Raise(best.Offer(simple.Expand(nil)))
		return []string{"simplify"}, nil
	}
	most := max(elim.MaxEntries, 4096*float64(simple.NumVars())) // a long graph is as narrow as a short one
	if eliminate(ctx, simple.Model, min(32*(simple.Work()+float64(simple.Entries())), most), best, simple.Expand) {
		return []string{"minsum"}, nil
	}
	if ctx.Err() != nil {
		return []string{"descent"}, nil
	}
	p := newPortfolio(ctx, simple, best, q)
	defer p.stop()
	if metric {
		p.first = func() error { return cut.Expansion(ctx, m, best) }
	}
	return p.run()
}

// eliminate solves m by a junction tree, if one within budget is easy to find.
func eliminate(ctx context.Context, m *model.Model, budget float64, best *model.Best, expand func([]int) []int) (solved bool) {
	if m.CheckListed() != nil || ctx.Err() != nil {
		return false
	}
	plan, ok := elim.Within(ctx, m, budget)
	if !ok || plan.Entries > elim.MaxEntries {
		return false
	}
	if x := make([]int, m.NumVars()); elim.Minimum(ctx, m, plan.Order, x) {
		best.Raise(best.Give(expand(x)))
	} else if ctx.Err() == nil {
		best.Refute(-1)
	}
	return best.Closed()
}

// simplified shows what simplifying alone achieves: a proof, where nothing is left.
func simplified(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Result, error) {
	return model.Minimize(ctx, g, q, "simplify", func(ctx context.Context, m *model.Model, best *model.Best) error {
		meter := pace.Limit(ctx, inf)
		simple := simplify.Minimum(meter, m.SmallTables(ctx), true)
		if simple.Constant == inf {
			best.Refute(-1)
			return nil
		}
		l := local.NewLandscape(ctx, simple.Model)
		if l == nil {
			return nil
		}
		w := l.NewWalker()
		w.Place(w.X)
		w.Descend(meter)
		if best.Offer(simple.Expand(w.X)); simple.NumVars() == 0 {
			best.Prove()
		}
		return nil
	})
}
