// Package anneal searches and samples factor graphs by local moves.
//
//   - [Annealer] is simulated annealing with restarts.
//   - [Descend] is greedy descent.
//   - [Temper] is parallel tempering, for rugged, dense graphs.
//   - [Neighbourhoods] solves narrow subgraphs exactly, for sparse ones.
//   - [Gibbs] draws samples and estimates marginals.
//
// They take any graph, and keep the energy of every single change up to date, so a
// move costs only its neighbours. From a forbidden state they count broken constraints
// and work their way out. None proves anything: their best status is feasible, and
// where they find nothing it is unknown.
//
// With a deadline the searches, other than [Descend], use all the time. Without one they
// stop after about a second's work, or less on a small graph.
package anneal
