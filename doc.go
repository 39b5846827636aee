// Package ebfg is an energy-based factor graph engine. The code is in its packages:
//
//   - [github.com/ebfg/ebfg/factor] declares variables and factors.
//   - [github.com/ebfg/ebfg/infer] finds minima and marginals, with no options.
//   - [github.com/ebfg/ebfg/learn] fits weights.
//   - [github.com/ebfg/ebfg/tagger] labels sequences.
//   - [github.com/ebfg/ebfg/lattice] holds trellises and weighted automata.
//   - [github.com/ebfg/ebfg/viz] draws them all.
//   - [github.com/ebfg/ebfg/format] reads model files.
//
// The command is cmd/ebfg, and the manual is in docs.
package ebfg
