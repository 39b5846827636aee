package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/lattice"
)

type chainOracle struct {
	*chainProblem
	k           int
	loaded      int // the version of the transitions
	transitions []float64
	trellis     lattice.Chain
	steps       stepwise

	example       *chainExample
	unary, edited []float64
	target, rival chainBeliefs

	// Backward's scratch space, and what it holds back for flush.
	residual, pairs, heldTable, heldPairs []float64
	held                                  bool
	active                                []int32
}

// chainBeliefs is one path or, if soft, marginals.
type chainBeliefs struct {
	soft      bool
	path      []int
	marginals []float64
	pairs     []float64 // summed over positions, unless the example has edge attributes
}

func newChainOracle(p *chainProblem) *chainOracle {
	k := p.spec.Labels
	return &chainOracle{chainProblem: p, k: k, steps: stepwise{k: k}, pairs: make([]float64, k*k), heldPairs: make([]float64, k*k)}
}

func (o *chainOracle) Load(_ context.Context, example int) error {
	e, k := &o.examples[example], o.k
	if o.example = e; o.loaded != o.version {
		o.transitions, o.loaded = o.transitionTable(o.transitions), o.version
		if err := o.trellis.SetTransitions(k, o.transitions); err != nil {
			return err
		}
	}
	o.unary = kernel.Resize(o.unary, len(e.Labels)*k)
	o.prefetch(o.table, 0)
	clear(o.unary)
	for t := 0; t < len(e.Labels); t += o.run {
		ids, cells, values := o.coldPairs(e, t, min(t+o.run, len(e.Labels)))
		addPairs(o.unary[t*k:], o.weights[o.states.offset:], ids, cells, values)
	}
	for t := range e.Labels {
		if t%prefetchRun == 0 {
			o.prefetch(o.table, t+prefetchRun)
		}
		starts, values := o.hot.at(e.first + t)
		kernel.Gather(o.unary[t*k:][:k], o.table, starts, values)
	}
	o.finishUnary(o.unary, e.Dense)
	o.steps.load(o.Chain, o.transitions, &e.Edges)
	return nil
}

const prefetchRun = 4

// prefetch asks for the hot rows of a few positions from t on, which may be the next
// example's, in a table that has outgrown the caches.
func (o *chainOracle) prefetch(table []float64, t int) {
	const cached = 1 << 16
	if first := o.example.first + t; len(table) > cached && first+prefetchRun <= len(o.hot.Ends) {
		kernel.Prefetch(table, o.hot.IDs[o.hot.start(first):o.hot.start(first+prefetchRun)], min(o.k, 32))
	}
}

func addPairs(rows, weights []float64, ids []int32, cells []uint16, values []float64) {
	cells = cells[:len(ids)]
	if values == nil {
		for i, j := range ids {
			rows[cells[i]] += weights[j]
		}
		return
	}
	for i, j := range ids {
		rows[cells[i]] += values[i] * weights[j]
	}
}

func (o *chainOracle) Free(_ context.Context, q Query) (Answer, error) {
	e, b := o.example, &o.rival
	if q.Over == Target {
		b = &o.target
	}
	b.soft, b.path = false, slices.Grow(b.path[:0], len(e.Labels))[:len(e.Labels)]
	switch {
	case len(e.Labels) == 0:
		return o.empty(q), nil
	case q.Over == Target && !e.latent:
		return Answer{Energy: o.gold()}, nil
	case q.Over == Wrong || q.Over == MostSlack:
		return o.byErrors(q)
	}
	unary := o.unary
	if q.Over == Target {
		unary = o.costs(nil, inf)
		kernel.Add(unary, unary, o.unary)
	} else if q.Margin != 0 {
		unary = o.costs(o.spec.Costs, 1)
		kernel.Affine(unary, unary, -q.Margin, 0)
		kernel.Add(unary, unary, o.unary)
	}
	energy, err := o.solve(b, unary, q.Temperature > 0)
	if errors.Is(err, factor.ErrInfeasible) {
		energy, err = inf, nil
	}
	return Answer{Energy: energy, Latent: e.latent}, err
}

func (o *chainOracle) empty(q Query) Answer {
	if q.Over == Wrong {
		return Answer{Energy: inf}
	}
	return Answer{}
}

func (o *chainOracle) gold() (energy float64) {
	for t, label := range o.example.Labels {
		o.target.path[t] = int(label)
		if energy += o.unary[t*o.k+int(label)]; t > 0 {
			energy += o.steps.into(t)[o.target.path[t-1]*o.k+int(label)]
		}
	}
	return energy
}

// costs returns what each label costs at each position.
func (o *chainOracle) costs(table []float64, wrong float64) []float64 {
	o.edited = kernel.Resize(o.edited, len(o.unary))
	for t := range o.example.Labels {
		costRow(o.edited[t*o.k:][:o.k], o.example.allowed(t), table, wrong)
	}
	return o.edited
}

// costRow fills row with each label's least cost against the allowed ones: from
// a square table or, without one, wrong. No allowed labels means all.
func costRow(row []float64, allowed []int32, table []float64, wrong float64) {
	switch {
	case len(allowed) == 0:
		clear(row)
	case table == nil:
		kernel.Fill(row, wrong)
		for _, label := range allowed {
			row[label] = 0
		}
	default:
		kernel.Fill(row, inf)
		for _, label := range allowed {
			kernel.Min(row, row, table[int(label)*len(row):])
		}
	}
}

func (o *chainOracle) solve(b *chainBeliefs, unary []float64, soft bool) (float64, error) {
	varying := len(o.steps.tables) > 0
	if b.soft = soft; !soft {
		if varying {
			return o.steps.viterbi(b.path, unary), nil
		}
		return o.trellis.Viterbi(b.path, unary)
	}
	b.marginals = kernel.Resize(b.marginals, len(unary))
	b.pairs = kernel.Resize(b.pairs, max(len(o.steps.tables), o.k*o.k))
	if varying {
		return o.steps.sum(b.marginals, b.pairs, unary), nil
	}
	clear(b.pairs)
	logZ, err := o.trellis.ForwardBackward(b.marginals, b.pairs, unary, 1)
	return -logZ, err
}

// byErrors answers the queries that must count a path's wrong labels.
func (o *chainOracle) byErrors(q Query) (Answer, error) {
	path, wrong := o.rival.path, o.costs(nil, 1)
	if q.Over == Wrong {
		energy, _ := o.steps.layered(path, o.unary, wrong, 2, func([]float64) int { return 1 })
		return Answer{Energy: energy}, nil
	}
	const maxStates = 1 << 24
	if o.spec.Costs != nil || float64(len(path)+1)*float64(len(wrong)) > maxStates {
		return Answer{}, unsupported(fmt.Sprintf("slack rescaling on a chain needs Hamming cost, and length²·labels within %d", maxStates))
	}
	energy, errors := o.steps.layered(path, o.unary, wrong, len(path)+1, func(energies []float64) (best int) {
		most := 0.0
		for errors, e := range energies {
			if slack := float64(errors) * (1 + q.TargetEnergy - e); slack > most {
				most, best = slack, errors
			}
		}
		return best
	})
	return Answer{Energy: energy, Cost: float64(errors)}, nil
}
