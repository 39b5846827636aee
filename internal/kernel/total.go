package kernel

import "math"

// Total sums energies with the rounding error carried along, since a million
// terms must still meet a bound to twelve digits. The zero value is 0.
type Total struct{ sum, lost float64 }

// Add adds one energy, which may be +Inf.
func (t *Total) Add(e float64) { *t = t.plus(e) }

// AddAll adds several, faster.
func (t *Total) AddAll(energies []float64) {
	sum := *t // so that it stays in registers
	for _, e := range energies {
		sum = sum.plus(e)
	}
	*t = sum
}

func (t Total) plus(e float64) Total {
	next := t.sum + e
	rounded := next - t.sum
	return Total{next, t.lost + ((t.sum - (next - rounded)) + (e - rounded))}
}

// Value returns the sum.
func (t *Total) Value() float64 {
	if math.IsInf(t.sum, 0) {
		return t.sum
	}
	return t.sum + t.lost
}
