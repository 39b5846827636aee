package continuous

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/model"
)

const maxRounds = 100

// Result is an assignment with the reals that go with it.
type Result struct {
	factor.Result
	// Reals holds every real, weights included. It is nil without an assignment.
	Reals []float64
}

// tables is the discrete graph's energies at one setting of the shared latents,
// with each factor's own latents minimised out of each entry.
type tables struct {
	*fitter
	allowed  *factor.Allowed
	energies []float64
	minima   [][]float64 // by factor: the own latents of each entry, end to end
	proved   bool        // whether every entry is known to be the minimum
}

func (g *Graph) newTables(allowed *factor.Allowed) *tables {
	return &tables{g.newFitter(), allowed, slices.Clone(g.discrete.Energies()), make([][]float64, len(g.factors)), !g.shared}
}

// entries calls visit for each entry of factor i that is allowed, until it
// returns false.
func (t *tables) entries(i int, visit func(c call, entry int) bool) {
	g := t.g.discrete
	c := call{&t.g.factors[i], make([]int, len(t.g.factors[i].Vars))}
	start, end := g.Span(c.index)
	for entry := range end - start {
		rest, ok := entry, true
		for at, v := range slices.Backward(c.Vars) {
			c.values[at], rest = rest%g.Size(v), rest/g.Size(v)
			ok = ok && t.allowed.Has(v, c.values[at])
		}
		if ok && !visit(c, entry) {
			return
		}
	}
}

// fill computes the tables: all of them at first, and then those that depend on
// shared latents.
func (t *tables) fill(ctx context.Context) error {
	for i, f := range t.g.factors {
		if t.minima[i] != nil && !f.shares {
			continue
		}
		start, end := t.g.discrete.Span(f.index)
		t.minima[i] = make([]float64, (end-start)*len(f.own))
		own := make([]Real, len(f.own))
		for j, at := range f.own {
			own[j] = f.Reals[at]
		}
		t.entries(i, func(c call, entry int) bool {
			t.guess(c, own)
			energy, stationary := t.fit(ctx, []call{c}, own)
			t.energies[start+entry] = energy
			t.proved = t.proved && stationary && (f.Convex || len(own) == 0)
			for j, z := range own {
				t.minima[i][entry*len(own)+j] = t.reals[z]
			}
			return t.err == nil && ctx.Err() == nil
		})
	}
	return cmp.Or(t.err, ctx.Err())
}

func (t *tables) guess(c call, own []Real) {
	for _, z := range own {
		t.reals[z] = t.g.reals[z].start
	}
	if c.Guess == nil {
		return
	}
	t.load(c)
	c.Guess(c.values, t.arguments)
	for j, z := range own {
		r, guess := &t.g.reals[z], t.arguments[c.own[j]]
		if guess > -inf && guess < inf {
			t.reals[z] = min(max(guess, r.low), r.high)
		}
	}
}

// recall sets the own latents of factor i to their minimum at an entry.
func (t *tables) recall(i, entry int) {
	f := &t.g.factors[i]
	for j, at := range f.own {
		t.reals[f.Reals[at]] = t.minima[i][entry*len(f.own)+j]
	}
}

// calls returns every factor at the assignment x, with its entry's number.
func (g *Graph) calls(x []int) (calls []call, entries []int) {
	for i := range g.factors {
		c, entry := call{placed: &g.factors[i]}, 0
		for _, v := range c.Vars {
			c.values, entry = append(c.values, x[v]), entry*g.discrete.Size(v)+x[v]
		}
		calls, entries = append(calls, c), append(entries, entry)
	}
	return calls, entries
}

// Energy returns the energy of an assignment and reals, one for each declared.
// It is +Inf where a real is out of bounds.
func (g *Graph) Energy(assignment []int, reals []float64) (float64, error) {
	energy, err := g.discrete.Energy(assignment)
	if err != nil {
		return inf, err
	}
	if len(reals) != len(g.reals) {
		return inf, fmt.Errorf("got %d reals for a graph that has %d", len(reals), len(g.reals))
	}
	for z, r := range g.reals {
		if reals[z] < r.low || reals[z] > r.high {
			return inf, nil
		}
	}
	f := &fitter{g: g, reals: reals}
	calls, _ := g.calls(assignment)
	return energy + f.energy(calls), f.err
}

// Tabulate returns the discrete graph whose tables hold each factor's minimum
// over its own latents, for ranked answers, marginals or any other method. Entries
// that allowed rules out are skipped, so give the same to the query. Shared
// latents make it [factor.ErrNotApplicable].
func (g *Graph) Tabulate(ctx context.Context, allowed *factor.Allowed) (*factor.Graph, error) {
	t, err := g.tabulate(ctx, allowed)
	if err != nil {
		return nil, err
	}
	return g.discrete.WithEnergies(t.energies)
}

func (g *Graph) tabulate(ctx context.Context, allowed *factor.Allowed) (*tables, error) {
	if g.shared {
		return nil, fmt.Errorf("%w: factors share a real latent variable", factor.ErrNotApplicable)
	}
	if err := g.discrete.CheckAllowed(allowed); err != nil {
		return nil, err
	}
	t := g.newTables(allowed)
	return t, t.fill(ctx)
}

// Minimize finds the assignment and latents of least energy. Where every latent
// belongs to one factor, it solves the graph of [Graph.Tabulate]. Otherwise it
// alternates between the assignment and the latents until neither gains, which
// proves nothing; with a Start, it fits the latents to that first.
func (g *Graph) Minimize(ctx context.Context, q factor.Query) (Result, error) {
	method := "tabulated"
	if g.shared {
		method = "alternating"
	}
	best, none := Result{Result: model.Unanswered(method)}, Result{Result: model.Unanswered(method)}
	if err := g.discrete.CheckAllowed(q.Allowed); err != nil {
		return none, err
	}
	t := g.newTables(q.Allowed)
	offer := func(x []int, bound float64) error {
		calls, _ := g.calls(x)
		t.fit(ctx, calls, g.latents())
		energy, err := g.Energy(x, t.reals)
		if err = cmp.Or(t.err, err); err != nil || energy > best.Energy || energy == inf {
			return err
		}
		best = Result{factor.Result{Status: factor.Feasible, Method: method, Assignment: slices.Clone(x), Energy: energy, Bound: min(bound, energy)}, slices.Clone(t.reals)}
		if energy-bound <= factor.Tolerance(energy) {
			best.Status = factor.Optimal
		}
		if q.Progress != nil {
			q.Progress(best.Result)
		}
		return nil
	}
	if q.Start != nil {
		if err := g.discrete.CheckAssignment(q.Start); err != nil {
			return none, fmt.Errorf("start: %w", err)
		}
		if allows(q.Allowed, q.Start) {
			if err := offer(q.Start, -inf); err != nil {
				return none, err
			}
		}
	}
	for range maxRounds {
		before := best.Energy
		found, err := t.solve(ctx, factor.Query{Allowed: q.Allowed, Start: best.Assignment, Seed: q.Seed, Threads: q.Threads})
		switch {
		case err != nil && t.err == nil && ctx.Err() != nil:
			return best, nil
		case err != nil:
			return none, err
		case found.Status == factor.Infeasible:
			none.Status, none.Bound, none.Reason = found.Status, found.Bound, found.Reason
			return none, nil
		case found.Assignment == nil:
			return best, nil
		case !t.proved:
			found.Bound = -inf
		}
		if err := offer(found.Assignment, found.Bound); err != nil {
			return none, err
		}
		if !g.shared || before-best.Energy <= factor.Tolerance(best.Energy) {
			break
		}
	}
	return best, nil
}

// solve fills the tables, minimises over them, and recalls the winner's latents.
func (t *tables) solve(ctx context.Context, q factor.Query) (found factor.Result, err error) {
	if err := t.fill(ctx); err != nil {
		return found, err
	}
	g, err := t.g.discrete.WithEnergies(t.energies)
	if err != nil {
		return found, err
	}
	if found, err = infer.Minimize(ctx, g, q); found.Assignment != nil {
		_, entries := t.g.calls(found.Assignment)
		for i, entry := range entries {
			t.recall(i, entry)
		}
	}
	return found, err
}

// latents lists those that some factor depends on.
func (g *Graph) latents() (latents []Real) {
	for z, r := range g.reals {
		if r.weight < 0 && r.factors > 0 {
			latents = append(latents, Real(z))
		}
	}
	return latents
}

func allows(allowed *factor.Allowed, x []int) bool {
	for v, value := range x {
		if !allowed.Has(factor.Var(v), value) {
			return false
		}
	}
	return true
}
