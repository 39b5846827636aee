package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
)

// LogZ returns ln Σ exp(−E) over the paths.
func (g *Graph) LogZ(ctx context.Context) (float64, error) {
	free, err := g.FreeEnergy(ctx, 1, nil, 0)
	return -free, err
}

// Marginals returns log Z and, by arc number, the probability that a path takes each
// arc.
func (g *Graph) Marginals(ctx context.Context) (logZ float64, p []float64, err error) {
	if err := g.checkAcyclic(); err != nil {
		return -inf, nil, err
	}
	p = make([]float64, g.NumArcs())
	free, err := g.FreeEnergy(ctx, 1, p, 1)
	if err != nil {
		return -inf, nil, err
	}
	return -free, p, nil
}

// Samples yields independent exact draws from p(path) ∝ exp(−E), without end.
func (g *Graph) Samples(ctx context.Context, seed uint64) iter.Seq2[Path, error] {
	return paths(ctx, func() (func() (Path, bool), error) {
		s, err := g.sum(ctx)
		random := rand.New(rand.NewPCG(seed, 0))
		return func() (Path, bool) {
			return g.walk(func(v int32) int32 { return s.draw(v, random.Float64()) }), true
		}, err
	})
}

// FreeEnergy returns −T·ln Σ exp(−E/T) over the paths: the Viterbi energy at
// temperature 0, and the forward energy, −log Z, at 1. Unless gradient is nil, it
// adds to it weight times the derivative by each arc's energy; [Graph.Backward]
// takes that on to the graphs that g was made from. Of the errors, only a
// cancellation can leave gradient changed.
func (g *Graph) FreeEnergy(ctx context.Context, temperature float64, gradient []float64, weight float64) (float64, error) {
	err := cmp.Or(g.checkAcyclic(), checkTemperature(temperature), checkWeight(weight))
	if err == nil && gradient != nil {
		err = g.checkShape("gradient entries", gradient)
	}
	if err != nil {
		return inf, err
	}
	if temperature == 0 {
		best, err := g.Viterbi(ctx)
		if gradient != nil {
			for _, i := range best.Arcs {
				gradient[i] += weight
			}
		}
		return best.Energy, err
	}
	s, err := g.cooled(temperature).sum(ctx)
	switch {
	case err != nil || gradient == nil:
	case g.arcs.numbers == nil:
		err = s.spread(ctx, gradient, weight)
	default:
		byPlace := make([]float64, len(gradient))
		err = s.spread(ctx, byPlace, weight)
		source{arcs: g.arcs.numbers}.scatter(gradient, byPlace)
	}
	if err != nil {
		return inf, err
	}
	return -temperature * s.logZ(), nil
}

func checkTemperature(t float64) error {
	if t == 0 || t >= 1/factor.MaxEnergy && t <= factor.MaxEnergy {
		return nil
	}
	return fmt.Errorf("temperature %v is neither 0 nor from %g to %g", t, 1/factor.MaxEnergy, factor.MaxEnergy)
}

func checkWeight(weight float64) error {
	if math.Abs(weight) <= factor.MaxEnergy {
		return nil
	}
	return fmt.Errorf("weight %v is not a number within ±%g", weight, factor.MaxEnergy)
}

// cooled returns g with its energies divided by a temperature.
func (g *Graph) cooled(temperature float64) *Graph {
	if temperature == 1 {
		return g
	}
	h := *g
	h.energies, h.final = make([]float64, g.NumArcs()), make([]float64, g.NumNodes())
	kernel.Affine(h.energies, g.energies, 1/temperature, 0)
	kernel.Affine(h.final, g.final, 1/temperature, 0)
	return &h
}

// source says which arcs of another graph gave their energies to a graph's own.
// Arc offset+i has that of arcs[i], or of none if that is negative. Where arcs is
// nil, it has that of arc i.
type source struct {
	graph  *Graph
	offset int
	arcs   []int32
}

func (s source) scatter(dst, gradient []float64) {
	if gradient = gradient[s.offset:]; s.arcs == nil {
		kernel.Add(dst, dst, gradient)
	}
	for i, a := range s.arcs {
		if a >= 0 {
			dst[a] += gradient[i]
		}
	}
}

// Backward takes a gradient on g's arcs back through the operations that made g from
// input, and adds it to inputGradient. Where input was used more than once, the uses
// add up. Final energies count as constants.
func (g *Graph) Backward(gradient []float64, input *Graph, inputGradient []float64) error {
	if err := cmp.Or(g.checkShape("gradient entries", gradient), input.checkShape("input gradient entries", inputGradient)); err != nil {
		return err
	}
	if g == input {
		kernel.Add(inputGradient, inputGradient, gradient)
		return nil
	}
	between := g.madeFrom(input, map[*Graph]bool{}, nil)
	if len(between) == 0 {
		return errors.New("the graph was not made from that input")
	}
	gradients := map[*Graph][]float64{g: gradient, input: inputGradient}
	for _, h := range between[:len(between)-1] {
		gradients[h] = make([]float64, h.NumArcs())
	}
	for _, h := range slices.Backward(between) {
		for _, s := range h.sources {
			if dst, ok := gradients[s.graph]; ok {
				s.scatter(dst, gradients[h])
			}
		}
	}
	return nil
}

// madeFrom appends the graphs on the way from input to g, each after its sources.
func (g *Graph) madeFrom(input *Graph, depends map[*Graph]bool, order []*Graph) []*Graph {
	if _, seen := depends[g]; seen {
		return order
	}
	if depends[g] = g == input; depends[g] {
		return order
	}
	for _, s := range g.sources {
		order = s.graph.madeFrom(input, depends, order)
		depends[g] = depends[g] || depends[s.graph]
	}
	if depends[g] {
		order = append(order, g)
	}
	return order
}

// Origin returns the number of the arc of input that an arc of g was made from, or −1
// if there is none.
func (g *Graph) Origin(arc int, input *Graph) int {
	if g == input {
		return arc
	}
	for _, s := range g.sources {
		i := arc - s.offset
		switch {
		case i >= 0 && i < len(s.arcs):
			i = int(s.arcs[i])
		case s.arcs != nil || i >= s.graph.NumArcs():
			continue
		}
		if i >= 0 {
			if i = s.graph.Origin(i, input); i >= 0 {
				return i
			}
		}
	}
	return -1
}
