package neural_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/ebfg/ebfg/learn"
)

var losses = []learn.Loss{learn.CRF, learn.Hinge, learn.Perceptron, learn.SoftmaxMargin, learn.MCE, learn.SlackHinge}

// output is one path or assignment, listed by brute force.
type output struct{ energy, cost float64 }

// lossOf works a loss out from its definition.
func lossOf(loss learn.Loss, outputs []output) float64 {
	var target, wrong, all, lowered []float64
	for _, o := range outputs {
		all, lowered = append(all, -o.energy), append(lowered, o.cost-o.energy)
		if o.cost == 0 {
			target = append(target, -o.energy)
		} else {
			wrong = append(wrong, -o.energy)
		}
	}
	best := slices.Max(target)
	switch loss {
	case learn.CRF:
		return floats.LogSumExp(all) - floats.LogSumExp(target)
	case learn.SoftmaxMargin:
		return floats.LogSumExp(lowered) - floats.LogSumExp(target)
	case learn.Perceptron:
		return slices.Max(all) - best
	case learn.Hinge:
		return slices.Max(lowered) - best
	case learn.MCE:
		return 1 / (1 + math.Exp(best-slices.Max(append(wrong, math.Inf(-1)))))
	}
	slack := 0.0
	for _, o := range outputs {
		slack = max(slack, o.cost*(1-best-o.energy))
	}
	return slack
}

// checked returns the objective, once its gradient agrees with finite differences.
func checked(t *testing.T, p learn.Problem, o learn.Options) float64 {
	t.Helper()
	o.Threads = 1
	gradient, start := make([]float64, len(p.Weights)), slices.Clone(p.Weights)
	objective, err := learn.Objective(t.Context(), p, o, gradient)
	require.NoError(t, err)
	want := slope(func(w []float64) float64 {
		copy(p.Weights, w)
		value, err := learn.Objective(t.Context(), p, o, nil)
		require.NoError(t, err)
		return value
	}, start)
	copy(p.Weights, start)
	require.InDeltaSlice(t, want, gradient, 1e-5, "%v", o.Loss)
	return objective
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
