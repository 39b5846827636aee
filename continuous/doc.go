// Package continuous adds real latent variables to a factor graph.
//
// A [Factor] depends on discrete variables and on reals. Inference minimises over
// both, and the [Result] holds both.
//
//	var b continuous.Builder
//	shape := b.Enum("shape", "flat", "ramp")
//	size := b.Latent("size", 0)
//	b.Add(continuous.Factor{Vars: []factor.Var{shape}, Reals: []continuous.Real{size}, Energy: misfit})
//	g, err := b.Build()
//	result, err := g.Minimize(ctx, factor.Query{})
//
// A latent that only one factor lists is that factor's own. It is minimised out
// of each table entry, which leaves an ordinary graph to be solved as usual. A
// latent that several factors list is shared: inference then alternates between
// the assignment and the latents, and finds only a local minimum.
//
// A real declared by [Builder.Weight] is held still by inference, and [Problem]
// lets package learn train it through the minimum over the latents.
package continuous
