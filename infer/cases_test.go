package infer_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/testgraph"
)

var inf = math.Inf(1)

// known is a small graph on which other engines have gone wrong.
type known struct {
	declare    func(b *factor.Builder)
	assignment []int
	energy     float64
	logZ       float64
	marginals  map[int][]float64
}

func binary(b *factor.Builder, unaries ...[]float64) {
	for _, unary := range unaries {
		if v := b.Var("", 2); unary != nil {
			b.Table(unary, v)
		}
	}
}

func triangle(size int, equal float64) func(*factor.Builder) {
	return func(b *factor.Builder) {
		energies := make([]float64, size*size)
		for i := range size {
			energies[i*size+i] = equal
		}
		for range 3 {
			b.Var("", size)
		}
		for v := range factor.Var(3) {
			b.Table(energies, v, (v+1)%3)
		}
	}
}

var cases = map[string]known{
	"long chain": {func(b *factor.Builder) {
		for v := range factor.Var(1000) {
			if binary(b, []float64{-math.Log(0.1), -math.Log(0.2)}); v > 0 {
				b.Table([]float64{math.Ln2, math.Ln2, math.Ln2, math.Ln2}, v-1, v)
			}
		}
		b.Table([]float64{math.Ln2, math.Ln2}, 0)
	}, nil, 2302.585093, -1897.119985, map[int][]float64{0: {1.0 / 3, 2.0 / 3}, 999: {1.0 / 3, 2.0 / 3}}},
	"all forced": {func(b *factor.Builder) {
		binary(b, []float64{0, inf}, nil, nil)
		b.Table([]float64{0, inf, inf, 0}, 0, 1)
		b.Table([]float64{0, inf, inf, 0}, 1, 2)
	}, []int{0, 0, 0}, 0, 0, map[int][]float64{0: {1, 0}, 1: {1, 0}, 2: {1, 0}}},
	"exp overflows": {func(b *factor.Builder) { binary(b, []float64{-800, -799}) },
		[]int{0}, -800, 800.313262, map[int][]float64{0: {0.731059, 0.268941}}},
	"large is not forbidden": {func(b *factor.Builder) {
		binary(b, []float64{0, 2e9}, []float64{inf, 0})
		b.Table([]float64{0, inf, 0, 0}, 0, 1)
	}, []int{1, 1}, 2e9, -2e9, nil},
	"tied beliefs": {func(b *factor.Builder) {
		binary(b, nil, nil)
		b.Table([]float64{inf, 0, 0, inf}, 0, 1)
	}, nil, 0, math.Ln2, nil},
	"tied triangle":       {triangle(3, 1), nil, 0, math.Log(6 + 18*math.Exp(-1) + 3*math.Exp(-3)), nil},
	"frustrated triangle": {triangle(2, 1), nil, 1, math.Log(6*math.Exp(-1) + 2*math.Exp(-3)), nil},
	"modes are not the minimum": {func(b *factor.Builder) {
		binary(b, nil, nil)
		b.Table([]float64{-math.Log(0.4), inf, -math.Log(0.3), -math.Log(0.3)}, 0, 1)
	}, []int{0, 0}, -math.Log(0.4), 0, map[int][]float64{0: {0.4, 0.6}, 1: {0.7, 0.3}}},
	"factors add up": {func(b *factor.Builder) {
		binary(b, []float64{1, 0})
		b.Table([]float64{1, 0}, 0)
		b.Table([]float64{0, 1.5}, 0)
	}, []int{1}, 1.5, -1.025923, nil},
	"a variable without factors": {func(b *factor.Builder) {
		binary(b, []float64{1, 0}, []float64{0, 2})
		b.Var("", 3)
	}, nil, 0, 1.538802, map[int][]float64{2: {1.0 / 3, 1.0 / 3, 1.0 / 3}}},
	"no variables": {func(b *factor.Builder) { b.Table([]float64{2}) }, []int{}, 2, -2, nil},
}

func TestKnownFaults(t *testing.T) {
	for name, c := range cases {
		g := testgraph.Build(t, c.declare)
		for _, method := range infer.Methods() {
			t.Run(name+"/"+method.Name, func(t *testing.T) {
				if method.Minimize != nil && method.Name != "descent" {
					checkMinimum(t, method, g, c)
				}
				if method.Marginals != nil {
					checkSums(t, method, g, c)
				}
			})
		}
	}
}

func checkMinimum(t *testing.T, method infer.Method, g *factor.Graph, c known) {
	result, err := method.Minimize(t.Context(), g, factor.Query{})
	if errors.Is(err, factor.ErrNotApplicable) && method.Name != "auto" {
		return
	}
	require.NoError(t, err)
	require.InDelta(t, c.energy, result.Energy, 1e-6)
	if c.assignment != nil {
		require.Equal(t, c.assignment, result.Assignment)
	}
}

func checkSums(t *testing.T, method infer.Method, g *factor.Graph, c known) {
	sums, err := method.Marginals(t.Context(), g, factor.Query{})
	if errors.Is(err, factor.ErrNotApplicable) && method.Name != "auto" {
		return
	}
	require.NoError(t, err)
	parts, err := g.Components(nil)
	require.NoError(t, err)
	if len(parts) > 0 && parts[0].Shape == factor.Cyclic && !sums.Exact {
		return
	}
	tolerance := 1e-6
	if method.Name == "gibbs" || method.Name == "minibucket" {
		tolerance = 0.02
	}
	if sums.HasLogZ {
		require.InDelta(t, c.logZ, sums.LogZ, 1e-6)
	}
	for v, want := range c.marginals {
		if require.InDeltaSlice(t, want, sums.P[v], tolerance); want[0] == 1 {
			require.Equal(t, want, sums.P[v])
		}
	}
}

func eachMinimizer(t *testing.T, g *factor.Graph, q factor.Query, check func(name string, result factor.Result)) {
	for _, method := range infer.Methods() {
		if method.Minimize == nil {
			continue
		}
		if result, err := method.Minimize(t.Context(), g, q); !errors.Is(err, factor.ErrNotApplicable) {
			require.NoError(t, err, method.Name)
			check(method.Name, result)
		}
	}
}

func TestInfeasibleIsNeverAnswered(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		a, between, c := b.Var("a", 2), b.Var("b", 2), b.Var("c", 2)
		b.Table([]float64{0, inf, inf, 0}, a, between).Named("equal")
		b.Table([]float64{0, inf, inf, 0}, between, c)
	})
	eachMinimizer(t, g, factor.Query{Allowed: g.Allow().Fix(0, 0).Fix(1, 1)}, func(name string, result factor.Result) {
		require.Equal(t, factor.Infeasible, result.Status, name)
		require.Equal(t, "factor equal forbids (a=0, b=1)", result.Reason)
		require.Nil(t, result.Assignment)
	})
	apart := factor.Query{Allowed: g.Allow().Fix(0, 0).Fix(2, 1)}
	result, err := infer.Minimize(t.Context(), g, apart)
	require.NoError(t, err)
	require.Equal(t, "no value is left for variable b", result.Reason)
	_, err = infer.Marginals(t.Context(), g, apart)
	require.ErrorIs(t, err, factor.ErrInfeasible)

	eachMinimizer(t, testgraph.Build(t, triangle(2, inf)), factor.Query{}, func(name string, result factor.Result) {
		switch name {
		case "auto", "exhaustive", "minsum", "branch", "andor":
			require.Equal(t, factor.Infeasible, result.Status, name)
		case "anneal", "descent", "tempering", "lns", "loopy":
			require.Equal(t, factor.Unknown, result.Status, name)
		}
		require.Nil(t, result.Assignment)
	})
}

func TestTiesGiveOneAnswer(t *testing.T) {
	g := testgraph.Build(t, triangle(3, 0))
	first := map[string][]int{}
	eachMinimizer(t, g, factor.Query{}, func(name string, result factor.Result) { first[name] = result.Assignment })
	eachMinimizer(t, g, factor.Query{Threads: 8}, func(name string, result factor.Result) {
		require.Equal(t, first[name], result.Assignment, name)
	})
	for range 200 {
		result, err := infer.Minimize(t.Context(), g, factor.Query{})
		require.NoError(t, err)
		require.Equal(t, first["auto"], result.Assignment)
	}
}

func TestNothingLeaksBetweenQueries(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		binary(b, []float64{0, 1}, nil)
		b.Table([]float64{0, 5, 5, 0}, 0, 1)
	})
	for want, allowed := range []*factor.Allowed{g.Allow().Fix(1, 1), nil} {
		eachMinimizer(t, g, factor.Query{Allowed: allowed, Start: []int{0, 0}}, func(name string, result factor.Result) {
			require.Equal(t, []int{1 - want, 1 - want}, result.Assignment, name)
			require.Equal(t, float64(1-want), result.Energy, name)
		})
	}
}

func TestRankedEndsWithTheFeasible(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		binary(b, nil, nil)
		b.Table([]float64{0, 1, inf, 1}, 0, 1)
	})
	var energies []float64
	for s, err := range infer.Ranked(t.Context(), g, factor.Query{}) {
		require.NoError(t, err)
		energies = append(energies, s.Energy)
	}
	require.Equal(t, []float64{0, 1, 1}, energies)
}

func TestHugeCallbackIsRefusedWithItsSize(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		scope := make([]factor.Var, 64)
		for i := range scope {
			scope[i] = b.Var("", 2)
		}
		b.Func(func(values []int) (ones float64) {
			for _, value := range values {
				ones += float64(value)
			}
			return ones
		}, scope...)
	})
	for _, name := range []string{"exhaustive", "viterbi", "astar", "minsum", "loopy", "trws", "branch"} {
		method, err := infer.Lookup(name)
		require.NoError(t, err)
		_, err = method.Minimize(t.Context(), g, factor.Query{})
		require.ErrorIs(t, err, factor.ErrNotApplicable, name)
		require.ErrorContains(t, err, "18446744073709551616", name)
	}
	result, err := infer.Minimize(briefly(t), g, factor.Query{})
	require.NoError(t, err)
	require.Equal(t, factor.Feasible, result.Status)
	require.Equal(t, 0.0, result.Energy)
}

func TestCallbackFaultsAreNamed(t *testing.T) {
	for _, bad := range []float64{math.NaN(), -inf} {
		g := testgraph.Build(t, func(b *factor.Builder) {
			binary(b, nil, nil)
			b.Func(func([]int) float64 { return bad }, 0, 1).Named("broken")
		})
		for _, method := range infer.Methods() {
			if method.Minimize != nil {
				_, err := method.Minimize(t.Context(), g, factor.Query{})
				require.ErrorContains(t, err, "factor broken at [", method.Name)
			}
			if method.Marginals != nil {
				_, err := method.Marginals(t.Context(), g, factor.Query{})
				require.ErrorContains(t, err, "factor broken at [", method.Name)
			}
		}
	}
}
