package lattice

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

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
