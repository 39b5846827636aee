package passing

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/testgraph"
)

func eachModel(t *testing.T, spec testgraph.Spec, check func(*model.Reduction, testgraph.Truth)) {
	spec.Cyclic = true
	testgraph.Each(t, 500, spec, func(truth testgraph.Truth) {
		r, err := model.Reduce(truth.Graph, truth.Allowed)
		require.NoError(t, err)
		check(r, truth)
	})
}

func TestBoundRisesAndStaysValid(t *testing.T) {
	eachModel(t, testgraph.Spec{}, func(r *model.Reduction, truth testgraph.Truth) {
		d := NewDual(r.Model)
		for temperature, free := range []float64{truth.Minimum, -truth.LogZ} {
			d.Restart(float64(temperature))
			for range 7 {
				before := d.Bound()
				require.GreaterOrEqual(t, d.Sweep(t.Context()), before-1e-9)
				require.LessOrEqual(t, d.Bound(), free+1e-9)
			}
		}
	})
}

func TestReparametrizingKeepsEveryAssignmentUnderTheLimit(t *testing.T) {
	eachModel(t, testgraph.Spec{}, func(r *model.Reduction, truth testgraph.Truth) {
		d, limit := NewDual(r.Model), truth.Minimum+0.7
		d.SetLimit(limit)
		d.Converge(t.Context(), 3, -1)
		moved := d.Reparametrize(t.Context(), nil)
		for _, s := range truth.Solutions {
			if s.Energy < limit-1e-9 {
				require.InDelta(t, s.Energy, moved.Energy(r.Restrict(s.Assignment)), 1e-9)
			}
		}
	})
}

func TestBeliefsAreTheGradientOfTheBound(t *testing.T) {
	eachModel(t, testgraph.Spec{Soft: true, MaxVars: 4}, func(r *model.Reduction, _ testgraph.Truth) {
		if r.NumFactors() == 0 {
			return
		}
		d, p := NewDual(r.Model), make([]float64, len(r.Unary))
		d.Restart(4)
		d.Converge(t.Context(), 2000, 1e-14)
		bound := d.Beliefs(t.Context(), p, func(f int32, joint []float64) {
			first := r.Row(p, r.Scopes.At(f)[0])
			sum := 0.0
			for _, q := range joint[:len(joint)/len(first)] {
				sum += q
			}
			require.InDelta(t, first[0], sum, 1e-4)
		})
		const step = 1e-4
		r.Unary[0] += step
		d.Restart(4)
		require.Less(t, math.Abs((d.Converge(t.Context(), 2000, 1e-14)-bound)/step-p[0]), 1e-3)
	})
}
