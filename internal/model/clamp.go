package model

import (
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
)

// SafeRange is how far apart energies may lie before moving them between factors, as
// messages do, rounds away more than a proof allows.
const SafeRange = 1e6

// eachRow visits every unary row and every factor's numbers, a run of tied ones once.
func (m *Model) eachRow(visit func(energies []float64)) {
	for v := range int32(m.NumVars()) {
		visit(m.Row(m.Unary, v))
	}
	for f, s := range m.factors {
		if s.kind != factor.Custom && (f == 0 || s != m.factors[f-1]) {
			visit(m.Table(int32(f)))
		}
	}
}

// Noise returns how much rounding may add to a bound from messages on m. It is 0 where
// the tolerance of a proof covers it.
func (m *Model) Noise() float64 {
	magnitude := 0.0
	measure := func(energies []float64) {
		if low, high := kernel.Span(energies); low < inf {
			magnitude = max(magnitude, -low, high)
		}
	}
	for f := int32(0); len(m.functions) > 0 && int(f) < len(m.factors); f++ {
		if fn := m.Function(f); fn != nil && fn.HasMessages() {
			low, high := fn.span()
			magnitude = max(magnitude, -low, high)
		}
	}
	messengers := magnitude
	// A few long passes are quicker, where they do not read far more than m uses.
	if measure(m.Unary); m.Stored() < 32*len(m.factors) {
		for _, pool := range m.pools {
			measure(pool)
		}
		if magnitude <= 2*SafeRange {
			return 0
		}
		magnitude = messengers
	}
	if m.eachRow(measure); magnitude <= 2*SafeRange {
		return 0
	}
	return 1e-14 * magnitude
}

// Relax returns a model to compute bounds on, with its [Model.Noise]. That is m itself
// unless huge energies must be cut down to at most reach above the least of their row or
// table. A lower bound on the result holds for m, and is just as good unless the minimum
// pays for an entry that was cut.
func (m *Model) Relax(reach float64) (relaxed *Model, noise float64) {
	if m.Noise() == 0 {
		return m, 0
	}
	relaxed = m.clamp(reach)
	return relaxed, relaxed.Noise()
}

func (m *Model) clamp(reach float64) *Model {
	c, changed := m.Derive(m.NumVars(), m.Sizes.Of), false
	c.Constant, c.Scopes, c.Around = m.Constant, m.Scopes, m.Around
	c.factors, c.functions = slices.Clone(m.factors), slices.Clip(m.functions)
	wide := func(energies []float64) bool {
		low, high := kernel.Span(energies)
		return high-low > reach
	}
	cut := func(dst, energies []float64) {
		ceiling := kernel.Lowest(energies) + reach
		for i, e := range energies {
			if dst[i] = e; e < inf {
				dst[i] = min(e, ceiling)
			}
		}
		changed = true
	}
	copy(c.Unary, m.Unary)
	for v := range int32(m.NumVars()) {
		if row := c.Row(c.Unary, v); wide(row) {
			cut(row, row)
		}
	}
	tied := map[stored]stored{}
	for f := range int32(len(m.factors)) {
		s := m.factors[f]
		if own, seen := tied[s]; seen {
			c.factors[f] = own
			continue
		}
		if s.kind != factor.Custom && wide(m.Table(f)) {
			c.factors[f] = c.allocate(len(m.Table(f)))
			c.factors[f].kind = s.kind
			cut(c.Table(f), m.Table(f))
		} else if fn := m.Function(f).within(reach); fn != nil {
			c.factors[f].start, c.functions, changed = int32(len(c.functions)), append(c.functions, fn), true
		}
		if len(tied) < 1024 || s.end-s.start > 32 {
			tied[s] = c.factors[f]
		}
	}
	if !changed {
		return m
	}
	return c
}

// within returns a messenger scaled down to energies of at most reach, since its entries
// cannot be cut one by one. It returns nil where there is no need, or that would raise some.
func (fn *Function) within(reach float64) *Function {
	if fn == nil || !fn.HasMessages() {
		return nil
	}
	low, high := fn.span()
	if low < 0 || high <= reach {
		return nil
	}
	scaled := *fn
	scaled.scale *= reach / high
	scaled.span = func() (float64, float64) { return low * reach / high, reach }
	return &scaled
}
