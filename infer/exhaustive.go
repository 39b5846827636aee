package infer

import (
	"cmp"
	"context"
	"math"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
)

var inf = math.Inf(1)

const maxAssignments = 1 << 28

// enumerate scores every assignment in full, with nothing clever to get wrong.
func enumerate(ctx context.Context, m *model.Model, visit func(x []int, energy float64)) error {
	x, vars := make([]int, m.NumVars()), make([]int32, m.NumVars())
	for v := range vars {
		vars[v] = int32(v)
	}
	if count := m.Sizes.Product(vars); count > maxAssignments {
		return model.TooLarge("assignments", count, maxAssignments)
	}
	for more := true; more && ctx.Err() == nil; more = m.Advance(x, vars) {
		if energy := m.Energy(x); energy < inf {
			visit(x, energy)
		}
	}
	return ctx.Err()
}

func exhaustiveMinimum(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Result, error) {
	return model.MinimizeLazily(ctx, g, q, "exhaustive", func(r *model.Reduction, best *model.Best) error {
		least := best.Energy()
		err := enumerate(ctx, r.Model, func(x []int, energy float64) {
			if energy < least {
				least = best.Offer(x)
			}
		})
		if err == nil {
			best.Prove()
		}
		return err
	})
}

func exhaustiveSum(ctx context.Context, g *factor.Graph, q factor.Query) (factor.Marginals, error) {
	r, err := model.Reduce(ctx, g, q.Allowed)
	if err != nil {
		return factor.Marginals{}, err
	}
	p, z, least := make([]float64, len(r.Unary)), 0.0, inf
	err = enumerate(ctx, r.Model, func(x []int, energy float64) {
		if energy < least {
			shrink := math.Exp(energy - least)
			kernel.Affine(p, p, shrink, 0)
			z, least = z*shrink, energy
		}
		weight := math.Exp(least - energy)
		z += weight
		for v, value := range x {
			r.Row(p, int32(v))[value] += weight
		}
	})
	if err = cmp.Or(r.Err(), err); err != nil {
		return factor.Marginals{}, err
	}
	if z == 0 {
		return factor.Marginals{}, r.Infeasible(-1)
	}
	for i := range p {
		p[i] /= z
	}
	logZ := math.Log(z) - least
	return factor.Marginals{Method: "exhaustive", Exact: true, LogZ: logZ, HasLogZ: true, LogZBound: logZ, P: r.ExpandRows(p, 1, 0)}, nil
}
