// Package infer answers queries on any factor graph, with no options to choose.
//
// [Minimize] finds the assignment of least energy, [Marginals] and [LogZ] sum over all
// assignments, and [Ranked] lists them from best to worst. Each looks at the graph that
// is left once the evidence is applied, and picks methods from what it measures.
//
//	q := factor.Query{Allowed: g.Allow().FixByName("grass", "wet")}
//	best, err := infer.Minimize(ctx, g, q)
//	sums, err := infer.Marginals(ctx, g, q)
//
// Forests and narrow graphs are solved exactly. On the rest, provers and local searches
// take turns and share what they find. A context with a deadline says how long they may
// go on; without one they stop after a bounded effort, and one seed gives one result
// whatever the thread count. The result says whether it is proved, and by what.
//
// [Methods] lists the same methods one by one.
package infer
