package factor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestEnergyOfEachKind(t *testing.T) {
	forbidden := math.Inf(1)
	g := testgraph.Build(t, func(b *factor.Builder) {
		x, y := b.Var("x", 2), b.Var("y", 6)
		b.Table([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, y, x)
		b.Potts(7, x, y).Weight(-2).Constraint("reward")
		b.TruncatedLinear(1.5, 100, x, y).Constraint("near")
		b.TruncatedLinear(1.5, 2, x, y)
		b.TruncatedQuadratic(2, forbidden, x, y)
		b.Func(func(v []int) float64 { return float64(10*v[0] + v[1]) }, y, x).Weight(0.5)
		b.Table([]float64{forbidden, 3}, x).Weight(0)
	})
	shares, err := g.EnergyByFactor([]int{1, 4})
	require.NoError(t, err)
	require.Equal(t, []float64{9, -14, 4.5, 2, 18, 20.5, 0}, shares)
	energy, err := g.Energy([]int{1, 4})
	require.NoError(t, err)
	require.Equal(t, 40.0, energy)
	violated, err := g.Violated([]int{1, 4})
	require.NoError(t, err)
	require.Equal(t, []string{"near"}, violated)

	energy, err = g.Energy([]int{0, 4})
	require.NoError(t, err)
	require.Equal(t, forbidden, energy, "a weight of 0 lifts no hard constraint")

	_, err = g.Energy([]int{1, 6})
	require.ErrorContains(t, err, "variable y: value 6")
	_, err = g.Energy([]int{1})
	require.ErrorContains(t, err, "1 values for 2 variables")
}

func TestBadDeclarationsAreNamed(t *testing.T) {
	var other factor.Builder
	foreign := other.Share([]float64{0, 0})
	for want, declare := range map[string]func(b *factor.Builder, x factor.Var){
		"variable x is declared twice":    func(b *factor.Builder, _ factor.Var) { b.Var("x", 2) },
		"variable y: size 0":              func(b *factor.Builder, _ factor.Var) { b.Enum("y") },
		"value a is declared twice":       func(b *factor.Builder, _ factor.Var) { b.Enum("y", "a", "b", "a") },
		"variable 9 is not declared":      func(b *factor.Builder, x factor.Var) { b.TruncatedLinear(1, 1, x, 9) },
		"cannot mark variable -1":         func(b *factor.Builder, _ factor.Var) { b.Mark(factor.Latent, -1) },
		"3 entries and its scope needs 2": func(b *factor.Builder, x factor.Var) { b.Table([]float64{0, 0, 0}, x) },
		"entry 1: energy NaN":             func(b *factor.Builder, x factor.Var) { b.Table([]float64{0, math.NaN()}, x) },
		"energy -Inf":                     func(b *factor.Builder, x factor.Var) { b.Potts(math.Inf(-1), x, x) },
		"energy 1.7976931348623157e+308":  func(b *factor.Builder, x factor.Var) { b.Table([]float64{0, math.MaxFloat64}, x) },
		"weight NaN":                      func(b *factor.Builder, x factor.Var) { b.Potts(1, x, x).Weight(math.NaN()) },
		"slope -1":                        func(b *factor.Builder, x factor.Var) { b.TruncatedQuadratic(-1, 1, x, x) },
		"its function is nil":             func(b *factor.Builder, x factor.Var) { b.Func(nil, x) },
		"not shared by this builder":      func(b *factor.Builder, x factor.Var) { b.Tied(foreign, x) },
		"take a lower bound":              func(b *factor.Builder, x factor.Var) { b.Potts(1, x, x).AtLeast(nil) },
	} {
		var b factor.Builder
		declare(&b, b.Var("x", 2))
		_, err := b.Build()
		require.ErrorContains(t, err, want)
	}
}

func TestBuiltGraphNeverChanges(t *testing.T) {
	var b factor.Builder
	table := []float64{1, 2}
	ref := b.Table(table, b.Var("x", 2))
	g, err := b.Build()
	require.NoError(t, err)
	table[0] = 5
	ref.Weight(3).Named("late")
	b.Var("y", 2)
	energy, err := g.Energy([]int{0})
	require.NoError(t, err)
	require.Equal(t, 1.0, energy)
	require.Equal(t, "f0", g.FactorName(0))
}

func TestAllowedOnlyNarrows(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		b.Enum("colour", "red", "green", "blue", "2")
		b.Mark(factor.Observed, b.Var("", 3))
	})
	a := g.Allow().Only(0, 0, 1, 3).Forbid(0, 1)
	narrower := a.Clone().Forbid(0, 0)
	require.True(t, a.Has(0, 0))
	value, fixed := narrower.Fixed(0)
	require.Equal(t, []any{3, true}, []any{value, fixed})
	require.False(t, a.Clone().Fix(0, 1).Has(0, 1))
	require.True(t, g.Allow().FixByName("colour", "2").Has(0, 3), "a name wins over an index")

	require.ErrorContains(t, g.CheckAllowed(a), "observed variable x1 has no value")
	require.NoError(t, g.CheckAllowed(a.FixByName("x1", "2")))
	require.ErrorContains(t, g.Allow().FixByName("colour", "pink").Err(), `no value "pink"`)
	require.ErrorContains(t, g.Allow().FixByName("size", "1").Err(), `no variable is named "size"`)
	require.ErrorContains(t, g.Allow().Fix(1, 3).Err(), "value 3 is outside")
	require.ErrorContains(t, testgraph.Build(t, func(*factor.Builder) {}).CheckAllowed(a), "another graph")
}

func TestStructureFollowsEvidenceAndMerging(t *testing.T) {
	g := testgraph.Build(t, func(b *factor.Builder) {
		for range 10 {
			b.Var("", 2)
		}
		for _, pair := range [][2]factor.Var{{0, 1}, {1, 2}, {2, 0}, {3, 4}, {4, 3}, {4, 5}} {
			b.Potts(1, pair[0], pair[1])
		}
		b.Table(make([]float64, 8), 6, 7, 8)
	})
	parts, err := g.Components(nil)
	require.NoError(t, err)
	require.Equal(t, []factor.Component{
		{Vars: []factor.Var{0, 1, 2}, Shape: factor.Cyclic}, {Vars: []factor.Var{3, 4, 5}, Shape: factor.Chain},
		{Vars: []factor.Var{6, 7, 8}, Shape: factor.Tree}, {Vars: []factor.Var{9}, Shape: factor.Chain},
	}, parts)

	parts, err = g.Components(g.Allow().Fix(0, 1).Fix(7, 0))
	require.NoError(t, err)
	require.Len(t, parts, 4)
	for _, part := range parts {
		require.Equal(t, factor.Chain, part.Shape)
	}
}
