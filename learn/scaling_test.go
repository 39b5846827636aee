package learn_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/learn"
)

// classes draws points with one feature that gives their class away.
func classes(count, k, features int) (*learn.Linear, []*learn.Example) {
	m, random := learn.NewMultiClass(k, features), seeded(1)
	examples := make([]*learn.Example, count)
	for i := range examples {
		x := normals(random, features)
		x[i%k%features] += 2
		examples[i] = must(m.Example(x, i%k))
	}
	return &m.Linear, examples
}

// words draws chains of linear factors, each variable with a few of many features.
func words(count, length, k, features int) (*learn.Linear, []*learn.Example) {
	m, examples, _ := linearChains(tagged(1, count, length, k, features), k, features)
	return m, examples
}

// linearChains declares the sequences of tagged as chains of linear factors.
func linearChains(data []learn.Sequence, k, features int) (m *learn.Linear, examples []*learn.Example, transitions *learn.Block) {
	m = new(learn.Linear)
	states, transitions := m.Block("states", features, k), m.Block("transitions", 1, k, k)
	for _, s := range data {
		b := m.NewExample()
		for t, label := range s.Labels {
			y := b.Var("", k)
			b.Sparse(states, s.Attributes.IDs[6*t:][:6], nil, y)
			if b.Label(y, int(label)); t > 0 {
				b.Bias(transitions, y-1, y)
			}
		}
		examples = append(examples, must(b.Build()))
	}
	return m, examples, transitions
}

func pictures(count, side int) (*learn.Linear, []*learn.Example) {
	m := learn.NewPairwise(3, 3, 2)
	examples, _ := grids(m, 1, count, side)
	return &m.Linear, examples
}

func linearProblem(m *learn.Linear, examples []*learn.Example) learn.Problem {
	return must(m.Problem(examples))
}

var trainers = []learn.Options{
	{Optimizer: learn.LBFGS}, {Optimizer: learn.AdaGrad}, {Loss: learn.Perceptron, Optimizer: learn.AveragedPerceptron},
	{Loss: learn.Hinge, Optimizer: learn.SGD}, {Loss: learn.Hinge, Optimizer: learn.NSlack},
	{Loss: learn.Hinge, Optimizer: learn.OneSlack}, {Loss: learn.Hinge, Optimizer: learn.FrankWolfe},
}

// BenchmarkScaling trains, compiling included, with ten times more of one thing. A
// growth of 10 is linear. With more sparse features the examples do no more work.
func BenchmarkScaling(b *testing.B) {
	for _, shape := range []struct {
		name    string
		problem func(scale int) learn.Problem
	}{
		{"examples", func(scale int) learn.Problem { return linearProblem(classes(2000*scale, 3, 5)) }},
		{"classes", func(scale int) learn.Problem { return linearProblem(classes(500, 21*scale, 30)) }},
		{"length", func(scale int) learn.Problem { return linearProblem(words(10, 200*scale, 7, 1000)) }},
		{"features", func(scale int) learn.Problem { return linearProblem(words(1000, 10, 7, 10000*scale)) }},
		{"grid", func(scale int) learn.Problem { return linearProblem(pictures(2, 13+28*(scale/10))) }},
		{"chains", func(scale int) learn.Problem {
			_, p := chainProblem(tagged(1, 200*scale, 20, 20, 5000*scale), 20, 5000*scale)
			return p
		}},
	} {
		for _, o := range trainers {
			b.Run(fmt.Sprint(shape.name, "/", o.Optimizer), func(b *testing.B) {
				o.L2, o.Iterations, o.Threads = 1, 3, 1
				once, tenfold := 0.0, 0.0
				for b.Loop() {
					once, tenfold = once+timeFit(b, shape.problem(1), o), tenfold+timeFit(b, shape.problem(10), o)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1e3*once/float64(b.N), "ms/iteration")
				b.ReportMetric(tenfold/once, "growth")
			})
		}
	}
}

func BenchmarkCancel(b *testing.B) {
	fit := func(name string, p learn.Problem, o learn.Options) {
		b.Run(name, func(b *testing.B) {
			o.L2, o.Iterations = 1, 3
			testgraph.Cancel(b, func(ctx context.Context) {
				clear(p.Weights)
				must(learn.Fit(ctx, p, o))
			})
		})
	}
	_, chains := chainProblem(tagged(1, 20000, 20, 20, 500000), 20, 500000)
	for _, o := range trainers {
		fit(o.Optimizer.String(), chains, o)
	}
	fit("long", linearProblem(words(1, 20000, 200, 1000)), learn.Options{})
	m, examples := pictures(1, 300)
	fit("grid", linearProblem(m, examples), learn.Options{Loss: learn.Hinge})
	predict := func(name string, m *learn.Linear, examples []*learn.Example) {
		b.Run(name, func(b *testing.B) {
			testgraph.Cancel(b, func(ctx context.Context) { _, _ = m.Predict(ctx, examples) })
		})
	}
	predict("predict-grid", m, examples)
	m, examples = classes(200000, 10, 5)
	predict("predict-many", m, examples)
}
