package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/topo"
)

// Reduction is the model of one query, and the way back to its graph.
type Reduction struct {
	*Model
	Graph  *factor.Graph
	Origin []factor.Var // each model variable in the graph

	allowed *factor.Allowed
	index   []int32    // each graph variable in the model, or ^value where fixed
	members topo.Lists // the graph's factors in each of the model's
	group   []int32    // the reverse; -1 for a factor with at most one free variable
	calls   calls
	broken  int // the first factor that the evidence alone breaks, or -1
	walker  walker
	scaled  map[scaledTable]stored
}

type scaledTable struct {
	start  int
	weight float64
}

// Reduce applies the allowed values to g. It calls only the callbacks that are
// left with at most one free variable.
func Reduce(g *factor.Graph, allowed *factor.Allowed) (*Reduction, error) {
	if g == nil {
		return nil, errors.New("the graph is nil")
	}
	if err := g.CheckAllowed(allowed); err != nil {
		return nil, err
	}
	r := &Reduction{allowed: allowed.Clone(), index: make([]int32, g.NumVars()), Origin: make([]factor.Var, 0, g.NumVars())}
	for v := range factor.Var(g.NumVars()) {
		if value, fixed := allowed.Fixed(v); fixed || g.Size(v) == 1 && allowed.Has(v, 0) {
			r.index[v] = ^int32(value)
		} else {
			r.index[v] = int32(len(r.Origin))
			r.Origin = append(r.Origin, v)
		}
	}
	r.Model = New(len(r.Origin), func(v int32) int { return g.Size(r.Origin[v]) })
	r.Scopes, r.group = topo.Merge(g.NumFactors(), func(f int) ([]factor.Var, bool) {
		fn, _ := g.Function(f)
		_, apart := fn.(factor.Messenger)
		return g.Scope(f), !apart
	}, r.index)
	r.members = topo.GroupBy(r.group, r.Scopes.Len())
	r.factors, r.pools = kernel.Make[stored](r.Scopes.Len()), make([][]float64, 2)
	r.Finish()
	return r, r.Load(g, g.Energies())
}

// Load computes the model's numbers afresh, for a graph of the same topology
// and energies of its shape. Tables keep pointing into energies. Callbacks that
// were tabulated are callbacks again.
func (r *Reduction) Load(g *factor.Graph, energies []float64) error {
	r.Graph, r.calls.graph, r.calls.err = g, g, nil
	r.pools[0], r.pools[1], r.functions = energies, r.pools[1][:0], r.functions[:0]
	clear(r.scaled)
	clear(r.Unary)
	if r.allowed != nil {
		for v, origin := range r.Origin {
			for value := range r.Sizes.Of(int32(v)) {
				if !r.allowed.Has(origin, value) {
					r.Row(r.Unary, int32(v))[value] = inf
				}
			}
		}
	}
	var constant kernel.Total
	r.broken = -1
	for f, set := range r.group {
		if set >= 0 {
			continue
		}
		if scope := r.freeVariable(f); scope != nil {
			r.accumulate(r.Row(r.Unary, scope[0]), scope, f)
			continue
		}
		e := r.walker.constant[:]
		e[0] = 0
		r.accumulate(e, nil, f)
		if constant.Add(e[0]); e[0] == inf && r.broken < 0 {
			r.broken = f
		}
	}
	r.Constant = constant.Value()
	for f := range int32(len(r.factors)) {
		r.factors[f] = r.merge(r.Scopes.At(f), r.members.At(f))
	}
	return r.calls.err
}

// freeVariable returns the model's scope of a narrow factor.
func (r *Reduction) freeVariable(f int) []int32 {
	for _, v := range r.Graph.Scope(f) {
		if r.index[v] >= 0 {
			return r.index[v : v+1]
		}
	}
	return nil
}

func (r *Reduction) merge(scope, members []int32) stored {
	g, first := r.Graph, int(members[0])
	if kind := g.Kind(first); len(members) == 1 && kind != factor.Custom && len(g.Scope(first)) == len(scope) {
		return r.weighted(first)
	}
	size := r.Sizes.Product(scope)
	has := func(kind factor.Kind) bool {
		return slices.ContainsFunc(members, func(f int32) bool { return g.Kind(int(f)) == kind })
	}
	if has(factor.Custom) || size > MaxTabulated && !has(factor.Table) || int(size)+len(r.pools[1]) > factor.MaxEntries {
		r.functions = append(r.functions, r.function(scope, members))
		return stored{start: int32(len(r.functions) - 1), kind: factor.Custom}
	}
	s := r.allocate(int(size))
	for _, f := range members {
		r.accumulate(r.pools[1][s.start:s.end], scope, int(f))
	}
	return s
}

// weighted uses a factor's numbers in place, or one scaled copy for all the
// factors that share them and the weight.
func (r *Reduction) weighted(f int) stored {
	start, end := r.Graph.Span(f)
	key := scaledTable{start, r.Graph.Weight(f)}
	if key.weight == 1 {
		return stored{int32(start), int32(end), 0, r.Graph.Kind(f)}
	}
	s, ok := r.scaled[key]
	if !ok {
		s = r.allocate(end - start)
		s.kind = r.Graph.Kind(f)
		for i, e := range r.pools[0][start:end] {
			r.pools[1][int(s.start)+i] = weigh(e, key.weight)
		}
		if r.scaled == nil {
			r.scaled = map[scaledTable]stored{}
		}
		r.scaled[key] = s
	}
	return s
}

func (r *Reduction) function(scope, members []int32) *Function {
	g, fn := r.Graph, &Function{calls: &r.calls}
	for at, v := range scope {
		r.walker.positions(r.NumVars())[v] = int32(at)
	}
	free := 0
	for _, f := range members {
		vars := g.Scope(int(f))
		p := part{int(f), make([]int32, len(vars)), make([]int, len(vars))}
		for i, v := range vars {
			if p.position[i], p.values[i] = -1, int(^r.index[v]); r.index[v] >= 0 {
				p.position[i] = r.walker.position[r.index[v]]
				free++
			}
		}
		fn.parts = append(fn.parts, p)
	}
	// A messenger would take a repeated variable for two.
	p := fn.parts[0]
	custom, _ := g.Function(p.factor)
	if messenger, ok := custom.(factor.Messenger); ok && free == len(scope) {
		fn.messenger = messenger
		for i, v := range g.Scope(p.factor) {
			in := slices.Repeat([]float64{inf}, g.Size(v))
			if p.position[i] < 0 {
				in[p.values[i]] = 0
			}
			fn.in, fn.out = append(fn.in, in), append(fn.out, make([]float64, len(in)))
		}
	}
	return fn
}

// Err returns the first fault of a callback. Check it before trusting a result.
func (r *Reduction) Err() error {
	r.calls.Lock()
	defer r.calls.Unlock()
	return r.calls.err
}

// Index returns the model's variable for one of the graph's or, where it is
// fixed, -1 and its value.
func (r *Reduction) Index(v factor.Var) (index int32, value int) {
	if r.index[v] < 0 {
		return -1, int(^r.index[v])
	}
	return r.index[v], 0
}

// Expand returns the graph's assignment for one of the model's.
func (r *Reduction) Expand(x []int) []int {
	return r.ExpandInto(make([]int, len(r.index)), x)
}

// ExpandInto is [Reduction.Expand] into full.
func (r *Reduction) ExpandInto(full, x []int) []int {
	for v, index := range r.index {
		if full[v] = int(^index); index >= 0 {
			full[v] = x[index]
		}
	}
	return full
}

// Restrict returns the model's assignment for one of the graph's.
func (r *Reduction) Restrict(full []int) []int {
	x := make([]int, len(r.Origin))
	for v, origin := range r.Origin {
		x[v] = full[origin]
	}
	return x
}

// ExpandRows returns a row for each of the graph's variables, from values shaped
// like Unary. A fixed variable has on at its value and off elsewhere.
func (r *Reduction) ExpandRows(values []float64, on, off float64) [][]float64 {
	rows := make([][]float64, len(r.index))
	for v, index := range r.index {
		if index >= 0 {
			rows[v] = slices.Clip(r.Row(values, index))
		} else {
			rows[v] = slices.Repeat([]float64{off}, r.Graph.Size(factor.Var(v)))
			rows[v][^index] = on
		}
	}
	return rows
}

// Reason says why the query is infeasible: by a factor that the evidence breaks,
// or else by the model's variable dead, if that is not negative.
func (r *Reduction) Reason(dead int32) string {
	g := r.Graph
	if r.broken >= 0 {
		var values []string
		for _, v := range g.Scope(r.broken) {
			values = append(values, g.Name(v)+"="+g.ValueName(v, int(^r.index[v])))
		}
		return fmt.Sprintf("factor %s forbids (%s)", g.FactorName(r.broken), strings.Join(values, ", "))
	}
	if dead >= 0 {
		return fmt.Sprintf("no value is left for variable %s", g.Name(r.Origin[dead]))
	}
	return ""
}

// Infeasible returns [factor.ErrInfeasible] with its [Reduction.Reason], unless
// a callback's fault is the cause.
func (r *Reduction) Infeasible(dead int32) error {
	if err := r.Err(); err != nil {
		return err
	}
	if reason := r.Reason(dead); reason != "" {
		return fmt.Errorf("%w: %s", factor.ErrInfeasible, reason)
	}
	return factor.ErrInfeasible
}
