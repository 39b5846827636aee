package continuous

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/ebfg/ebfg/factor"
)

const (
	// A point is stationary where no derivative exceeds this share of √(1 + |E|).
	flatness = 1e-6
	// The step of central differences that balances their two errors.
	differenceStep = 6e-6
	maxEvaluations = 2000
	// Nelder-Mead, which crosses kinks, is no use on more latents than this.
	maxSimplex = 16
)

// value maps the whole line smoothly onto the bounds, so that the optimiser needs
// to know nothing of them. It returns the slope too.
func (r *realVar) value(u float64) (z, slope float64) {
	switch root := math.Hypot(u, 1); {
	case r.low > -inf && r.high < inf:
		half := r.high/2 - r.low/2
		sin, cos := math.Sincos(u)
		return min(max(r.low+half*(1+sin), r.low), r.high), half * cos
	case r.low > -inf:
		return r.low + (root - 1), u / root
	case r.high < inf:
		return r.high - (root - 1), -u / root
	}
	return u, 1
}

// free inverts value. It stays just off a bound, where every slope is 0.
func (r *realVar) free(z float64) float64 {
	const margin = 1e-3
	switch {
	case r.low > -inf && r.high < inf:
		sin := (z-r.low)/(r.high/2-r.low/2) - 1
		return min(max(math.Asin(min(max(sin, -1), 1)), margin-math.Pi/2), math.Pi/2-margin)
	case r.low > -inf || r.high < inf:
		distance := max(0, min(z-r.low, r.high-z))
		return max(math.Sqrt(distance*(distance+2)), margin)
	}
	return z
}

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

func (f *fitter) energy(calls []call) (sum float64) {
	for _, c := range calls {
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

// steepest returns the most that the tangent in f.byReal falls over a unit step
// of one latent, cut short by its bounds.
func (f *fitter) steepest(latents []Real) (fall float64) {
	for _, z := range latents {
		r, slope := &f.g.reals[z], f.byReal[z]
		fall = max(fall, slope*min(1, f.reals[z]-r.low), -slope*min(1, r.high-f.reals[z]))
	}
	return fall
}

// fit lowers the energy of calls over some latents, and leaves f.reals at the
// best point seen. It reports whether that is stationary.
func (f *fitter) fit(ctx context.Context, calls []call, latents []Real) (energy float64, stationary bool) {
	if energy = f.energy(calls); len(latents) == 0 || energy == inf {
		return energy, true
	}
	best, u, slopes := make([]float64, len(latents)), make([]float64, len(latents)), make([]float64, len(latents))
	move := func(u []float64) {
		for i, z := range latents {
			f.reals[z], slopes[i] = f.g.reals[z].value(u[i])
		}
	}
	restart := func() []float64 {
		for i, z := range latents {
			u[i] = f.g.reals[z].free(best[i])
		}
		return u
	}
	keep := func() {
		for i, z := range latents {
			best[i] = f.reals[z]
		}
	}
	// Stationary is judged where the search itself got lowest: that differs from
	// best only where the start lay on a bound.
	lowest, lowestAt := inf, make([]float64, len(latents))
	problem := optimize.Problem{
		Func: func(u []float64) float64 {
			if floats.HasNaN(u) {
				return inf
			}
			move(u)
			e := f.energy(calls)
			if e < lowest {
				lowest = e
				copy(lowestAt, u)
			}
			if e < energy {
				energy = e
				keep()
			}
			return e
		},
		Grad: func(gradient, u []float64) {
			move(u)
			for _, z := range latents {
				f.byReal[z] = 0
			}
			for _, c := range calls {
				f.addGradient(c, 1, false)
			}
			for i, z := range latents {
				gradient[i] = f.byReal[z] * slopes[i]
			}
		},
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, cmp.Or(f.err, ctx.Err()) },
	}
	keep()
	gradient := slices.Clone(u)
	flat := func() bool {
		problem.Grad(gradient, lowestAt)
		return lowest < inf && f.steepest(latents) <= flatness*math.Sqrt(1+math.Abs(lowest))
	}
	problem.Func(restart())
	methods := []optimize.Method{&optimize.LBFGS{}, &optimize.NelderMead{}}
	if len(latents) > maxSimplex {
		methods = methods[:1]
	}
	for stationary = flat(); !stationary && len(methods) > 0 && f.err == nil && ctx.Err() == nil; methods = methods[1:] {
		// A failed line search is no fault: the best point seen stands.
		_, _ = optimize.Minimize(problem, restart(), &optimize.Settings{
			GradientThreshold: flatness / 100,
			FuncEvaluations:   maxEvaluations,
			Converger:         &optimize.FunctionConverge{Absolute: 1e-13, Relative: 1e-13, Iterations: 30},
		}, methods[0])
		stationary = flat()
	}
	for i, z := range latents {
		f.reals[z] = best[i]
	}
	return energy, stationary
}
