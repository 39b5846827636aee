package lattice

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/elim"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
)

var inf = math.Inf(1)

// Tree is a factor graph compiled into a lattice: a trellis for a chain, and a
// branching lattice for a tree. It keeps scratch space and the callbacks'
// answers, so one goroutine at a time may use it.
type Tree struct {
	r       *model.Reduction
	buckets *elim.Tree
}

// Compile turns a forest, with factors of any arity, into a lattice whose size is
// linear in their tables. It calls no callback on two or more free variables. A
// cycle that the allowed values leave uncut is [factor.ErrNotApplicable].
func Compile(ctx context.Context, g *factor.Graph, allowed *factor.Allowed) (*Tree, error) {
	r, err := model.Reduce(ctx, g, allowed)
	if err != nil {
		return nil, err
	}
	buckets, err := elim.Forest(ctx, r.Model)
	if err != nil {
		return nil, err
	}
	return &Tree{r, buckets}, nil
}

// CompileJunction is [Compile] for any graph, through a junction tree. The cost
// is worked out first: where its tables would need more than maxBytes, 1 GiB if
// that is 0, the error is [factor.ErrNotApplicable] and gives their size.
// Marginals take as much again.
func CompileJunction(ctx context.Context, g *factor.Graph, allowed *factor.Allowed, maxBytes int) (*Tree, error) {
	r, err := model.Reduce(ctx, g, allowed)
	if err != nil {
		return nil, err
	}
	buckets, err := elim.Compile(ctx, r.Model, 0, elim.EntriesIn(maxBytes))
	if err != nil {
		return nil, err
	}
	return &Tree{r, buckets}, nil
}

// Reload takes the energies of g, which must come from the compiled graph by
// [factor.Graph.WithEnergies], and keeps the compiled topology.
func (t *Tree) Reload(g *factor.Graph) error {
	if g == nil || !g.SameTopology(t.r.Graph) {
		return errors.New("the graph does not share the compiled topology")
	}
	return t.r.Load(context.Background(), g, g.Energies())
}

// Arcs returns the size of the lattice.
func (t *Tree) Arcs() int { return int(min(t.buckets.Arcs(), math.MaxInt/2)) }

// Viterbi returns the assignment of least energy.
func (t *Tree) Viterbi(ctx context.Context) (factor.Result, error) {
	return t.r.Minimize(ctx, factor.Query{}, "viterbi", func(ctx context.Context, m *model.Model, best *model.Best) error {
		if err := m.Tabulate(ctx); err != nil {
			return err
		}
		return t.buckets.Solve(ctx, best)
	})
}

// MinOverLatent returns E(Y, X): the least energy over the latent variables, with
// every other variable as in assignment. Its latent entries are ignored.
func (t *Tree) MinOverLatent(ctx context.Context, assignment []int) (factor.Result, error) {
	r, g, given := t.r, t.r.Graph, slices.Clone(assignment)
	for v := range factor.Var(min(len(given), g.NumVars())) {
		if g.Role(v) == factor.Latent {
			given[v] = 0
		}
	}
	// Callbacks are listed before arcs are hidden, since their answers are kept.
	if err := cmp.Or(g.CheckAssignment(given), r.Tabulate(ctx)); err != nil {
		return model.Unanswered("viterbi"), err
	}
	defer func(unary []float64, constant float64) { r.Unary, r.Constant = unary, constant }(r.Unary, r.Constant)
	r.Unary = slices.Clone(r.Unary)
	for v, value := range given {
		switch index, fixed := r.Index(factor.Var(v)); {
		case g.Role(factor.Var(v)) == factor.Latent:
		case index >= 0:
			row := r.Row(r.Unary, index)
			kernel.Fill(row[:value], inf)
			kernel.Fill(row[value+1:], inf)
		case value != fixed:
			r.Constant = inf
		}
	}
	return t.Viterbi(ctx)
}

// up runs the cost-to-go pass, and fails where no assignment is feasible.
func (t *Tree) up(ctx context.Context, buckets *elim.Tree, temperature float64) (float64, error) {
	if err := t.r.Tabulate(ctx); err != nil {
		return inf, err
	}
	free, err := buckets.Up(ctx, temperature)
	return free, t.failure(ctx, free, err)
}

func (t *Tree) failure(ctx context.Context, free float64, err error) error {
	if err == nil && free == inf {
		return t.r.Infeasible(t.buckets.FirstDead(ctx))
	}
	return cmp.Or(t.r.Err(), err)
}

// stream yields the assignments of a source that follows an upward pass. It has
// messages of its own, so the loop's body may use t.
func (t *Tree) stream(ctx context.Context, temperature float64, source func(*elim.Tree) iter.Seq[[]int]) iter.Seq2[factor.Solution, error] {
	return func(yield func(factor.Solution, error) bool) {
		buckets := t.buckets.Fork()
		if _, err := t.up(ctx, buckets, temperature); err != nil {
			yield(factor.Solution{Energy: inf}, err)
			return
		}
		for x := range source(buckets) {
			if ctx.Err() != nil || t.r.Err() != nil {
				break
			}
			if !yield(factor.Solution{Assignment: t.r.Expand(x), Energy: t.r.Energy(x)}, nil) {
				return
			}
		}
		if err := cmp.Or(t.r.Err(), ctx.Err()); err != nil {
			yield(factor.Solution{Energy: inf}, err)
		}
	}
}

// Ranked yields the assignments of finite energy from best to worst, each worked
// out only when asked for. With none, it yields [factor.ErrInfeasible]. An error
// ends the sequence.
func (t *Tree) Ranked(ctx context.Context) iter.Seq2[factor.Solution, error] {
	return t.stream(ctx, 0, func(buckets *elim.Tree) iter.Seq[[]int] { return buckets.Ranked(ctx) })
}

// Samples yields independent exact draws from p(y) ∝ exp(−E(y)), without end.
func (t *Tree) Samples(ctx context.Context, seed uint64) iter.Seq2[factor.Solution, error] {
	return t.stream(ctx, 1, func(buckets *elim.Tree) iter.Seq[[]int] {
		return func(yield func([]int) bool) {
			random, x := rand.New(rand.NewPCG(seed, 0)), make([]int, t.r.NumVars())
			for buckets.Sample(ctx, x, random); yield(x); {
				buckets.Sample(ctx, x, random)
			}
		}
	})
}

func (t *Tree) sum(ctx context.Context, marginals []float64, visit elim.Visit) (float64, error) {
	if err := t.r.Tabulate(ctx); err != nil {
		return -inf, err
	}
	logZ, err := t.buckets.Sum(ctx, marginals, visit)
	return logZ, t.failure(ctx, -logZ, err)
}

// LogZ returns ln Σ exp(−E) over the allowed assignments.
func (t *Tree) LogZ(ctx context.Context) (float64, error) { return t.sum(ctx, nil, nil) }

// Marginals returns log Z and the probability of every value.
func (t *Tree) Marginals(ctx context.Context) (factor.Marginals, error) {
	p := make([]float64, len(t.r.Unary))
	logZ, err := t.sum(ctx, p, nil)
	if err != nil {
		return factor.Marginals{}, err
	}
	return factor.Marginals{Method: "sumproduct", Exact: true, LogZ: logZ, HasLogZ: true, LogZBound: logZ, P: t.r.ExpandRows(p, 1, 0)}, nil
}

// Gradient returns log Z and the derivative of −log Z by each of
// [factor.Graph.Energies]. For a table that is neither tied nor weighted, that is
// the joint marginal of its scope.
func (t *Tree) Gradient(ctx context.Context) (logZ float64, gradient []float64, err error) {
	p := make([]float64, len(t.r.Unary))
	gradient = make([]float64, len(t.r.Graph.Energies()))
	logZ, err = t.sum(ctx, p, func(f int32, joint []float64) { t.r.ScatterFactor(gradient, f, joint, 1) })
	if err != nil {
		return logZ, nil, err
	}
	t.r.ScatterUnary(gradient, p, 1)
	return logZ, gradient, nil
}

// MinMarginals returns, for every value of every variable, the least energy of an
// assignment that has it.
func (t *Tree) MinMarginals(ctx context.Context) ([][]float64, error) {
	minimum, err := t.up(ctx, t.buckets, 0)
	if err != nil {
		return nil, err
	}
	energies := make([]float64, len(t.r.Unary))
	if err := t.buckets.Down(ctx, energies, nil); err != nil {
		return nil, err
	}
	kernel.Affine(energies, energies, 1, minimum)
	return t.r.ExpandRows(energies, minimum, inf), nil
}
