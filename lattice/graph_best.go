package lattice

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/queue"
)

// costToGo returns the least energy from each node to the end of a path.
func (g *Graph) costToGo(ctx context.Context) ([]float64, error) {
	if err := g.checkAcyclic(); err != nil {
		return nil, err
	}
	togo := pick(ctx, g.final, nil)
	for _, r := range slices.Backward(g.runs) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if r.width > 0 {
			kernel.MinPlusRows(togo[r.low:r.high], togo[r.target:][:r.width], g.energies[g.first[r.low]:])
		} else {
			relax(togo, int(r.low), g.first[r.low:r.high+1], g.to, g.energies)
		}
	}
	if togo[g.start] == inf {
		return nil, errNoPath
	}
	return togo, nil
}

// relax lowers the cost to go of the nodes from low on, whose arcs first delimits.
func relax(togo []float64, low int, first, to []int32, energies []float64) {
	energies = energies[:len(to)]
	for i := len(first) - 2; i >= 0; i-- {
		least := togo[low+i]
		// The nearest node was worked out last, and is usually listed first.
		for a, end := int(first[i+1])-1, int(first[i]); a >= end; a-- {
			least = min(least, energies[a]+togo[to[a]])
		}
		togo[low+i] = least
	}
}

// bestArc returns the first choice at v that gives its cost to go.
func (g *Graph) bestArc(togo []float64, v int32) int32 {
	if g.final[v] > togo[v] {
		to, energies := g.row(v)
		for i, e := range energies {
			if e+togo[to[i]] == togo[v] {
				return g.first[v] + int32(i)
			}
		}
	}
	return stop
}

// Viterbi returns the path of least energy. Of equal paths it takes the one that
// ends, or has the lower-numbered arc, where they part.
func (g *Graph) Viterbi(ctx context.Context) (Path, error) {
	togo, err := g.costToGo(ctx)
	if err != nil {
		return Path{Energy: inf}, err
	}
	return g.walk(ctx, func(v int32) int32 { return g.bestArc(togo, v) })
}

// AStar returns the path of least energy, and visits only the nodes that might be on
// it. Energies may be negative. The heuristic is a lower bound on the energy from a
// node to the end of a path, final energy included; −Inf is always safe, and nil
// stands for the exact value. One that is too high can give a wrong answer, and is an
// error where the search sees it.
func (g *Graph) AStar(ctx context.Context, heuristic func(node int) float64) (Path, error) {
	if heuristic == nil || g.checkAcyclic() != nil {
		return g.Viterbi(ctx)
	}
	s := bestFirst{g: g, heuristic: heuristic, bound: -inf, visits: make([]visit, g.end()+1)}
	s.open.Reset(len(s.visits))
	for s.reach(g.start, visit{}); s.open.Len() > 0 && s.err == nil; {
		if err := ctx.Err(); err != nil {
			return Path{Energy: inf}, err
		}
		var v int32
		if v, s.bound = s.open.Pop(); v == g.end() {
			return s.conclude(ctx)
		}
		spent := s.visits[v].spent
		s.reach(g.end(), visit{from: v, arc: stop, spent: spent + g.final[v]})
		for a := g.first[v]; a < g.first[v+1] && going(ctx, a); a++ {
			s.reach(g.to[a], visit{from: v, arc: a, spent: spent + g.energies[a]})
		}
	}
	return Path{Energy: inf}, cmp.Or(s.err, ctx.Err(), errNoPath)
}

type bestFirst struct {
	g         *Graph
	heuristic func(node int) float64
	visits    []visit
	open      queue.Indexed
	bound     float64 // the highest key taken so far
	err       error
}

// visit is the best known way into a node.
type visit struct {
	from, arc       int32
	spent, estimate float64
	seen            bool
}

func (s *bestFirst) reach(v int32, way visit) {
	old := &s.visits[v]
	if way.spent == inf || old.seen && old.spent <= way.spent {
		return
	}
	if way.estimate, way.seen = old.estimate, true; !old.seen && v != s.g.end() {
		node := s.g.nodes.number(v)
		if way.estimate = s.heuristic(node); math.IsNaN(way.estimate) {
			s.err = fmt.Errorf("the heuristic gave NaN at node %d", node)
		}
	}
	// Nodes under the bound tie, and so leave in topological order. Otherwise an
	// inconsistent heuristic could reopen them exponentially often.
	if *old = way; way.estimate < inf {
		s.open.Set(v, max(way.spent+way.estimate, s.bound))
	}
}

func (s *bestFirst) conclude(ctx context.Context) (Path, error) {
	leave := make([]int32, s.g.end())
	for v := s.g.end(); v != s.g.start; v = s.visits[v].from {
		leave[s.visits[v].from] = s.visits[v].arc
	}
	p, err := s.g.walk(ctx, func(v int32) int32 { return leave[v] })
	if s.bound > p.Energy+factor.Tolerance(p.Energy)*1e3 {
		return Path{Energy: inf}, fmt.Errorf("the heuristic is too high: it bounds the energy by %v, and a path has %v", s.bound, p.Energy)
	}
	return p, err
}
