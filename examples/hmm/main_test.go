package main

import (
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/infer"
)

func TestAgreesWithTextbookRecursions(t *testing.T) {
	_, rolls := play(200, rand.New(rand.NewPCG(5, 6)))
	recurse := func(combine func(a, b float64) float64) float64 {
		p := [2]float64{initial[0] * emission[0][rolls[0]], initial[1] * emission[1][rolls[0]]}
		for _, roll := range rolls[1:] {
			before := p
			for die := range p {
				p[die] = combine(before[0]*transition[0][die], before[1]*transition[1][die]) * emission[die][roll]
			}
		}
		return math.Log(combine(p[0], p[1]))
	}
	g, seen, err := declare(rolls)
	require.NoError(t, err)
	sums, err := infer.LogZ(t.Context(), g, factor.Query{Allowed: seen})
	require.NoError(t, err)
	require.InDelta(t, recurse(func(a, b float64) float64 { return a + b }), sums.LogZ, 1e-9)
	best, err := infer.Minimize(t.Context(), g, factor.Query{Allowed: seen})
	require.NoError(t, err)
	require.InDelta(t, -recurse(math.Max), best.Energy, 1e-9)
	require.NoError(t, run(t.Context(), io.Discard))
}
