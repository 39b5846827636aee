package elim

import (
	"context"
	"math"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/table"
)

// Visit receives the beliefs of factor f as a row-major table, which is reused.
type Visit func(f int32, beliefs []float64)

// Down follows Up. It fills beliefs, shaped like Unary, and calls visit, if not
// nil, for every factor. Above temperature 0 a belief is a probability. At 0 it is
// how far above the minimum the best assignment with those values lies.
func (t *Tree) Down(ctx context.Context, beliefs []float64, visit Visit) error {
	m, nothing := t.m, t.nothing()
	kernel.Fill(beliefs, nothing)
	t.beliefs = kernel.Resize(t.beliefs, len(t.messages))
	kernel.Fill(t.beliefs, nothing)
	for step := int32(len(t.order)) - 1; step >= 0 && ctx.Err() == nil; step-- {
		own, context := m.Row(beliefs, t.order[step]), t.contexts.At(step)
		switch f, position, isPair := t.pair(step); {
		case len(context) == 0:
			copy(own, m.Row(t.below, t.order[step]))
			t.believe(own)
		case isPair && visit == nil && m.Kind(f) != factor.Table:
			t.downPair(own, m.Row(beliefs, context[0]), step, f, position)
		case isPair && m.Sizes.Product(m.Scopes.At(f)) > MaxEntries && m.Kind(f) != factor.Table:
			return model.TooLarge("entries of one factor", m.Sizes.Product(m.Scopes.At(f)), MaxEntries)
		case len(context) == 1:
			t.downBucket(ctx, own, m.Row(beliefs, context[0]), step, visit)
		default:
			t.downBucket(ctx, own, t.wide(t.beliefs, step), step, visit)
		}
	}
	return ctx.Err()
}

// nothing is the belief in an entry that no assignment uses.
func (t *Tree) nothing() float64 {
	if t.temperature == 0 {
		return inf
	}
	return 0
}

// believe turns energies that are right up to a constant into beliefs.
func (t *Tree) believe(row []float64) {
	if table.Normalize(row); t.temperature > 0 {
		kernel.Affine(row, row, 1/t.temperature, 0)
		table.Probabilities(row, row)
	}
}

// downPair sends the parent's belief back through a factor whose messages cost
// less than its table.
func (t *Tree) downPair(own, parent []float64, step, f int32, position int) {
	below := t.m.Row(t.below, t.order[step])
	t.row = kernel.Resize(t.row, len(parent))
	t.m.PairMessage(t.row, below, f, 1-position, t.temperature, &t.scratch)
	for value, belief := range parent {
		if t.temperature > 0 {
			belief = -t.temperature * math.Log(belief)
		}
		if t.row[value] < inf {
			t.row[value] = belief - t.row[value]
		}
	}
	t.m.PairMessage(own, t.row, f, position, t.temperature, &t.scratch)
	kernel.Add(own, own, below)
	t.believe(own)
}

func (t *Tree) downBucket(ctx context.Context, own, context []float64, step int32, visit Visit) {
	join, factors, sum := t.open(ctx, step), t.factors.At(step), t.temperature > 0
	wanted, entries := t.terms[:0], 0
	if visit != nil {
		wanted = t.terms[:len(factors)]
	}
	for _, term := range wanted {
		entries += len(term.Table)
	}
	t.spare = kernel.Resize(t.spare, entries)
	kernel.Fill(t.spare, t.nothing())

	below := t.m.Row(t.below, t.order[step])
	for shifts, ok := join.Next(below); ok && ctx.Err() == nil; shifts, ok = join.Next(below) {
		join.Believe(context, shifts, t.temperature)
		for value := range own {
			if row := join.Block[value*join.Width:][:join.Width]; sum {
				own[value] += kernel.Sum(row)
			} else {
				own[value] = min(own[value], kernel.Lowest(row))
			}
		}
		rest := t.spare
		for i, term := range wanted {
			join.Project(rest, i, sum)
			rest = rest[len(term.Table):]
		}
		for i, child := range t.childrenOf(step) {
			join.Project(t.wide(t.beliefs, child), len(factors)+i, sum)
		}
	}
	if sum {
		total := kernel.Sum(own) // 1, but for drift down a long chain
		for value := range own {
			own[value] /= total
		}
	}
	rest := t.spare
	for i, term := range wanted {
		visit(factors[i], rest[:len(term.Table)])
		rest = rest[len(term.Table):]
	}
}

// Sum returns log Z. Unless that is −Inf, it fills marginals, if not nil, and
// calls visit, if neither is nil, as [Tree.Down] does.
func (t *Tree) Sum(ctx context.Context, marginals []float64, visit Visit) (logZ float64, err error) {
	if visit == nil && t.chains.load(t) {
		if logZ, ok := t.chains.sum(ctx, t, marginals); ok {
			return logZ, nil
		}
	}
	free, err := t.Up(ctx, 1)
	if err == nil && free < inf && marginals != nil {
		err = t.Down(ctx, marginals, visit)
	}
	return -free, err
}
