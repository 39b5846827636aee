package learn

import (
	"cmp"
	"math"

	"github.com/ebfg/ebfg/internal/kernel"
)

// descent is SGD and AdaGrad. The penalty is applied to all weights at once, but
// only after the steps have touched as many, so it costs no more than they do.
// What it shows is a running mean that favours the later weights.
type descent struct {
	*trainer
	squares []float64 // AdaGrad's, by weight
	norms   float64   // SGD's sum of squared gradient norms
	rate    float64   // SGD's last
	seen    float64   // passes, in fractions
	owed    float64   // passes since the penalty was applied
	touched int
	mean    []float64
}

func newDescent(t *trainer) *descent {
	d := &descent{trainer: t, mean: append([]float64(nil), t.Weights...)}
	if t.Optimizer == AdaGrad {
		d.squares = make([]float64, len(t.Weights))
	}
	return d
}

func (d *descent) step(g *Gradient, examples int) {
	share := float64(examples) / float64(d.Examples)
	d.seen, d.owed = d.seen+share, d.owed+share
	if d.squares == nil {
		d.stepPlain(g)
	} else {
		g.drain(d.stepAdaptive)
	}
	if d.touched >= len(d.Weights) || d.owed >= 1.0/8 {
		d.settle()
	}
}

// stepPlain's size falls with the root of the gradients' summed squares, which
// suits any scale of feature, and in the end as 1/t, as strong convexity allows.
func (d *descent) stepPlain(g *Gradient) {
	d.norms += g.squaredNorm()
	if d.norms > 0 {
		d.rate = 1 / (math.Sqrt(d.norms)/cmp.Or(d.Rate, 10) + d.L2*d.seen)
	}
	g.drain(func(start int, values []float64) {
		kernel.AddScaled(d.Weights[start:][:len(values)], values, -d.rate)
		d.stepped(start, len(values))
	})
}

func (d *descent) stepAdaptive(start int, values []float64) {
	w, squares := d.Weights[start:], d.squares[start:]
	for j, x := range values {
		if x != 0 {
			squares[j] += x * x
			w[j] -= x * d.adaptiveRate(squares[j])
		}
	}
	d.stepped(start, len(values))
}

func (d *descent) adaptiveRate(squares float64) float64 {
	return 1 / (math.Sqrt(squares+1e-8)/cmp.Or(d.Rate, 0.5) + d.L2*d.seen)
}

func (d *descent) stepped(start, n int) {
	d.touched += n
	d.changedSpan(start, start+n)
}

// settle takes a proximal step on the penalty that is owed, and updates the mean.
func (d *descent) settle() {
	w := d.Weights
	if d.L1 == 0 && d.squares == nil {
		kernel.Affine(w, w, 1/(1+2*d.L2*d.rate*d.owed), 0)
	} else if d.L1 > 0 || d.L2 > 0 {
		for j, x := range w {
			if x == 0 {
				continue
			}
			rate := d.rate * d.owed
			if d.squares != nil {
				rate = d.adaptiveRate(d.squares[j]) * d.owed
			}
			w[j] = shrink(x, rate*d.L1) / (1 + 2*d.L2*rate)
		}
	}
	blend(d.mean, w, d.owed/d.seen)
	d.owed, d.touched = 0, 0
	d.changedAll()
}

func shrink(x, by float64) float64 { return math.Copysign(max(math.Abs(x)-by, 0), x) }

func (d *descent) publish() []float64 {
	if d.owed > 0 {
		d.settle()
	}
	if d.L1 > 0 { // a mean would lose the zeros
		return nil
	}
	return d.mean
}

// adam is Adam (Kingma and Ba 2015) on the mean objective of a batch. Its step
// size falls along a half cosine, to a fiftieth by the last pass.
type adam struct {
	*trainer
	gradient, first, second []float64
	steps, seen, passes     float64
}

func newAdam(t *trainer, passes int) *adam {
	n := len(t.Weights)
	return &adam{trainer: t, gradient: make([]float64, n), first: make([]float64, n), second: make([]float64, n), passes: float64(passes)}
}

func (a *adam) step(g *Gradient, examples int) {
	const beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	w, n := a.Weights, float64(a.Examples)
	kernel.Affine(a.gradient, w, 2*a.L2/n, 0)
	g.drain(func(start int, values []float64) {
		kernel.AddScaled(a.gradient[start:][:len(values)], values, 1/float64(examples))
	})
	a.steps++
	rate := cmp.Or(a.Rate, 0.01) * (0.51 + 0.49*math.Cos(math.Pi*a.seen/a.passes))
	rate *= math.Sqrt(1-math.Pow(beta2, a.steps)) / (1 - math.Pow(beta1, a.steps))
	a.seen += float64(examples) / n
	first, second := a.first[:len(w)], a.second[:len(w)]
	for j, x := range a.gradient[:len(w)] {
		// The tiny terms keep the moments of an idle weight from turning subnormal.
		first[j] = beta1*first[j] + (1-beta1)*x + 1e-200
		second[j] = beta2*second[j] + (1-beta2)*x*x + 1e-200
		size := rate / (math.Sqrt(second[j]) + epsilon)
		if w[j] -= size * first[j]; a.L1 > 0 {
			w[j] = shrink(w[j], size*a.L1/n)
		}
	}
	a.changedAll()
}

func (*adam) publish() []float64 { return nil }
