// Package sums computes log Z and marginals: exactly where that is affordable, and
// otherwise by bounds, sampling and loopy beliefs.
package sums

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/elim"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/pace"
	"github.com/ebfg/ebfg/internal/passing"
	"github.com/ebfg/ebfg/internal/simplify"
	"github.com/ebfg/ebfg/internal/topo"
)

var inf = math.Inf(1)

// Job is one request for sums.
type Job struct {
	Marginals bool // whether they are wanted, besides log Z
	Seed      uint64
	Threads   int
}

// effort returns the work that is left before ctx's deadline, or a bounded amount.
func effort(ctx context.Context, bounded float64) float64 {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline).Seconds() * pace.Second
	}
	return bounded
}

// Auto sums each component by the best method that it can afford.
func (j Job) Auto(ctx context.Context, m *model.Model) (model.Sums, error) {
	if tree, err := elim.Forest(ctx, m); err == nil {
		return j.exact(ctx, m, tree)
	}
	simple := simplify.Support(pace.Limit(ctx, inf), m)
	if simple.Constant == inf {
		return model.Sums{}, factor.ErrInfeasible
	}
	m = simple.Model
	parts, _, err := topo.Components(ctx, &m.Scopes, &m.Around)
	if err != nil {
		return model.Sums{}, err
	}
	models := m.Split(ctx, &parts)
	if models == nil {
		return model.Sums{}, ctx.Err()
	}
	total := model.Sums{Method: "sumproduct", Exact: true, HasLogZ: true, LogZ: -m.Constant, Bound: -m.Constant}
	p, left, watch := kernel.Make[float64](len(m.Unary)), m.Work(), pace.NewWatch(ctx)
	for i, part := range models {
		var s model.Sums
		if watch.Done(int(min(part.Work(), factor.MaxEntries))) {
			s = guess(part)
		} else {
			s, err = j.component(ctx, part, part.Work()/left)
		}
		if left -= part.Work(); err != nil || s.LogZ == -inf {
			return s, err
		}
		total.HasLogZ = total.HasLogZ && s.HasLogZ
		if total.LogZ, total.Bound = total.LogZ+s.LogZ, total.Bound+s.Bound; !s.Exact {
			total.Method, total.Exact = s.Method, false
		}
		for at, v := range parts.At(int32(i)) {
			if j.Marginals {
				copy(m.Row(p, v), part.Row(s.P, int32(at)))
			}
		}
	}
	if !total.HasLogZ && !j.Marginals {
		return model.Sums{}, ctx.Err()
	}
	if j.Marginals {
		total.P = simple.Marginals(p)
	}
	return total, nil
}

func (j Job) exact(ctx context.Context, m *model.Model, tree *elim.Tree) (model.Sums, error) {
	s := model.Sums{Method: "sumproduct", Exact: true, HasLogZ: true}
	if j.Marginals {
		s.P = kernel.Make[float64](len(m.Unary))
	}
	var err error
	s.LogZ, err = tree.Sum(ctx, s.P, nil)
	s.Bound = s.LogZ
	return s, err
}

// guess is for the components that there was no time for: loopy beliefs before any message.
func guess(m *model.Model) model.Sums {
	s := model.Sums{Method: "loopy", Bound: inf, P: kernel.Make[float64](len(m.Unary))}
	for v := range int32(m.NumVars()) {
		if kernel.Lowest(m.Row(m.Unary, v)) == inf {
			return model.Sums{HasLogZ: true, LogZ: -inf}
		}
	}
	m.Sizes.Probabilities(s.P, m.Unary)
	return s
}

// component may use a share of the effort that is left.
func (j Job) component(ctx context.Context, m *model.Model, share float64) (model.Sums, error) {
	if err := m.CheckMessages(); err != nil {
		return model.Sums{}, err
	}
	// Loopy beliefs are the answer if time runs out on a better one. A large graph gets
	// them first, since even its order may take all the time.
	loopy := sync.OnceValues(func() (model.Sums, bool) { return Loopy(ctx, m, effort(ctx, 2*pace.Second)*share/4) })
	if pace.HasDeadline(ctx) && 100*m.Work() > effort(ctx, 0) && ctx.Err() == nil {
		loopy()
	}
	plan := elim.BestPlan(ctx, m, j.Seed)
	if ctx.Err() != nil {
		s, _ := loopy()
		return s, nil
	}
	cost := 3 * plan.Work
	if j.Marginals {
		cost *= 3
	}
	tree, unfit := elim.New(ctx, m, plan.Order, elim.MaxEntries)
	if unfit == nil && cost < pace.Second/100 && 30*m.Work() < pace.Second/100 {
		if s, err := j.exact(ctx, m, tree); err == nil {
			return s, nil
		}
	}
	if pace.HasDeadline(ctx) {
		loopy()
	}
	if affordable := cost < effort(ctx, 20*pace.Second); affordable && unfit == nil {
		if s, err := j.exact(ctx, m, tree); err == nil {
			return s, nil
		}
	} else if affordable && !j.Marginals && plan.Largest <= elim.MaxEntries/4 && listable(m) {
		if free, ok := elim.FreeEnergy(pace.Limit(ctx, inf), m, plan.Order); ok {
			return model.Sums{Method: "sumproduct", Exact: true, HasLogZ: true, LogZ: -free, Bound: -free}, nil
		}
	}
	fallback, converged := loopy()
	if fallback.LogZ == -inf {
		return fallback, nil
	}
	sampled, effective, err := j.sample(ctx, m, plan.Order, effort(ctx, 5*pace.Second)*share*0.6)
	switch {
	case err != nil:
		return fallback, nil
	case effective >= trustedSamples || sampled.Exact:
		return sampled, nil
	case effective > 0 && !converged:
		fallback.LogZ = sampled.LogZ
	case effective > 0:
		// With few effective samples the estimate falls short, so it serves as a floor.
		fallback.LogZ = max(fallback.LogZ, sampled.LogZ)
	}
	floor := j.floor(ctx, m, effort(ctx, 2*pace.Second)*share/4)
	fallback.Bound, fallback.LogZ = sampled.Bound, min(max(fallback.LogZ, floor), sampled.Bound)
	return fallback, nil
}

// trustedSamples is the effective sample size from which importance sampling beats
// loopy beliefs.
const trustedSamples = 20

// Loopy runs sum-product for about so much effort. LogZ is −Inf where it proves the
// model infeasible.
func Loopy(ctx context.Context, m *model.Model, effort float64) (s model.Sums, converged bool) {
	const tolerance = 1e-7
	messages, err := passing.NewLoopy(ctx, m)
	if err != nil {
		return guess(m), false
	}
	messages.Temperature = 1
	_, change := messages.Settle(ctx, int(min(max(effort/(8*messages.Work()), 4), 500)), tolerance, nil)
	return Believed(ctx, messages, m), change <= tolerance
}

// Believed returns the beliefs of loopy sum-product and its estimate of log Z.
func Believed(ctx context.Context, messages *passing.Loopy, m *model.Model) model.Sums {
	s := model.Sums{Method: "loopy", HasLogZ: true, LogZ: -inf, Bound: inf}
	if messages.Dead() < 0 {
		s.P = kernel.Make[float64](len(m.Unary))
		s.LogZ, s.HasLogZ = messages.Marginals(ctx, s.P)
	}
	return s
}

func listable(m *model.Model) bool {
	var entries kernel.Total
	for f := range int32(m.NumFactors()) {
		if m.Kind(f) != factor.Table {
			entries.Add(m.Sizes.Product(m.Scopes.At(f)))
		}
	}
	return entries.Value() <= model.MaxTabulated
}
