// Package sums computes log Z and marginals: exactly where that is affordable, and
// otherwise by bounds, sampling and loopy beliefs.
package sums

import (
	"context"
	"math"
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
	if tree, err := elim.Forest(m); err == nil {
		return j.exact(ctx, m, tree)
	}
	simple := simplify.Support(pace.Limit(ctx, inf), m)
	if simple.Constant == inf {
		return model.Sums{}, factor.ErrInfeasible
	}
	m = simple.Model
	parts, _ := topo.Components(&m.Scopes, &m.Around)
	total := model.Sums{Method: "sumproduct", Exact: true, HasLogZ: true, LogZ: -m.Constant, Bound: -m.Constant}
	p, left := make([]float64, len(m.Unary)), m.Work()
	for i, part := range m.Split(&parts) {
		s, err := j.component(ctx, part, part.Work()/left)
		if left -= part.Work(); err != nil || s.LogZ == -inf {
			return s, err
		}
		if total.LogZ, total.Bound = total.LogZ+s.LogZ, total.Bound+s.Bound; !s.Exact {
			total.Method, total.Exact = s.Method, false
		}
		for at, v := range parts.At(int32(i)) {
			if j.Marginals {
				copy(m.Row(p, v), part.Row(s.P, int32(at)))
			}
		}
	}
	if j.Marginals {
		total.P = simple.Marginals(p)
	}
	return total, nil
}

func (j Job) exact(ctx context.Context, m *model.Model, tree *elim.Tree) (model.Sums, error) {
	s := model.Sums{Method: "sumproduct", Exact: true, HasLogZ: true}
	if j.Marginals {
		s.P = make([]float64, len(m.Unary))
	}
	var err error
	s.LogZ, err = tree.Sum(ctx, s.P, nil)
	s.Bound = s.LogZ
	return s, err
}

// component may use a share of the effort that is left.
func (j Job) component(ctx context.Context, m *model.Model, share float64) (model.Sums, error) {
	if err := m.CheckMessages(); err != nil {
		return model.Sums{}, err
	}
	plan := elim.BestPlan(ctx, m, j.Seed)
	cost := 3 * plan.Work
	if j.Marginals {
		cost *= 3
	}
	tree, unfit := elim.New(m, plan.Order, elim.MaxEntries)
	if unfit == nil && cost < pace.Second/100 {
		return j.exact(context.WithoutCancel(ctx), m, tree)
	}
	// Loopy beliefs are cheap, and are the answer if time runs out on a better one.
	loopy, converged := Loopy(ctx, m, 4*effort(ctx, pace.Second)*share/32)
	if loopy.LogZ == -inf {
		return loopy, nil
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
	sampled, effective, err := j.sample(ctx, m, plan.Order, effort(ctx, 3*pace.Second)*share)
	switch {
	case err != nil:
		return loopy, nil
	case effective >= trustedSamples || sampled.Exact:
		return sampled, nil
	case effective > 0 && !converged:
		loopy.LogZ = sampled.LogZ
	case effective > 0:
		// With few effective samples the estimate falls short, so it serves as a floor.
		loopy.LogZ = max(loopy.LogZ, sampled.LogZ)
	}
	loopy.Bound, loopy.LogZ = sampled.Bound, min(loopy.LogZ, sampled.Bound)
	return loopy, nil
}

// trustedSamples is the effective sample size from which importance sampling beats
// loopy beliefs.
const trustedSamples = 20

// Loopy runs sum-product for about so much effort. LogZ is −Inf where it proves the
// model infeasible.
func Loopy(ctx context.Context, m *model.Model, effort float64) (s model.Sums, converged bool) {
	const tolerance = 1e-7
	messages := passing.NewLoopy(m)
	messages.Temperature = 1
	_, change := messages.Settle(ctx, int(min(max(effort/(8*messages.Work()), 4), 500)), tolerance, nil)
	return Believed(messages, m), change <= tolerance
}

// Believed returns the beliefs of loopy sum-product and its estimate of log Z.
func Believed(messages *passing.Loopy, m *model.Model) model.Sums {
	s := model.Sums{Method: "loopy", HasLogZ: true, LogZ: -inf, Bound: inf}
	if messages.Dead() < 0 {
		s.P = make([]float64, len(m.Unary))
		s.LogZ = messages.Marginals(s.P)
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
