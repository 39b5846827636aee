package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/chain"
	"github.com/ebfg/ebfg/internal/kernel"
)

// Chain is a trellis with no arcs in memory: one table of transitions between k
// states, and for each call a row of k unary energies a position, row after row.
// It reuses its scratch space, so one goroutine at a time may use it.
type Chain struct{ path chain.Chain }

// NewChain returns a chain with a copy of a k×k table, whose row i holds the
// energies of going from state i to each state.
func NewChain(k int, transitions []float64) (*Chain, error) {
	c := new(Chain)
	if err := c.SetTransitions(k, transitions); err != nil {
		return nil, err
	}
	return c, nil
}

// SetTransitions replaces the table, keeping the scratch space.
func (c *Chain) SetTransitions(k int, transitions []float64) error {
	if k < 1 || float64(k)*float64(k) != float64(len(transitions)) {
		return fmt.Errorf("got %d transitions for %d states", len(transitions), k)
	}
	if err := factor.CheckEnergies(transitions); err != nil {
		return fmt.Errorf("transitions: %w", err)
	}
	c.path.Load(transitions, k)
	return nil
}

func (c *Chain) check(unary []float64) error {
	switch k := c.path.States(); {
	case k == 0:
		return errors.New("the chain has no transitions")
	case len(unary)%k != 0:
		return fmt.Errorf("%d unary energies are not whole rows of %d states", len(unary), k)
	}
	if err := factor.CheckEnergies(unary); err != nil {
		return fmt.Errorf("unary energies: %w", err)
	}
	return nil
}

// Viterbi fills path, one state a position, with the best path, and returns its
// energy. Once its scratch space is large enough it allocates nothing.
func (c *Chain) Viterbi(ctx context.Context, path []int, unary []float64) (float64, error) {
	if err := c.check(unary); err != nil {
		return inf, err
	}
	if n := len(unary) / c.path.States(); len(path) != n {
		return inf, fmt.Errorf("the path has room for %d positions, and the chain has %d", len(path), n)
	}
	energy := c.path.Viterbi(ctx, path, unary)
	if energy == inf && ctx.Err() != nil {
		return inf, ctx.Err()
	} else if energy == inf {
		return inf, fmt.Errorf("%w: no path reaches position %d", factor.ErrInfeasible, c.path.FirstDead())
	}
	return energy, nil
}

// ForwardBackward returns log Z. It fills marginals, which is shaped like unary and
// may be the same slice, and adds weight times the expected number of uses of each
// transition to counts. counts may be nil; if marginals is too, only log Z is computed.
func (c *Chain) ForwardBackward(ctx context.Context, marginals, counts, unary []float64, weight float64) (logZ float64, err error) {
	if err := c.check(unary); err != nil {
		return -inf, err
	}
	if (marginals != nil || counts != nil) && len(marginals) != len(unary) || counts != nil && len(counts) != len(c.path.Table()) {
		return -inf, errors.New("marginals must be shaped like unary, and counts like the transitions")
	}
	if logZ, ok := c.path.Sum(ctx, marginals, counts, unary, weight); ok {
		return logZ, nil
	}
	if err := ctx.Err(); err != nil {
		return -inf, err
	}
	return c.sumInLogSpace(ctx, marginals, counts, unary, weight)
}

func (c *Chain) sumInLogSpace(ctx context.Context, marginals, counts, unary []float64, weight float64) (float64, error) {
	t, err := c.compile(ctx, unary)
	if err != nil {
		return -inf, err
	}
	logZ, gradient, err := t.Gradient(ctx)
	if errors.Is(err, factor.ErrInfeasible) {
		_, dead := c.Viterbi(ctx, make([]int, len(unary)/c.path.States()), unary)
		err = cmp.Or(dead, err) // that names the position
	}
	if err != nil {
		return -inf, err
	}
	// The graph stores the transitions, then the unary rows.
	kernel.AddScaled(counts, gradient, weight)
	copy(marginals, gradient[len(c.path.Table()):])
	return logZ, nil
}

// Ranked is [Tree.Ranked] for the chain's paths.
func (c *Chain) Ranked(ctx context.Context, unary []float64) iter.Seq2[factor.Solution, error] {
	return c.asTree(ctx, unary, func(t *Tree) iter.Seq2[factor.Solution, error] { return t.Ranked(ctx) })
}

// Samples is [Tree.Samples] for the chain's paths.
func (c *Chain) Samples(ctx context.Context, unary []float64, seed uint64) iter.Seq2[factor.Solution, error] {
	return c.asTree(ctx, unary, func(t *Tree) iter.Seq2[factor.Solution, error] { return t.Samples(ctx, seed) })
}

func (c *Chain) asTree(ctx context.Context, unary []float64, stream func(*Tree) iter.Seq2[factor.Solution, error]) iter.Seq2[factor.Solution, error] {
	t, err := c.compile(ctx, unary)
	if err != nil {
		return func(yield func(factor.Solution, error) bool) { yield(factor.Solution{Energy: inf}, err) }
	}
	return stream(t)
}

func (c *Chain) compile(ctx context.Context, unary []float64) (*Tree, error) {
	if err := c.check(unary); err != nil {
		return nil, err
	}
	var b factor.Builder
	k, transitions := c.path.States(), b.Share(c.path.Table())
	for at := 0; at < len(unary); at += k {
		v := b.Var("", k)
		if b.Table(unary[at:][:k], v); v > 0 {
			b.Tied(transitions, v-1, v)
		}
	}
	g, err := b.Build()
	if err != nil {
		return nil, err
	}
	return Compile(ctx, g, nil)
}
