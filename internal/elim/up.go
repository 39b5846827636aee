package elim

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/pace"
	"github.com/ebfg/ebfg/internal/table"
)

// Up passes messages to the roots and returns the free energy: the minimum at
// temperature 0, and −log Z at 1. The other passes need it to be finite.
func (t *Tree) Up(ctx context.Context, temperature float64) (float64, error) {
	m := t.m
	t.temperature = temperature
	t.below = kernel.Resize(t.below, len(m.Unary))
	copy(t.below, m.Unary)
	if t.starts != nil {
		t.messages = kernel.Resize(t.messages, t.starts[len(t.order)])
	}
	var free kernel.Total
	free.Add(m.Constant)
	for i, v := range t.order {
		if err := ctx.Err(); err != nil {
			return inf, err
		}
		step, below := int32(i), m.Row(t.below, v)
		t.prefetch(step, +1, nil)
		context := t.contexts.At(step)
		if len(context) == 0 {
			free.Add(t.scratch.Free(below, temperature))
			continue
		}
		free.Add(table.Normalize(below))
		t.row = kernel.Resize(t.row, m.Sizes.Of(context[0]))
		message := t.row
		if len(context) > 1 {
			message = t.wide(t.messages, step)
		}
		if f, own, ok := t.pair(step); ok {
			m.PairMessage(message, below, f, 1-own, temperature, &t.scratch)
		} else if err := t.open(ctx, step).Eliminate(ctx, message, below, temperature); err != nil {
			return inf, err
		}
		if len(context) == 1 {
			parent := m.Row(t.below, context[0])
			kernel.Add(parent, parent, message)
		}
	}
	return free.Value(), ctx.Err()
}

// prefetch touches what the next run of steps will read, in a model that has outgrown
// the caches. Parents lie anywhere, and one loop over many lets those misses overlap.
func (t *Tree) prefetch(step, direction int32, x []int) {
	const run, cached = 32, 1 << 18
	first := step + (direction*3-1)*run/2
	if step%run != 0 || len(t.below) < cached || first < 0 || int(first+run) > len(t.order) {
		return
	}
	m, rows := t.m, t.soon[:0]
	if next := first + direction*run; next >= 0 && int(next+run) <= len(t.order) {
		// What the next call must read to know what to ask for.
		parents := t.contexts.Items[t.contexts.Start[next]:t.contexts.Start[next+run]]
		if kernel.Prefetch(m.Sizes, parents, 1); x != nil {
			kernel.Prefetch(x, parents, 1)
		}
		m.PrefetchScopes(t.factors.Items[t.factors.Start[next]:t.factors.Start[next+run]])
	}
	for _, parent := range t.contexts.Items[t.contexts.Start[first]:t.contexts.Start[first+run]] {
		if x == nil {
			rows = append(rows, m.Sizes[parent])
		}
	}
	for _, v := range t.order[first : first+run] {
		rows = append(rows, m.Sizes[v])
	}
	t.soon = rows
	kernel.Prefetch(t.below, rows, 1)
	m.Prefetch(t.factors.Items[t.factors.Start[first]:t.factors.Start[first+run]], rows)
}

// open starts a walk over a bucket: its factors, then its wide messages.
func (t *Tree) open(ctx context.Context, step int32) *table.Join {
	t.terms = t.terms[:0]
	for i, f := range t.factors.At(step) {
		if i == len(t.dense) {
			t.dense = append(t.dense, nil)
		}
		t.terms = append(t.terms, table.Term{Scope: t.m.Scopes.At(f), Table: t.m.Dense(ctx, f, &t.dense[i])})
	}
	for _, child := range t.childrenOf(step) {
		t.terms = append(t.terms, table.Term{Scope: t.contexts.At(child), Table: t.wide(t.messages, child)})
	}
	t.join.Start(t.m.Sizes, t.order[step], t.contexts.At(step), t.terms)
	return &t.join
}

// choices returns, for each value of a step's variable, the cost to go when its
// context is as in x, up to a constant. The next call overwrites it.
func (t *Tree) choices(step int32, x []int) []float64 {
	m, v := t.m, t.order[step]
	t.row = append(t.row[:0], m.Row(t.below, v)...)
	for _, f := range t.factors.At(step) {
		m.AddRow(t.row, f, v, x)
	}
	for _, child := range t.childrenOf(step) {
		table.Term{Scope: t.contexts.At(child), Table: t.wide(t.messages, child)}.AddRow(t.row, m.Sizes, v, x)
	}
	return t.row
}

// decode fills x with the best assignment, after Up at temperature 0.
func (t *Tree) decode(ctx context.Context, x []int) error {
	watch := pace.NewWatch(ctx)
	for step := int32(len(t.order)) - 1; step >= 0; step-- {
		t.prefetch(step, -1, x)
		if x[t.order[step]] = table.ArgMin(t.choices(step, x)); watch.Done(len(t.row)) {
			return ctx.Err()
		}
	}
	return nil
}

// Sample fills x with an exact draw, after Up at temperature 1, unless ctx is done.
func (t *Tree) Sample(ctx context.Context, x []int, random *rand.Rand) {
	for step := int32(len(t.order)) - 1; step >= 0 && ctx.Err() == nil; step-- {
		row := t.choices(step, x)
		kernel.ExpNeg(row, row, kernel.Lowest(row))
		x[t.order[step]] = table.Draw(row, random.Float64())
	}
}

// Minimize fills x with the best assignment and returns its energy. Where that is
// +Inf, x means nothing.
func (t *Tree) Minimize(ctx context.Context, x []int) (float64, error) {
	if t.chains.load(t) {
		return t.chains.minimize(ctx, t, x)
	}
	energy, err := t.Up(ctx, 0)
	if err == nil && energy < inf {
		err = t.decode(ctx, x)
	}
	return energy, err
}

// Minimum is [Tree.Minimize] by a plan that is known to fit, on a model that passes
// CheckListed. It reports whether x is feasible and ctx let it finish.
func Minimum(ctx context.Context, m *model.Model, order []int32, x []int) bool {
	t, err := New(ctx, m, order, math.MaxInt)
	if err != nil {
		return false
	}
	energy, err := t.Minimize(ctx, x)
	return err == nil && energy < inf
}

// Solve is [Tree.Minimize] as the body of a [model.Engine].
func (t *Tree) Solve(ctx context.Context, best *model.Best) error {
	x := kernel.Make[int](len(t.order))
	energy, err := t.Minimize(ctx, x)
	switch {
	case err != nil:
	case energy == inf:
		best.Refute(t.FirstDead(ctx))
	default:
		best.Raise(best.Give(x))
	}
	return err
}

// FirstDead returns the first variable, going down from the roots, that has no
// value its parent can reach, or -1 where no single variable shows the fault, or
// ctx is done.
func (t *Tree) FirstDead(ctx context.Context) int32 {
	m := t.m
	reach := append([]float64(nil), m.Unary...)
	for step := int32(len(t.order)) - 1; step >= 0 && ctx.Err() == nil; step-- {
		v := t.order[step]
		row := m.Row(reach, v)
		if f, own, ok := t.pair(step); ok {
			t.row = kernel.Resize(t.row, len(row))
			m.PairMessage(t.row, m.Row(reach, t.contexts.At(step)[0]), f, own, 0, &t.scratch)
			kernel.Add(row, row, t.row)
		}
		if kernel.Lowest(row) == inf {
			return v
		}
	}
	return -1
}
