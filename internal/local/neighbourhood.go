package local

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/elim"
	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/pace"
)

// Neighbourhoods improves an assignment by solving narrow subgraphs exactly, with
// the rest held fixed.
type Neighbourhoods struct {
	m       *model.Model
	cutter  *model.Restrictor
	random  *rand.Rand
	ball    []int32
	inBall  []bool
	crossed []bool
	listed  []float64 // by custom factor: the entries of its part in the ball
}

// NewNeighbourhoods returns the moves of m, for one goroutine.
func NewNeighbourhoods(m *model.Model, seed uint64) *Neighbourhoods {
	return &Neighbourhoods{m: m, cutter: model.NewRestrictor(m), random: rand.New(rand.NewPCG(seed, 2)),
		inBall: make([]bool, m.NumVars()), crossed: make([]bool, m.NumFactors()), listed: make([]float64, m.NumFactors())}
}

// Levels is how many sizes of move there are.
const Levels = 7

// Pass makes moves of one level that cover the model about twice, calling improved
// after each that lowers the energy of x. Each level has four times the table size of
// the one before.
func (nb *Neighbourhoods) Pass(meter *pace.Meter, x []int, level int, improved func()) (gained, going bool) {
	values := float64(len(nb.m.Unary)) / float64(len(x))
	limit := max(16, values*values) * math.Pow(4, float64(level))
	for covered := 0; covered < 2*len(x) || covered < 256; covered += len(nb.ball) {
		// Sparse graphs fit far more variables in one width than dense ones, so sizes vary.
		size := int(float64(12*(level+2)*(level+1)) * math.Pow(8, nb.random.Float64()*nb.random.Float64()))
		nb.grow(nb.random.Int32N(int32(len(x))), size)
		better, work := nb.solve(meter, x, limit)
		if better {
			gained = true
			improved()
		}
		if !meter.Spend(work) {
			return gained, false
		}
	}
	return gained, true
}

// grow picks a rough ball of variables around a centre.
func (nb *Neighbourhoods) grow(centre int32, size int) {
	m := nb.m
	nb.ball = nb.ball[:0]
	nb.admit(centre)
	for next := 0; next < len(nb.ball) && len(nb.ball) < size; next++ {
		other := next + nb.random.IntN(min(len(nb.ball)-next, 8))
		nb.ball[next], nb.ball[other] = nb.ball[other], nb.ball[next]
		around := m.Around.At(nb.ball[next])
		for i, turn := 0, nb.random.IntN(len(around)+1); i < len(around) && len(nb.ball) < size; i++ {
			f := around[(i+turn)%len(around)]
			if nb.crossed[f] {
				continue
			}
			nb.crossed[f] = true
			scope := m.Scopes.At(f)
			for j, turn := 0, nb.random.IntN(len(scope)); j < min(len(scope), size); j++ {
				nb.admit(scope[(j+turn)%len(scope)])
			}
		}
	}
	for _, v := range nb.ball {
		nb.inBall[v] = false
		for _, f := range m.Around.At(v) {
			nb.crossed[f], nb.listed[f] = false, 0
		}
	}
}

// admit adds v, unless that would make a custom factor too large to list.
func (nb *Neighbourhoods) admit(v int32) {
	const mostListed = 256
	m, size := nb.m, float64(nb.m.Sizes.Of(v))
	if nb.inBall[v] || slices.ContainsFunc(m.Around.At(v), func(f int32) bool { return nb.listed[f]*size > mostListed }) {
		return
	}
	nb.inBall[v], nb.ball = true, append(nb.ball, v)
	for _, f := range m.Around.At(v) {
		if m.Kind(f) == factor.Custom {
			nb.listed[f] = max(nb.listed[f], 1) * size
		}
	}
}

// solve gives a narrow part of the ball its best values.
func (nb *Neighbourhoods) solve(meter *pace.Meter, x []int, limit float64) (better bool, work float64) {
	ctx := meter.Context()
	ball := nb.cutter.Restrict(nb.ball, nil, x)
	plan := elim.Narrow(ctx, ball, nb.random, limit)
	vars, order, old := make([]int32, len(plan.Order)), make([]int32, len(plan.Order)), make([]int, len(plan.Order))
	for i, v := range plan.Order {
		vars[i], order[i], old[i] = nb.ball[v], int32(i), x[nb.ball[v]]
	}
	part := nb.cutter.Restrict(vars, nil, x)
	tree, err := elim.New(part, order, elim.MaxEntries)
	if work = plan.Effort + 3*ball.Work() + 700*float64(len(vars)); err != nil {
		return false, work
	}
	fresh := make([]int, len(vars))
	work += 1.5 * tree.Arcs()
	if energy, err := tree.Minimize(ctx, fresh); err != nil || energy == inf {
		return false, work
	}
	before, after := part.Energy(old), part.Energy(fresh)
	for i := 0; after <= before && i < len(vars); i++ {
		x[vars[i]] = fresh[i]
	}
	return after < before-1e-9, work
}

// Fuse improves x from another assignment: each connected patch where they differ
// takes the values of whichever is better there.
func (nb *Neighbourhoods) Fuse(x, other []int) (gained bool) {
	m := nb.m
	var factors []int32
	var saved []int
	energy := func() (sum float64) {
		for _, v := range nb.ball {
			sum += m.Row(m.Unary, v)[x[v]]
		}
		for _, f := range factors {
			sum += m.FactorEnergy(f, x)
		}
		return sum
	}
	join := func(v int32) {
		if x[v] != other[v] && !nb.inBall[v] {
			nb.inBall[v], nb.ball, saved = true, append(nb.ball, v), append(saved, x[v])
		}
	}
	for root := range int32(len(x)) {
		nb.ball, factors, saved = nb.ball[:0], factors[:0], saved[:0]
		join(root)
		for next := 0; next < len(nb.ball); next++ {
			for _, f := range m.Around.At(nb.ball[next]) {
				if !nb.crossed[f] {
					nb.crossed[f], factors = true, append(factors, f)
					for _, u := range m.Scopes.At(f) {
						join(u)
					}
				}
			}
		}
		before := energy()
		for _, v := range nb.ball {
			x[v] = other[v]
		}
		if energy() < before-1e-9 {
			gained = true
			continue
		}
		for i, v := range nb.ball {
			x[v] = saved[i]
		}
	}
	clear(nb.inBall)
	clear(nb.crossed)
	return gained
}

// Search is large-neighbourhood search. It polishes the best assignment with ever
// larger moves and, between passes, anneals afresh, polishes that, and fuses the two.
// It runs until the meter runs out or best is closed.
func Search(meter *pace.Meter, l *Landscape, best *model.Best, seed uint64) {
	nb, w := NewNeighbourhoods(l.m, seed), l.NewWalker()
	w.Seed(seed, 0)
	w.Scatter()
	temperatures := w.Range(meter)
	// Scoring a large model after every small gain would cost more than the moves.
	var x []int
	offeredAt := 0.0
	offer := func() {
		if meter.Spent() > offeredAt+20*l.m.Work() {
			offeredAt = meter.Spent()
			best.Offer(x)
		}
	}
	level, sweeps, polishing, exploring := 0, 16.0, 0.0, 0.0
	for going := true; going && !best.Closed(); {
		before := meter.Spent()
		if x = best.Assignment(); x != nil && polishing <= exploring {
			var gained bool
			if gained, going = nb.Pass(meter, x, level, offer); !gained {
				level = min(level+1, Levels-1)
			}
			if leader := best.Assignment(); l.m.Energy(leader) < l.m.Energy(x) {
				nb.Fuse(leader, x)
				x = leader
			}
			best.Offer(x)
			polishing += meter.Spent() - before
			continue
		}
		w.Scatter()
		going, sweeps = w.Anneal(meter, temperatures, int(sweeps), -inf), min(sweeps*1.3, 1<<14)
		if x = slices.Clone(w.Found()); x == nil {
			x = slices.Clone(w.X)
		}
		for own, gained := 0, true; going && own <= min(level, 2) && meter.Spent()-before < 4*sweeps*l.work; {
			if gained, going = nb.Pass(meter, x, own, func() {}); !gained {
				own++
			}
		}
		if leader := best.Assignment(); leader != nil && nb.Fuse(leader, x) {
			x, level = leader, max(level-2, 0)
		}
		best.Offer(x)
		going = going && meter.Spend(10*l.m.Work())
		exploring += meter.Spent() - before
	}
}
