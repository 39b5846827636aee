package lattice

import (
	"context"
	"iter"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/queue"
)

// Ranked yields the paths of finite energy from best to worst, each worked out only
// when asked for. Different paths may spell the same labels. With none, it yields
// [factor.ErrInfeasible]. An error ends the sequence.
func (g *Graph) Ranked(ctx context.Context) iter.Seq2[Path, error] {
	return func(yield func(Path, error) bool) {
		togo, err := g.costToGo(ctx)
		if err != nil {
			yield(Path{Energy: inf}, err)
			return
		}
		for r := newRanking(ctx, g, togo); ctx.Err() == nil; {
			if p, ok := r.next(); ctx.Err() == nil && (!ok || !yield(p, nil)) {
				return
			}
		}
		yield(Path{Energy: inf}, ctx.Err())
	}
}

// ranking sees a path as a few detours, with best arcs everywhere else. Each path
// taken adds at most four candidates, so memory does not grow with paths' length.
type ranking struct {
	ctx   context.Context
	g     *Graph
	togo  []float64
	forks []fork // one for each node met so far
	known []int32
	// The best path is the first forks. Most of any good path runs along it, and is
	// copied or scanned in bulk.
	trunk       []int
	trunkExcess []float64

	lineups    map[int32]*lineup
	taken      []candidate
	candidates queue.Heap[candidate]
	detours    []candidate
	arcs       []int
}

// detour is a choice at a node, and what it costs beyond the best one.
type detour struct {
	arc    int32
	excess float64
}

// lineup is the detours at a node, sorted only as far as they have been asked for.
type lineup struct {
	sorted []detour
	rest   queue.Heap[int32]
}

type fork struct {
	node, best int32
	second     detour
}

// candidate is a path taken before, plus one later detour.
type candidate struct {
	parent     int32
	node, arc  int32
	rank       int32 // among the detours at node
	low, limit int32 // at rank 0, it is the cheapest along the best arcs from low to limit
	energy     float64
}

func newRanking(ctx context.Context, g *Graph, togo []float64) *ranking {
	r := &ranking{ctx: ctx, g: g, togo: togo, known: make([]int32, g.end()), lineups: map[int32]*lineup{}}
	for v := g.start; v != g.end() && ctx.Err() == nil; {
		f := r.forkAt(v)
		if r.trunkExcess = append(r.trunkExcess, f.second.excess); f.best != stop {
			r.trunk = append(r.trunk, g.arcs.number(f.best))
		}
		v = g.follow(f.best)
	}
	return r
}

// fork returns the index of v's two best choices.
func (r *ranking) fork(v int32) int {
	if r.known[v] == 0 {
		f := fork{v, r.g.bestArc(r.togo, v), detour{excess: inf}}
		r.eachDetour(f, func(d detour) {
			if d.excess < f.second.excess {
				f.second = d
			}
		})
		r.forks = append(r.forks, f)
		r.known[v] = int32(len(r.forks))
	}
	return int(r.known[v]) - 1
}

func (r *ranking) forkAt(v int32) fork {
	i := r.fork(v) // first, since it may move the forks
	return r.forks[i]
}

func (r *ranking) eachDetour(f fork, visit func(detour)) {
	g, v := r.g, f.node
	if f.best != stop {
		visit(detour{stop, g.final[v] - r.togo[v]})
	}
	for a := g.first[v]; a < g.first[v+1] && going(r.ctx, a); a++ {
		if a != f.best {
			visit(detour{a, g.energies[a] + r.togo[g.to[a]] - r.togo[v]})
		}
	}
}

// along visits the forks on the best arcs from v up to limit, until they join the
// trunk, and returns the stretch of the trunk that is left.
func (r *ranking) along(v, limit int32, visit func(fork)) (low, high int) {
	for step := int32(0); v != limit && going(r.ctx, step); step++ {
		i := r.fork(v)
		switch {
		case i >= len(r.trunkExcess):
			visit(r.forks[i])
			v = r.g.follow(r.forks[i].best)
		case limit == r.g.end():
			return i, len(r.trunkExcess)
		default:
			return i, r.fork(limit)
		}
	}
	return 0, 0
}

// offerCheapest queues a path with the cheapest detour from v up to limit.
func (r *ranking) offerCheapest(parent, v, limit int32) {
	best := fork{second: detour{excess: inf}}
	low, high := r.along(v, limit, func(f fork) {
		if f.second.excess < best.second.excess {
			best = f
		}
	})
	if least := kernel.Lowest(r.trunkExcess[low:high]); least < best.second.excess {
		best = r.forks[low+slices.Index(r.trunkExcess[low:high], least)]
	}
	r.offer(candidate{parent: parent, node: best.node, low: v, limit: limit}, best.second)
}

func (r *ranking) offer(c candidate, d detour) {
	if d.excess < inf {
		c.arc, c.energy = d.arc, r.taken[c.parent].energy+d.excess
		r.candidates.Push(c, c.energy)
	}
}

// offerSiblings queues what c stood in for: the detours before it, after it, and
// next at its own node.
func (r *ranking) offerSiblings(c candidate) {
	f := r.forkAt(c.node)
	if c.rank == 0 {
		r.offerCheapest(c.parent, c.low, c.node)
		r.offerCheapest(c.parent, r.g.follow(f.best), c.limit)
	}
	l := r.lineups[c.node]
	if l == nil {
		l = &lineup{sorted: []detour{f.second}}
		r.eachDetour(f, func(d detour) {
			if d.arc != f.second.arc && d.excess < inf {
				l.rest.Push(d.arc, d.excess)
			}
		})
		r.lineups[c.node] = l
	}
	if c.rank++; int(c.rank) == len(l.sorted) && l.rest.Len() > 0 {
		arc, excess := l.rest.Pop()
		l.sorted = append(l.sorted, detour{arc, excess})
	}
	if int(c.rank) < len(l.sorted) {
		r.offer(c, l.sorted[c.rank])
	}
}

func (r *ranking) next() (Path, bool) {
	g, last := r.g, int32(len(r.taken)-1)
	switch {
	case last < 0:
		r.taken = append(r.taken, candidate{energy: r.togo[g.start]})
		return r.path(), true
	case last == 0:
		r.offerCheapest(last, g.start, g.end())
	default:
		r.offerSiblings(r.taken[last])
		r.offerCheapest(last, g.follow(r.taken[last].arc), g.end())
	}
	if r.candidates.Len() == 0 {
		return Path{}, false
	}
	c, _ := r.candidates.Pop()
	r.taken = append(r.taken, c)
	return r.path(), true
}

// path spells out the last one taken.
func (r *ranking) path() Path {
	g, last := r.g, int32(len(r.taken)-1)
	r.detours, r.arcs = r.detours[:0], r.arcs[:0]
	for i := last; i > 0; i = r.taken[i].parent {
		r.detours = append(r.detours, r.taken[i])
	}
	take := func(a int32) {
		if a != stop {
			r.arcs = append(r.arcs, g.arcs.number(a))
		}
	}
	v := g.start
	advance := func(limit int32) {
		low, high := r.along(v, limit, func(f fork) { take(f.best) })
		r.arcs = append(r.arcs, r.trunk[low:min(high, len(r.trunk))]...)
	}
	for _, c := range slices.Backward(r.detours) {
		advance(c.node)
		take(c.arc)
		v = g.follow(c.arc)
	}
	advance(g.end())
	return Path{slices.Clone(r.arcs), r.taken[last].energy}
}
