package learn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/learn"
)

// Without a penalty, the unit of a feature cannot change the least objective. With one, a
// larger unit can only lower it.
func TestTheUnitOfAFeatureDoesNotStallTraining(t *testing.T) {
	const features = 6
	problems := func(unit float64) [2]learn.Problem {
		random, m := seeded(3), learn.NewMultiClass(3, features)
		var examples []*learn.Example
		var sequences []learn.Sequence
		for range 300 {
			x, class := normals(random, features), random.IntN(3)
			x[class], x[3+class] = x[class]+1, x[3+class]+0.5
			x[0] *= unit
			examples = append(examples, must(m.Example(x, class)))
			sequences = append(sequences, learn.Sequence{Dense: x, Labels: []int32{int32(class)}})
		}
		return [2]learn.Problem{must(m.Problem(examples)), must(must(newChain(learn.ChainSpec{Labels: 3, Dense: features, AllPairs: true}, nil)).Problem(sequences))}
	}
	for _, o := range []learn.Options{{}, {L2: 1}, {L1: 1}} {
		for i, plain := range problems(1) {
			want := must(learn.Fit(t.Context(), plain, o)).Objective
			for _, unit := range []float64{1e-20, 1e-5, 30, 1e4, 1e9, 1e25} {
				got := must(learn.Fit(t.Context(), problems(unit)[i], o))
				require.Equal(t, learn.Converged, got.Stop, "%+v at %g", o, unit)
				if o.L1+o.L2 == 0 {
					require.InEpsilon(t, want, got.Objective, 1e-4, "%+v at %g", o, unit)
				} else if unit > 1 {
					require.Less(t, got.Objective, want*(1+1e-4), "%+v at %g", o, unit)
				}
			}
		}
	}
}
