package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/internal/bounded"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/parallel"
)

// Fit trains a problem's weights, starting from those it has, so a second call is
// a warm start. Once ctx is done it returns the best weights so far, with
// [Cancelled] and no error. After an error the weights are as they were, and a
// fault in one example is an [ExampleError].
func Fit(ctx context.Context, p Problem, o Options) (Report, error) {
	t, err := newTrainer(ctx, p, o)
	if err != nil {
		return Report{}, err
	}
	var start []float64 // nil stands for zeros
	if slices.ContainsFunc(p.Weights, func(w float64) bool { return w != 0 }) {
		start = slices.Clone(p.Weights)
	} else if p.perturb != nil {
		p.perturb(func() float64 { return 0.01 * t.random.NormFloat64() })
	}
	t.changedAll()
	if err := t.run(); err != nil {
		clear(p.Weights)
		copy(p.Weights, start)
		return Report{}, err
	}
	return t.report, nil
}

// Objective returns what [Fit] minimises, at the problem's present weights. It
// fills gradient, unless that is nil.
func Objective(ctx context.Context, p Problem, o Options, gradient []float64) (float64, error) {
	t, err := newTrainer(ctx, p, o)
	if err != nil {
		return inf, err
	}
	if gradient != nil && len(gradient) != len(p.Weights) {
		return inf, fmt.Errorf("the gradient has room for %d of %d weights", len(gradient), len(p.Weights))
	}
	t.changedAll()
	clear(gradient)
	var total *Gradient
	if gradient != nil {
		total = over(gradient)
	}
	loss, err := t.sum(t.order, total)
	if err != nil {
		return inf, err
	}
	for j := range gradient {
		gradient[j] += 2*o.L2*p.Weights[j] + o.L1*sign(p.Weights[j])
	}
	return loss + t.penalty(p.Weights), nil
}

// trainer is what the optimisers share.
type trainer struct {
	Problem
	Options
	ctx    context.Context
	report Report
	random *rand.Rand
	order  []int
	shards

	best       []float64 // by held-out score
	bestReport Report
}

func newTrainer(ctx context.Context, p Problem, o Options) (*trainer, error) {
	if err := o.settle(p); err != nil {
		return nil, err
	}
	o.Threads = min(parallel.Threads(o.Threads), maxShards)
	t := &trainer{Problem: p, Options: o, ctx: ctx, order: make([]int, p.Examples)}
	t.report = Report{Optimizer: o.Optimizer, Objective: inf, Gap: inf}
	t.random = rand.New(rand.NewPCG(o.Seed, 0))
	t.oracles = make([]Oracle, o.Threads)
	for i := range t.order {
		t.order[i] = i
	}
	return t, nil
}

func (t *trainer) run() (err error) {
	switch {
	case t.Optimizer == LBFGS:
		err = t.lbfgs()
	case t.Optimizer.dual():
		err = t.maxMargin()
	default:
		err = t.stochastic()
	}
	// Without an error too, since a gradient cut short can look like convergence.
	if t.ctx.Err() != nil && (err == nil || errors.Is(err, t.ctx.Err())) {
		t.report.Stop, err = Cancelled, nil
	}
	if err != nil {
		return err
	}
	if t.best != nil {
		copy(t.Weights, t.best)
		t.report.Objective, t.report.Gap, t.report.HeldOut = t.bestReport.Objective, t.bestReport.Gap, t.bestReport.HeldOut
	}
	if err := checkWeights(t.Weights); err != nil {
		return fmt.Errorf("training diverged: %w", err)
	}
	return nil
}

// iterated ends an iteration whose weights are in the model. It sets the reason
// to stop where there is one and the optimiser has given none.
func (t *trainer) iterated(limit int) error {
	r := &t.report
	r.Iterations++
	if t.Validate != nil {
		var err error
		if r.HeldOut, err = t.Validate(); err != nil {
			return fmt.Errorf("held-out evaluation: %w", err)
		} else if math.IsNaN(r.HeldOut) {
			return errors.New("the held-out score is NaN")
		}
		if t.best == nil || r.HeldOut <= t.bestReport.HeldOut {
			since := t.bestReport.Iterations // a tie is kept, but is no improvement
			if t.best == nil || r.HeldOut < t.bestReport.HeldOut {
				since = r.Iterations
			}
			t.best, t.bestReport = append(t.best[:0], t.Weights...), *r
			t.bestReport.Iterations = since
		}
	}
	if t.Iterations > 0 {
		limit = t.Iterations
	}
	switch {
	case r.Stop != "":
	case t.Patience > 0 && r.Iterations-t.bestReport.Iterations >= t.Patience:
		r.Stop = NoImprovement
	case r.Iterations >= limit:
		r.Stop = IterationLimit
	}
	if t.Progress != nil {
		t.Progress(*r)
	}
	return nil
}

func (t *trainer) changedAll() { t.changedSpan(0, len(t.Weights)) }

func (t *trainer) changedSpan(start, end int) {
	if t.changed != nil {
		t.changed(start, end)
	}
}

func (t *trainer) shuffle() {
	t.random.Shuffle(len(t.order), func(i, j int) { t.order[i], t.order[j] = t.order[j], t.order[i] })
}

func (t *trainer) importance(example int) float64 {
	if t.ExampleWeights == nil {
		return 1
	}
	return t.ExampleWeights[example]
}

func (o *Options) penalty(w []float64) float64 {
	absolute := 0.0
	if o.L1 > 0 {
		for _, x := range w {
			absolute += math.Abs(x)
		}
	}
	return o.L2*kernel.Dot(w, w) + o.L1*absolute
}

func sign(x float64) float64 {
	if x == 0 {
		return 0
	}
	return math.Copysign(1, x)
}

// maxWeight keeps every energy within what the solvers accept.
const maxWeight = 1e50

func checkWeights(w []float64) error { return bounded.Check("weight", w, maxWeight) }
