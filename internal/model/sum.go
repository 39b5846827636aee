package model

import (
	"cmp"
	"context"
	"errors"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
)

// Sums is [factor.Marginals] in a model's terms.
type Sums struct {
	Method         string
	Exact, HasLogZ bool
	LogZ, Bound    float64
	P              []float64 // shaped like Unary, or nil
}

// Sum answers a query for marginals or log Z with an engine. Callbacks are tabulated
// first. A LogZ of −Inf counts as [factor.ErrInfeasible].
func Sum(ctx context.Context, g *factor.Graph, q factor.Query, engine func(context.Context, *Model) (Sums, error)) (factor.Marginals, error) {
	r, err := Reduce(ctx, g, q.Allowed)
	if err == nil {
		r.calls.ctx = ctx
		err = r.Tabulate(ctx)
	}
	if err != nil {
		return factor.Marginals{}, err
	}
	s := Sums{HasLogZ: true, LogZ: -inf}
	if r.Constant < inf {
		s, err = engine(ctx, r.Model)
	}
	if errors.Is(err, factor.ErrInfeasible) || err == nil && s.HasLogZ && s.LogZ == -inf {
		err = r.Infeasible(-1)
	}
	if r.calls.cut && err == nil { // only approximate methods go on after that
		if s.HasLogZ = false; s.P == nil {
			err = ctx.Err()
		}
	}
	if err = cmp.Or(r.Err(), err); err != nil {
		return factor.Marginals{}, err
	}
	if !s.HasLogZ {
		s.LogZ = 0
	}
	result := factor.Marginals{Method: s.Method, Exact: s.Exact, LogZ: s.LogZ, HasLogZ: s.HasLogZ, LogZBound: s.Bound}
	if s.P != nil {
		result.P = r.ExpandRows(s.P, 1, 0)
	}
	return result, nil
}

// Normalize scales each variable's row of p, shaped like Unary, to sum to 1.
func (m *Model) Normalize(p []float64) {
	for v := range int32(m.NumVars()) {
		row := m.Row(p, v)
		total := kernel.Sum(row)
		for value := range row {
			row[value] /= total
		}
	}
}
