// Package lattice solves trellises, and builds, combines and solves weighted automata.
//
// There are four forms, with the same words for the same operations.
//
//   - A [Tree] is a factor graph without cycles, compiled by [Compile], or any
//     narrow graph, compiled by [CompileJunction].
//   - A [Chain] is the bare trellis under taggers and hidden Markov models: a row
//     of energies for each position, and one shared table.
//   - A [Graph] is built arc by arc, with labels. Graphs combine by [Compose] and the
//     other operations, and gradients flow back through them to the inputs' arcs.
//   - A [Warp] is the implicit grid of dynamic time warping.
//
// Viterbi and AStar find the best path, Ranked lists paths from best to worst, and
// Samples draws them. Sums over all paths give log Z and marginals, which are the
// gradient of −log Z. A Graph may have cycles, as a grammar does, but only one without
// is searched or summed:
//
//	frames, err := lattice.Linear(k, energies)
//	grammar, err := lattice.Bigram(k, transitions)
//	both, err := lattice.Compose(ctx, frames, grammar)
//	best, err := both.Viterbi(ctx)
//	labels := both.Output(best)
package lattice
