package factor

import (
	"context"
	"math"
	"sync"

	"github.com/ebfg/ebfg/internal/kernel"
)

// Rule is a constraint on any number of variables, for [Builder.Custom]. It has no
// table, and passes messages and scores moves from its own structure. A rule is
// hard until it is made [Rule.Soft]. One rule may serve many factors and goroutines.
//
// Rules come from [Parity], [Cardinality], [ExactlyOne] and [AllDifferent]. The
// zero Rule allows everything.
type Rule struct {
	kind      ruleKind
	cost      float64 // of one violation
	odd       bool
	value     int // that is counted
	low, high int
}

type ruleKind uint8

const (
	countRule ruleKind = iota
	parityRule
	distinctRule
)

// Parity requires the values to add up to an odd number, or else an even one. The
// wrong parity is one violation. Its messages are exact, in linear time.
func Parity(odd bool) Rule { return Rule{kind: parityRule, cost: inf, odd: odd} }

// Cardinality requires between low and high of the variables, inclusive, to take
// the value. Each one too few or too many is a violation. Its messages are exact:
// for n variables they take n log n steps at temperature 0, and n·high above it,
// or n·low where high is at least n.
func Cardinality(value, low, high int) Rule {
	// No scope is larger, and the clamp keeps differences from overflowing.
	clamp := func(count int) int { return min(max(count, -MaxEntries-1), MaxEntries+1) }
	return Rule{kind: countRule, cost: inf, value: value, low: clamp(low), high: clamp(high)}
}

// ExactlyOne requires one of the variables, and no more, to take the value.
func ExactlyOne(value int) Rule { return Cardinality(value, 1, 1) }

// AllDifferent requires no two variables to be equal. Each equal pair is a violation.
//
// On up to six variables its messages are exact. On n variables of K values they are
// exact at temperature 0, by matching, in n²·K·log n steps. They are approximate
// above temperature 0, where the sum is a permanent; with a negative cost, where even
// the minimum is intractable; and where n²·K passes 2²⁴, as at 256 variables of 256
// values. The message to a variable then counts only the pairs that hold it, and is
// never above the true one.
func AllDifferent() Rule { return Rule{kind: distinctRule, cost: inf} }

// Soft returns the rule with a cost for each violation, in place of forbidding it.
func (r Rule) Soft(cost float64) Rule {
	r.cost = cost
	return r
}

// price returns the energy of some violations.
func (r Rule) price(violations float64) float64 {
	if violations == 0 {
		return 0
	}
	return violations * r.cost
}

// Energy returns the cost of the violations at values.
func (r Rule) Energy(values []int) float64 {
	switch {
	case !validEnergy(r.cost):
		return r.cost // for the graph to refuse, with the factor's name
	case r.kind == distinctRule:
		return r.price(equalPairs(values))
	}
	count := 0
	for _, value := range values {
		count += r.counts(value)
	}
	return r.price(r.miscount(count))
}

// Messages implements [Messenger].
func (r Rule) Messages(ctx context.Context, out, in [][]float64, weight, temperature float64) error {
	if !validEnergy(r.cost) {
		return energyError(r.cost)
	}
	if r.cost < inf {
		r.cost *= weight
	}
	s := ruleScratches.Get().(*ruleScratch)
	defer ruleScratches.Put(s)
	s.ctx, s.err, s.temperature = ctx, nil, temperature
	switch {
	case r.kind != distinctRule:
		s.counted(r, out, in)
	case temperature == 0 && r.cost >= 0 && matchable(in):
		s.matcher.messages(r, out, in, s)
	case len(in) <= maxSubsetVars:
		s.subsets(r, out, in)
	default:
		s.star(r, out, in)
	}
	s.ctx = nil
	return s.err
}

// ruleScratch is the space for one call, pooled since rules are shared.
type ruleScratch struct {
	ctx         context.Context
	err         error
	temperature float64
	in, out     []sides
	order       []int
	floats      []float64
	matcher     matcher
}

var ruleScratches = sync.Pool{New: func() any { return new(ruleScratch) }}

// stopped reports whether to give up at some step of a loop. A short loop never does.
func (s *ruleScratch) stopped(step int) bool {
	if step%16 == 15 {
		s.err = s.ctx.Err()
	}
	return s.err != nil
}

func fillRows(rows [][]float64, energy float64) {
	for _, row := range rows {
		kernel.Fill(row, energy)
	}
}

// either returns the free energy of a choice between two energies.
func (s *ruleScratch) either(a, b float64) float64 {
	if b < a {
		a, b = b, a
	}
	if s.temperature == 0 || b == inf {
		return a
	}
	return a - s.temperature*math.Log1p(math.Exp((a-b)/s.temperature))
}
