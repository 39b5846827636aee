// Package factor declares energy-based factor graphs.
//
// A graph has discrete variables and factors. Each factor gives an energy to
// the values of a few variables, and the energy of an assignment is the sum
// over all factors. Low is good: p(y) ∝ exp(−E(y)), and +Inf forbids.
//
//	var b factor.Builder
//	sky := b.Enum("sky", "clear", "cloudy")
//	rain := b.Enum("rain", "no", "yes")
//	b.Table([]float64{0, 0.5}, sky)
//	b.Table([]float64{0, 4, 1, 0.7}, sky, rain) // the last variable changes fastest
//	g, err := b.Build()
//
// A built [Graph] is immutable and safe to share. What is known about one case
// goes into an [Allowed], which belongs to the [Query]. Package infer answers
// queries with a [Result] or [Marginals].
package factor
