package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ebfg/ebfg/factor"
)

// Engine minimises a model, recording what it finds in best, which may hold a
// start already. Stopping because ctx is done is no error, though it may return
// ctx's.
type Engine func(ctx context.Context, m *Model, best *Best) error

// Minimize answers a query with an engine. Callbacks are tabulated first.
func Minimize(ctx context.Context, g *factor.Graph, q factor.Query, method string, engine Engine) (factor.Result, error) {
	return MinimizeLazily(ctx, g, q, method, func(r *Reduction, best *Best) error {
		if err := r.Tabulate(ctx); err != nil {
			return err
		}
		return engine(ctx, r.Model, best)
	})
}

// MinimizeLazily is [Minimize] with the callbacks left as they are.
func MinimizeLazily(ctx context.Context, g *factor.Graph, q factor.Query, method string, engine func(*Reduction, *Best) error) (factor.Result, error) {
	r, err := Reduce(ctx, g, q.Allowed)
	if err != nil && errors.Is(err, ctx.Err()) {
		return unsearched(g, q, method)
	} else if err != nil {
		return Unanswered(method), err
	}
	r.calls.ctx = ctx
	return r.Minimize(ctx, q, method, func(_ context.Context, _ *Model, best *Best) error { return engine(r, best) })
}

// unsearched is the result of a query that was stopped before it had a model: its start,
// where that is feasible.
func unsearched(g *factor.Graph, q factor.Query, method string) (factor.Result, error) {
	result := Unanswered(method)
	if q.Start == nil {
		return result, nil
	}
	energy, err := g.Energy(q.Start)
	if err != nil {
		return result, fmt.Errorf("start: %w", err)
	}
	for v, value := range q.Start {
		if energy == inf || !q.Allowed.Has(factor.Var(v), value) {
			return result, nil
		}
	}
	result.Status, result.Assignment, result.Energy = factor.Feasible, slices.Clone(q.Start), energy
	result.Violated, err = g.Violated(q.Start)
	return result, err
}

// Unanswered is the result that goes with an error.
func Unanswered(method string) factor.Result {
	return factor.Result{Method: method, Energy: inf, Bound: -inf}
}

// Minimize runs an engine on the model as it stands, and reports in the graph's
// terms.
func (r *Reduction) Minimize(ctx context.Context, q factor.Query, method string, engine Engine) (factor.Result, error) {
	best := NewBest(r.Model, nil)
	if q.Progress != nil {
		var mu sync.Mutex
		best.notify = func() {
			mu.Lock()
			defer mu.Unlock()
			if r.Err() == nil {
				q.Progress(r.result(best, method))
			}
		}
	}
	if q.Start != nil {
		if err := r.Graph.CheckAssignment(q.Start); err != nil {
			return Unanswered(method), fmt.Errorf("start: %w", err)
		}
		best.Suggest(r.Restrict(q.Start))
	}
	var err error
	switch {
	case r.Constant == inf:
		best.Refute(-1)
	case r.NumVars() == 0:
		best.Raise(best.Offer(nil))
	default:
		if err = engine(ctx, r.Model, best); ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = nil
		}
	}
	if err = errors.Join(r.Err(), err); err != nil {
		return Unanswered(method), err
	}
	result := r.result(best, method)
	if result.Assignment != nil {
		result.Violated, err = r.Graph.Violated(result.Assignment)
	}
	return result, err
}

func (r *Reduction) result(best *Best, method string) factor.Result {
	x, energy, bound := best.State()
	result := factor.Result{Method: method, Energy: energy, Bound: bound}
	switch {
	case x != nil:
		if result.Assignment, result.Status = x, factor.Feasible; len(x) < len(r.index) {
			result.Assignment = r.Expand(x)
		}
		if energy-bound <= factor.Tolerance(energy) {
			result.Status = factor.Optimal
		}
	case bound == inf:
		result.Status, result.Reason = factor.Infeasible, r.Reason(best.Dead())
	}
	return result
}
