package kernel

import "math"

// Total sums energies with the rounding error carried along, since a million
// terms must still meet a bound to twelve digits. The zero value is 0.
type Total struct{ sum, lost float64 }

// Add adds one energy, which may be +Inf.
func (t *Total) Add(e float64) {
	next := t.sum + e
	rounded := next - t.sum
	t.lost += (t.sum - (next - rounded)) + (e - rounded)
	t.sum = next
}

// Value returns the sum.
func (t *Total) Value() float64 {
	if math.IsInf(t.sum, 0) {
		return t.sum
	}
	return t.sum + t.lost
}
