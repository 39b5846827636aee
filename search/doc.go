// Package search finds minima of cyclic factor graphs with a proof.
//
//   - [Branch] is branch and bound on the bound of message passing. It suits graphs
//     whose linear relaxation is close, however wide they are.
//   - [AndOr] is branch and bound on mini-bucket tables. It suits graphs that are a
//     little too wide for a junction tree, however loose the relaxation.
//   - [Cut] is exact for binary submodular energies, and expands labels for metric ones.
//   - [Simplify] shrinks a graph for any solver, keeping its minimum.
//
// Stopped early, the searches return their best assignment and a valid bound. Without
// a deadline they stop after about ten seconds' work. Package infer runs them together.
package search
