// Package minsum passes messages on factor graphs: min-sum for the assignment of
// least energy, and sum-product for log Z and marginals.
//
//   - [Exact] is for forests, and for cyclic graphs narrow enough for a junction tree.
//   - [Loopy] runs the same messages around cycles. It is quick, and promises nothing.
//   - [TRWS] converges, and gives a bound that often proves its answer.
//   - [MiniBucket] bounds and estimates log Z where a junction tree is too large.
//
// Each takes a graph and a query, and none needs settings:
//
//	result, err := minsum.TRWS{}.Minimize(ctx, g, factor.Query{})
//
// A Potts or truncated factor costs O(K) a message, not O(K²). That grows by the
// distance at which it reaches its limit where its weight is negative, and in
// sum-product where it is quadratic or its limit is over 500.
//
// To have a method chosen for you, use package infer.
package minsum
