package learn_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/learn"
)

var (
	inf       = math.Inf(1)
	allLosses = []learn.Loss{learn.CRF, learn.Hinge, learn.Perceptron, learn.SoftmaxMargin, learn.MCE, learn.SlackHinge}
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 7)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func normals(random *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

// output is one output of an example, as brute force sees it.
type output struct {
	energy, cost float64
	inTarget     bool
}

// enumerate calls visit with every assignment to variables of these sizes.
func enumerate(sizes []int, visit func(x []int)) {
	x := make([]int, len(sizes))
	for v := 0; v < len(x); {
		visit(x)
		for v = 0; v < len(x); v++ {
			if x[v] = (x[v] + 1) % sizes[v]; x[v] > 0 {
				break
			}
		}
	}
}

// bruteLoss is each loss from its textbook definition.
func bruteLoss(loss learn.Loss, outputs []output) float64 {
	free := func(energy func(output) float64) float64 {
		least, z := inf, 0.0
		for _, y := range outputs {
			least, z = min(least, energy(y)), z+math.Exp(-energy(y))
		}
		if loss == learn.CRF || loss == learn.SoftmaxMargin {
			return -math.Log(z)
		}
		return least
	}
	where := func(inTarget bool) float64 {
		return free(func(y output) float64 {
			if y.inTarget != inTarget {
				return inf
			}
			return y.energy
		})
	}
	target := where(true)
	switch loss {
	case learn.CRF, learn.Perceptron:
		return target - free(func(y output) float64 { return y.energy })
	case learn.MCE:
		return 1 / (1 + math.Exp(where(false)-target))
	case learn.SlackHinge:
		return -free(func(y output) float64 { return -y.cost * max(1+target-y.energy, 0) })
	}
	return target - free(func(y output) float64 { return y.energy - y.cost })
}

// checkGradient compares the gradient with central differences, at the weights
// that are not 0. The others must have none.
func checkGradient(t *testing.T, p learn.Problem, o learn.Options) {
	t.Helper()
	const h = 1e-6
	gradient := make([]float64, len(p.Weights))
	must(learn.Objective(t.Context(), p, o, gradient))
	for j, w := range p.Weights {
		if w == 0 {
			require.Zero(t, gradient[j], "weight %d", j)
			continue
		}
		p.Weights[j] = w + h
		above := must(learn.Objective(t.Context(), p, o, nil))
		p.Weights[j] = w - h
		below := must(learn.Objective(t.Context(), p, o, nil))
		p.Weights[j] = w
		require.InDelta(t, (above-below)/(2*h), gradient[j], 1e-5, "%v, weight %d", o.Loss, j)
	}
}

// tagged draws sequences whose labels mostly repeat, with attributes that hint at
// them: attribute a favours label a mod labels, and low ones are far more frequent.
func tagged(seed, count, length, labels, attributes int) []learn.Sequence {
	random := seeded(seed)
	data := make([]learn.Sequence, count)
	for i := range data {
		label := random.IntN(labels)
		for range length {
			if random.IntN(3) == 0 {
				label = random.IntN(labels)
			}
			ids := make([]int32, 6)
			for j := range ids {
				id := int(math.Pow(float64(attributes), random.Float64())) - 1
				if j < 3 {
					id = (id/labels*labels + label) % attributes
				}
				ids[j] = int32(id)
			}
			data[i].Attributes.Add(ids...)
			data[i].Labels = append(data[i].Labels, int32(label))
		}
	}
	return data
}

func chainProblem(data []learn.Sequence, labels, attributes int) (*learn.Chain, learn.Problem) {
	c := must(learn.NewChain(context.Background(), learn.ChainSpec{Labels: labels, Attributes: attributes}, data))
	return c, must(c.Problem(data))
}

// grids draws noisy pictures of three stripes, as examples of a pairwise model.
func grids(m *learn.Pairwise, seed, count, side int) (examples []*learn.Example, truths [][]int) {
	random := seeded(seed)
	for range count {
		var nodes [][]float64
		var edges []learn.Edge
		var labels []int
		shift := random.IntN(3)
		for cell := range side * side {
			label, x := (cell%side*3/side+shift)%3, normals(random, 3)
			x[label] += 1.5
			nodes, labels = append(nodes, x), append(labels, label)
			if cell%side > 0 {
				edges = append(edges, learn.Edge{From: cell - 1, To: cell, Features: []float64{1, 0}})
			}
			if cell >= side {
				edges = append(edges, learn.Edge{From: cell - side, To: cell, Features: []float64{0, 1}})
			}
		}
		examples, truths = append(examples, must(m.Example(nodes, edges, labels))), append(truths, labels)
	}
	return examples, truths
}

func agreement(got, want [][]int) float64 {
	flat, right := slices.Concat(want...), 0.0
	for i, label := range slices.Concat(got...) {
		if label == flat[i] {
			right++
		}
	}
	return right / float64(len(flat))
}
