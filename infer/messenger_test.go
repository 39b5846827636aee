package infer_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/minsum"
)

// hidden is a factor of another graph, behind min-sum messages of its own.
type hidden struct {
	g   *factor.Graph
	f   int
	err error
}

func (h hidden) Energy(values []int) float64 {
	energy, err := h.g.FactorEnergy(h.f, values)
	if err != nil {
		return math.NaN()
	}
	return energy
}

func (h hidden) Messages(_ context.Context, out, in [][]float64, weight, _ float64) error {
	entries, values := 1, make([]int, len(in))
	for _, row := range out {
		for value := range row {
			row[value] = inf
		}
		entries *= len(row)
	}
	for entry := range entries {
		for i, row := range in {
			values[i], entry = entry%len(row), entry/len(row)
		}
		for i, row := range out {
			energy := h.Energy(values)
			if energy < inf {
				energy *= weight
			}
			for j, value := range values {
				if j != i {
					energy += in[j][value]
				}
			}
			row[values[i]] = min(row[values[i]], energy)
		}
	}
	return h.err
}

func hide(t *testing.T, g *factor.Graph, err error) *factor.Graph {
	return testgraph.Build(t, func(b *factor.Builder) {
		for v := range factor.Var(g.NumVars()) {
			b.Var("", g.Size(v))
		}
		for f := range g.NumFactors() {
			b.Custom(hidden{g, f, err}, g.Scope(f)...)
		}
	})
}

func TestHugeEnergiesBehindMessagesMakeNoFalseClaim(t *testing.T) {
	trws, err := infer.Lookup("trws")
	require.NoError(t, err)
	for seed := range uint64(30) {
		g := glass(t, seed, 14, 3, 4)
		energies, random := slices.Clone(g.Energies()), rand.New(rand.NewPCG(seed, 1))
		for i := range energies {
			if random.IntN(3) == 0 {
				energies[i] = 1e17
			}
		}
		g, err = g.WithEnergies(energies)
		require.NoError(t, err)
		want, err := minsum.Exact{}.Minimize(t.Context(), g, factor.Query{})
		require.NoError(t, err)
		got, err := trws.Minimize(t.Context(), hide(t, g, nil), factor.Query{})
		require.NoError(t, err)
		require.LessOrEqual(t, got.Bound, want.Energy+factor.Tolerance(want.Energy), seed)
	}
}

func TestMessengersErrorFailsTheQuery(t *testing.T) {
	broken := errors.New("broken")
	_, err := infer.Marginals(t.Context(), hide(t, tree(t, 2, randomParent), broken), factor.Query{})
	require.ErrorIs(t, err, broken)
	require.ErrorContains(t, err, "factor f2")
}

func TestHugeRuleCostsMakeNoFalseClaim(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		truth := testgraph.Solve(t, testgraph.Build(t, func(b *factor.Builder) {
			// On seven variables a rule is too large to be listed for speed.
			n := 3 + 4*int(seed%2)
			for v := range factor.Var(n) {
				unary := []float64{20 * random.NormFloat64(), 20 * random.NormFloat64(), 20 * random.NormFloat64()}
				unary[random.IntN(3)] += []float64{0, inf}[random.IntN(2)]
				b.Table(unary, b.Var("", 3))
				b.Potts(random.NormFloat64(), v, v/2)
			}
			for range 1 + random.IntN(3) {
				var scope []factor.Var
				for _, v := range random.Perm(n)[:max(2+random.IntN(n-1), random.IntN(2)*n)] {
					scope = append(scope, factor.Var(v))
				}
				rule := []factor.Rule{factor.Parity(true), factor.ExactlyOne(1), factor.Cardinality(0, 0, 0), factor.AllDifferent()}[random.IntN(4)]
				b.Custom(rule.Soft([]float64{1e15 / 3, 1e17, 1e90}[seed%3]), scope...)
			}
		}), nil)
		for _, name := range []string{"auto", "trws", "branch", "loopy", "minsum", "simplify"} {
			method, err := infer.Lookup(name)
			require.NoError(t, err)
			result, err := method.Minimize(t.Context(), truth.Graph, factor.Query{})
			require.NoError(t, err)
			if truth.Honest(t, result); name == "auto" || name == "branch" {
				truth.Proved(t, result)
			}
			if name == "trws" {
				sums, err := method.Marginals(t.Context(), truth.Graph, factor.Query{})
				require.NoError(t, err)
				require.GreaterOrEqual(t, sums.LogZBound, truth.LogZ-factor.Tolerance(truth.LogZ))
			}
		}
	}
}

func TestHugeRuleCostsThatCancelLeaveTheBoundValid(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		truth := testgraph.Solve(t, testgraph.Build(t, func(b *factor.Builder) {
			for range 3 {
				b.Table([]float64{random.NormFloat64(), random.NormFloat64()}, b.Var("", 2))
			}
			b.Custom(factor.Cardinality(1, 4, 4).Soft(1e17), 0, 1, 2)
			b.Custom(factor.Cardinality(1, 4, 4).Soft(-1e17), 0, 1, 2)
		}), nil)
		result, err := minsum.TRWS{}.Minimize(t.Context(), truth.Graph, factor.Query{})
		require.NoError(t, err)
		truth.Honest(t, result)
	}
}
