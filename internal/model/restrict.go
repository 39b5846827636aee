package model

import (
	"context"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/topo"
)

// Restrictor cuts smaller models out of one, in time that follows their size.
type Restrictor struct {
	m       *Model
	local   []int32 // each kept variable's new number, plus one
	scope   []int32
	kept    []int32
	offsets []int
	row     []float64
}

// NewRestrictor returns a restrictor for m, for one goroutine.
func NewRestrictor(m *Model) *Restrictor { return &Restrictor{m: m, local: make([]int32, m.NumVars())} }

// Restrict returns the model on vars, with every other variable held at its value in
// x. values lists the values that each of vars keeps; nil keeps all. Its constant is
// 0: factors that touch none of vars are left out. A factor that is not a table is
// listed where it loses a variable or a value, so it must then be small.
func (r *Restrictor) Restrict(vars []int32, values *topo.Lists, x []int) *Model {
	m := r.m
	if values == nil {
		all := topo.MakeLists(len(vars), 2*len(vars))
		for _, v := range vars {
			for value := range int32(m.Sizes.Of(v)) {
				all.Items = append(all.Items, value)
			}
			all.Add()
		}
		values = &all
	}
	sub := m.Derive(len(vars), func(i int32) int { return len(values.At(i)) })
	links := 0
	for i, v := range vars {
		r.local[v] = int32(i + 1)
		links += len(m.Around.At(v))
	}
	sub.Reserve(links/2, links, 0)
	for i, v := range vars {
		r.row = append(r.row[:0], m.Row(m.Unary, v)...)
		for _, f := range m.Around.At(v) {
			r.scope, r.kept = r.scope[:0], r.kept[:0]
			whole := true
			for _, u := range m.Scopes.At(f) {
				if at := r.local[u] - 1; at >= 0 {
					r.scope, r.kept = append(r.scope, at), append(r.kept, u)
					whole = whole && sub.Sizes.Of(at) == m.Sizes.Of(u)
				} else {
					whole = false
				}
			}
			switch {
			case len(r.kept) == 1:
				m.AddRow(r.row, f, v, x)
			case r.kept[0] != v:
			case whole:
				sub.Borrow(m, f, r.scope...)
			case m.Kind(f) == factor.Table:
				r.slice(sub.AddTable(r.scope...), f, values, x)
			default:
				r.list(sub, sub.AddTable(r.scope...), f, values, x)
			}
		}
		for at, value := range values.At(int32(i)) {
			sub.Row(sub.Unary, int32(i))[at] = r.row[value]
		}
	}
	for _, v := range vars {
		r.local[v] = 0
	}
	return sub.Finish()
}

// slice copies the kept entries of table f, building their places from the last
// variable to the first.
func (r *Restrictor) slice(dst []float64, f int32, values *topo.Lists, x []int) {
	m, scope := r.m, r.m.Scopes.At(f)
	base, stride, firstStride := 0, 1, 0
	r.offsets = append(r.offsets[:0], 0)
	for i := len(scope) - 1; i >= 0; i-- {
		switch u := scope[i]; {
		case r.local[u] == 0:
			base += x[u] * stride
		case u == r.kept[0]:
			firstStride = stride
		default:
			kept, n := values.At(r.local[u]-1), len(r.offsets)
			for _, value := range kept[1:] {
				for _, offset := range r.offsets[:n] {
					r.offsets = append(r.offsets, offset+int(value-kept[0])*stride)
				}
			}
			base += int(kept[0]) * stride
		}
		stride *= m.Sizes.Of(scope[i])
	}
	for _, value := range values.At(r.scope[0]) {
		source := m.Table(f)[base+int(value)*firstStride:]
		for i, offset := range r.offsets {
			dst[i] = source[offset]
		}
		dst = dst[len(r.offsets):]
	}
}

func (r *Restrictor) list(sub *Model, dst []float64, f int32, values *topo.Lists, x []int) {
	saved, digits := make([]int, len(r.kept)), make([]int, len(r.kept))
	for i, u := range r.kept {
		saved[i] = x[u]
	}
	for entry := range dst {
		for i, u := range r.kept {
			x[u] = int(values.At(r.scope[i])[digits[i]])
		}
		dst[entry] = r.m.FactorEnergy(f, x)
		sub.Advance(digits, r.scope)
	}
	for i, u := range r.kept {
		x[u] = saved[i]
	}
}

// Split returns the model of each list of variables in parts, which must be whole
// components. Their constants are 0.
func (m *Model) Split(parts *topo.Lists) []*Model {
	r, models := NewRestrictor(m), make([]*Model, parts.Len())
	for i := range models {
		models[i] = r.Restrict(parts.At(int32(i)), nil, nil)
	}
	return models
}

// WithUnary returns a model that shares all of m but its unaries.
func (m *Model) WithUnary(unary []float64) *Model {
	shared := *m
	shared.Unary = unary
	return &shared
}

// Tables returns m with every factor of at most most entries as a table, unless
// that would take more than total entries.
func (m *Model) Tables(ctx context.Context, most, total float64) *Model {
	listed := func(f int32) bool { return m.Kind(f) != factor.Table && m.Sizes.Product(m.Scopes.At(f)) <= most }
	need := 0.0
	for f := range int32(m.NumFactors()) {
		if listed(f) {
			need += m.Sizes.Product(m.Scopes.At(f))
		}
	}
	if need == 0 || need > total {
		return m
	}
	d := m.Derive(m.NumVars(), m.Sizes.Of)
	d.Constant, d.Around = m.Constant, m.Around
	copy(d.Unary, m.Unary)
	type shape struct {
		stored
		rows, columns int
	}
	first := map[shape]int32{}
	var buffer []float64
	for f := range int32(m.NumFactors()) {
		scope := m.Scopes.At(f)
		key := shape{m.factors[f], m.Sizes.Of(scope[0]), m.Sizes.Of(scope[1])}
		if twin, seen := first[key]; seen {
			d.Borrow(d, twin, scope...)
		} else if listed(f) {
			copy(d.AddTable(scope...), m.Dense(ctx, f, &buffer))
			if len(first) < 1024 {
				first[key] = f
			}
		} else {
			d.Borrow(m, f, scope...)
		}
	}
	if ctx.Err() != nil {
		return m
	}
	return d
}

// SmallTables lists the factors that are cheaper to search as tables.
func (m *Model) SmallTables(ctx context.Context) *Model { return m.Tables(ctx, 1<<10, 1<<23) }

// AllTables reports whether every factor is a table.
func (m *Model) AllTables() bool {
	return !slices.ContainsFunc(m.factors, func(s stored) bool { return s.kind != factor.Table })
}

// CustomWork returns about what it costs to ask each custom factor for a message, or
// a row of energies, once for every variable in it.
func (m *Model) CustomWork() (work float64) {
	for f := int32(0); len(m.functions) > 0 && int(f) < m.NumFactors(); f++ {
		if fn := m.Function(f); fn != nil && fn.HasMessages() {
			work += float64(len(m.Scopes.At(f))) * float64(m.Cost(f))
		}
	}
	return work
}

// Work returns about what reading the whole model costs, in the units of pace.
func (m *Model) Work() float64 {
	return float64(len(m.Unary)) + 10*float64(m.NumVars()) + 10*float64(len(m.Scopes.Items))
}
