package continuous

import (
	"context"
	"fmt"
	"math"

	"github.com/ebfg/ebfg/factor"
)

// differenceStep is the step of central differences that balances their two errors.
const differenceStep = 6e-6

// call is a factor at one of its table entries.
type call struct {
	*placed
	values []int
}

// fitter evaluates factors at its reals, and keeps the first fault.
type fitter struct {
	g                *Graph
	reals            []float64
	arguments, slope []float64
	byReal           []float64
	err              error
	search           search
}

func (g *Graph) newFitter() *fitter {
	f := &fitter{g: g, reals: make([]float64, len(g.reals)), byReal: make([]float64, len(g.reals))}
	for z, r := range g.reals {
		f.reals[z] = r.start
	}
	return f
}

func (f *fitter) load(c call) {
	f.arguments = f.arguments[:0]
	for _, z := range c.Reals {
		f.arguments = append(f.arguments, f.reals[z])
	}
}

func (f *fitter) fail(c call, what string, got float64) {
	if f.err == nil {
		f.err = fmt.Errorf("factor %s at values %v and reals %v: %s is %v, not a number within ±%g", c.Name, c.values, f.arguments, what, got, factor.MaxEnergy)
	}
}

// evaluate returns the energy at the loaded arguments. A huge one counts as
// +Inf, since a line search may well overshoot.
func (f *fitter) evaluate(c call) float64 {
	e := c.Energy(c.values, f.arguments)
	if !(e >= -factor.MaxEnergy) {
		f.fail(c, "the energy", e)
	} else if e <= factor.MaxEnergy {
		return e
	}
	return inf
}

// energy is +Inf once ctx is done.
func (f *fitter) energy(ctx context.Context, calls []call) (sum float64) {
	for _, c := range calls {
		if ctx.Err() != nil {
			return inf
		}
		f.load(c)
		sum += f.evaluate(c)
	}
	return sum
}

// addGradient adds to f.byReal scale times the derivative of c by its weights,
// or else by its latents.
func (f *fitter) addGradient(c call, scale float64, weights bool) {
	f.load(c)
	f.slope = append(f.slope[:0], make([]float64, len(c.Reals))...)
	if c.Gradient != nil {
		c.Gradient(f.slope, c.values, f.arguments)
	}
	for at, z := range c.Reals {
		r := &f.g.reals[z]
		if (r.weight >= 0) != weights {
			continue
		}
		if c.Gradient == nil {
			here := f.arguments[at]
			step := differenceStep * max(1, math.Abs(here))
			high, low := min(here+step, r.high), max(here-step, r.low)
			f.arguments[at] = high
			above := f.evaluate(c)
			f.arguments[at] = low
			f.slope[at] = (above - f.evaluate(c)) / (high - low)
			f.arguments[at] = here
		}
		if !(math.Abs(f.slope[at]) <= factor.MaxEnergy) && f.evaluate(c) < inf {
			f.fail(c, "the derivative by "+r.name, f.slope[at])
		}
		f.byReal[z] += scale * f.slope[at]
	}
}
