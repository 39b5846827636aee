package testgraph

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
)

// Truth is everything about one query, found by listing every assignment.
type Truth struct {
	Graph   *factor.Graph
	Allowed *factor.Allowed
	// Solutions holds those of finite energy, best first.
	Solutions       []factor.Solution
	Minimum, LogZ   float64
	P, MinMarginals [][]float64
}

// Solve lists every assignment of g.
func Solve(t testing.TB, g *factor.Graph, allowed *factor.Allowed) Truth {
	t.Helper()
	inf := math.Inf(1)
	truth := Truth{Graph: g, Allowed: allowed, Minimum: inf, LogZ: -inf}
	x := make([]int, g.NumVars())
	var list func(v factor.Var)
	list = func(v factor.Var) {
		if int(v) == len(x) {
			energy, err := g.Energy(x)
			if err != nil {
				t.Fatal(err)
			}
			if energy < inf {
				truth.Solutions = append(truth.Solutions, factor.Solution{Assignment: slices.Clone(x), Energy: energy})
			}
			return
		}
		for x[v] = range g.Size(v) {
			if allowed.Has(v, x[v]) {
				list(v + 1)
			}
		}
	}
	list(0)
	for v := range factor.Var(len(x)) {
		truth.P = append(truth.P, make([]float64, g.Size(v)))
		truth.MinMarginals = append(truth.MinMarginals, slices.Repeat([]float64{inf}, g.Size(v)))
	}
	if len(truth.Solutions) == 0 {
		return truth
	}
	slices.SortStableFunc(truth.Solutions, func(a, b factor.Solution) int { return cmp.Compare(a.Energy, b.Energy) })
	truth.Minimum = truth.Solutions[0].Energy
	z := 0.0
	for _, s := range truth.Solutions {
		z += math.Exp(truth.Minimum - s.Energy)
	}
	truth.LogZ = math.Log(z) - truth.Minimum
	for _, s := range truth.Solutions {
		for v, value := range s.Assignment {
			truth.P[v][value] += math.Exp(truth.Minimum-s.Energy) / z
			truth.MinMarginals[v][value] = min(truth.MinMarginals[v][value], s.Energy)
		}
	}
	return truth
}

// Honest fails unless every claim of the result is true.
func (truth Truth) Honest(t testing.TB, result factor.Result) {
	t.Helper()
	require.LessOrEqual(t, result.Bound, truth.Minimum+1e-9*(1+math.Abs(truth.Minimum)), "bound")
	if result.Status == factor.Infeasible {
		require.Empty(t, truth.Solutions, "claimed infeasible")
	}
	if result.Status == factor.Unknown || result.Status == factor.Infeasible {
		require.Nil(t, result.Assignment)
		return
	}
	truth.Scored(t, factor.Solution{Assignment: result.Assignment, Energy: result.Energy})
	if result.Status == factor.Optimal {
		require.InDelta(t, truth.Minimum, result.Energy, factor.Tolerance(truth.Minimum), "claimed optimal")
	}
}

// Scored fails unless the solution is allowed and has the finite energy it claims.
func (truth Truth) Scored(t testing.TB, s factor.Solution) {
	t.Helper()
	energy, err := truth.Graph.Energy(s.Assignment)
	require.NoError(t, err)
	require.InDelta(t, energy, s.Energy, 1e-9*(1+math.Abs(s.Energy)))
	require.Less(t, energy, math.Inf(1))
	for v, value := range s.Assignment {
		require.True(t, truth.Allowed.Has(factor.Var(v), value), "value not allowed")
	}
}

// Proved fails unless the result is honest, and optimal or infeasible.
func (truth Truth) Proved(t testing.TB, result factor.Result) {
	t.Helper()
	truth.Honest(t, result)
	require.Contains(t, []factor.Status{factor.Optimal, factor.Infeasible}, result.Status)
}

// Summed fails unless a call gave the exact sums, or ErrInfeasible where that is so.
func (truth Truth) Summed(t testing.TB, got factor.Marginals, err error) {
	t.Helper()
	if len(truth.Solutions) == 0 {
		require.ErrorIs(t, err, factor.ErrInfeasible)
		return
	}
	require.NoError(t, err)
	require.InDelta(t, truth.LogZ, got.LogZ, 1e-9*(1+math.Abs(truth.LogZ)))
	Close(t, truth.P, got.P, 1e-9)
}

// Close fails unless the rows agree, infinite entries exactly.
func Close(t testing.TB, want, got [][]float64, tolerance float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for v := range want {
		require.Len(t, got[v], len(want[v]))
		for i := range want[v] {
			if got[v][i] != want[v][i] && !(math.Abs(got[v][i]-want[v][i]) <= tolerance) {
				t.Fatalf("row %d is %v, want %v", v, got[v], want[v])
			}
		}
	}
}
