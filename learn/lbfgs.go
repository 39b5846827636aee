package learn

import (
	"cmp"
	"errors"
	"math"

	"github.com/ebfg/ebfg/internal/kernel"
)

// lbfgs is L-BFGS, and with L1 it is OWL-QN (Andrew and Gao 2007).
func (t *trainer) lbfgs() error {
	const window, limit = 10, 1000
	scale, err := t.scales()
	if err != nil {
		return err
	}
	q := newQuasiNewton(t, scale)
	value, _, err := q.evaluate(nil)
	if err != nil {
		return err
	}
	t.report.Objective = value
	values, tolerance := []float64{value}, cmp.Or(t.Tolerance, 1e-5)
	if q.remember(nil) {
		t.report.Stop = Converged
	}
	for t.report.Stop == "" {
		fresh := len(q.pairs) == 0
		step, slope := q.direct()
		moved, err := q.search(step, slope)
		if err != nil {
			return err
		}
		if !moved {
			if -slope <= tolerance*value {
				t.report.Stop = Converged
			} else if fresh {
				t.report.Stop = Stalled
			}
			// Otherwise forget the past, and try straight downhill.
			q.pairs, q.unused = nil, append(append(q.unused, q.pairs...), step)
			continue
		}
		stationary := q.remember(step)
		value, values = t.report.Objective, append(values, t.report.Objective)
		if at := len(values) - 1 - window; stationary || at >= 0 && values[at]-value <= tolerance*value {
			t.report.Stop = Converged
		}
		if err := t.iterated(limit); err != nil {
			return err
		}
	}
	return nil
}

// evaluate returns the objective and fills the gradient of its smooth part. Along
// a step it also returns the slope or, with L1, the change that was predicted.
func (q *quasiNewton) evaluate(step *pair) (value, slope float64, err error) {
	q.changedAll()
	loss, err := q.sum(q.order, over(q.gradient))
	if err != nil {
		return inf, 0, err
	}
	sums := q.pass(2, func(b block, sums []float64) {
		w, g := b.of(q.Weights), b.of(q.gradient)
		kernel.AddScaled(g, w, 2*q.L2)
		sums[0] += q.penalty(w)
		switch {
		case step == nil:
		case q.L1 == 0:
			sums[1] += step.s.dot(b, g)
		default:
			kernel.Sub(b.scratch[1], w, b.of(q.origin))
			sums[1] += kernel.Dot(q.steepest(b, q.origin, q.previous), b.scratch[1])
		}
	})
	if math.IsNaN(loss + sums[0] + sums[1]) {
		return inf, 0, errors.New("the gradient is not a number: are the features too large?")
	}
	return loss + sums[0], sums[1], nil
}

// search finds a point along a step with enough decrease, going further while the
// slope stays steep. Unless it has moved, the weights are where they were.
func (q *quasiNewton) search(step *pair, slope float64) (moved bool, err error) {
	const trials, decrease, flatten, precision = 40, 1e-4, 0.9, 1e-15
	start, length, shortened := q.report.Objective, 1.0, false
	for trial := 0; trial < trials && -length*slope > precision*start; trial++ {
		if trial > 0 {
			q.pass(0, func(b block, _ []float64) { q.move(b, step, length) })
		}
		var value, along float64
		if value, along, err = q.evaluate(step); err != nil {
			break
		}
		predicted := length * slope
		if q.L1 > 0 {
			predicted = along
		}
		switch {
		case value > start+decrease*predicted || value >= start:
			// Back to the minimum of a parabola, within reason.
			length *= min(max(-length*slope/(2*(value-start-length*slope)), 0.1), 0.5)
			shortened = true
		case q.L1 == 0 && along < flatten*slope && !shortened && trial < trials/2:
			length *= 4
		default:
			q.report.Objective = value
			return true, nil
		}
	}
	copy(q.Weights, q.origin)
	return false, err
}

// move sets a block of the weights to a point along a step, and clears its gradient.
func (q *quasiNewton) move(b block, step *pair, length float64) {
	w, origin := b.of(q.Weights), b.of(q.origin)
	copy(w, origin)
	step.s.addTo(w, b, length)
	clear(b.of(q.gradient))
	for j := 0; q.L1 > 0 && j < len(w); j++ {
		if origin[j]*w[j] < 0 {
			w[j] = 0
		}
	}
}
