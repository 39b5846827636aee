package search_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/search"
)

func TestSimplifyKeepsTheMinimumAndEveryEnergy(t *testing.T) {
	left := 0
	testgraph.Each(t, 1500, testgraph.Spec{Cyclic: true, MaxVars: 8, MaxSize: 3, MaxArity: 4}, func(truth testgraph.Truth) {
		simple, err := search.Simplify(t.Context(), truth.Graph, truth.Allowed)
		if err != nil {
			require.ErrorIs(t, err, factor.ErrInfeasible)
			require.Empty(t, truth.Solutions)
			return
		}
		small := testgraph.Solve(t, simple.Graph, nil)
		require.True(t, small.Minimum == truth.Minimum || small.Minimum-truth.Minimum < 1e-9)
		for _, s := range small.Solutions[:min(5, len(small.Solutions))] {
			s.Assignment, err = simple.Expand(s.Assignment)
			require.NoError(t, err)
			truth.Scored(t, s)
		}
		left += simple.Graph.NumVars()
	})
	require.Positive(t, left, "some graphs must survive, or little was tested")
}
