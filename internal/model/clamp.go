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
	// A few long passes are quicker, where they do not read far more than m uses.
	if measure(m.Unary); m.Stored() < 32*len(m.factors) {
		for _, pool := range m.pools {
			measure(pool)
		}
		if magnitude <= 2*SafeRange {
			return 0
		}
		magnitude = 0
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
	wide := false
	m.eachRow(func(energies []float64) {
		low, high := kernel.Span(energies)
		wide = wide || high-low > reach
	})
	if !wide {
		return m
	}
	c := m.Derive(m.NumVars(), m.Sizes.Of)
	c.Constant, c.Scopes, c.Around, c.factors = m.Constant, m.Scopes, m.Around, slices.Clone(m.factors)
	copy(c.Unary, m.Unary)
	copies := map[stored]stored{}
	for f, s := range m.factors {
		if _, ok := copies[s]; !ok && s.kind != factor.Custom {
			own := c.allocate(int(s.end - s.start))
			own.kind = s.kind
			copies[s], c.factors[f] = own, own
			copy(c.Table(int32(f)), m.Table(int32(f)))
		} else if ok {
			c.factors[f] = copies[s]
		}
	}
	c.eachRow(func(energies []float64) {
		ceiling := kernel.Lowest(energies) + reach
		for i, e := range energies {
			if e < inf {
				energies[i] = min(e, ceiling)
			}
		}
	})
	return c
}
