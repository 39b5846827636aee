package factor

import "context"

// Function is a factor without a table.
type Function interface {
	// Energy returns the energy at values, one for each variable of the
	// scope. It must always give the same answer, and must neither keep nor
	// change values. One query never calls it from two goroutines at once.
	Energy(values []int) float64
}

// Func makes a callback a [Function].
type Func func(values []int) float64

// Energy calls f.
func (f Func) Energy(values []int) float64 { return f(values) }

// Messenger is a [Function] that passes messages faster than by listing its
// entries, so that message passing can use it at any arity.
type Messenger interface {
	Function
	// Messages sets out[i][a], for each variable i of the scope and each of
	// its values a, to the free energy of the factor plus in[j][value of j]
	// for every other variable j, with i held at a. At temperature 0 that is
	// the minimum, and at 1 it is −log Σ exp(−·). weight multiplies the
	// factor's finite energies. in may hold +Inf, and weight may be
	// negative. A long call should give up with ctx's error once that is done.
	// Any other error fails the query.
	Messages(ctx context.Context, out, in [][]float64, weight, temperature float64) error
}

// Mover is a [Function] that scores a change to one variable without reading the
// others, so that local search is fast at any arity.
type Mover interface {
	Function
	// Track returns a new Tracker for a scope whose variables have these sizes.
	Track(sizes []int) Tracker
}

// Tracker follows one search's values for a [Mover]. Each is used by one
// goroutine, and several may run at once.
type Tracker interface {
	// Reset sets all the values. It must not keep the slice.
	Reset(values []int)
	// Row describes each value a that the variable at position could take. Where
	// the factor allows it, energy[a] is the energy and violation[a] is 0. Where it
	// forbids it, energy[a] is 0 and violation[a] is a whole number from 1 up that
	// says how far off it is, which leads a search out of forbidden states.
	Row(energy, violation []float64, position int)
	// Move changes one value.
	Move(position, value int)
}
