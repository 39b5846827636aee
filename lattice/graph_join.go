package lattice

// Union returns the graph with the paths of all the given ones.
func Union(graphs ...*Graph) (*Graph, error) {
	return join(graphs, inf, func(j *joint, g *Graph, base int32) {
		j.link(0, base+int32(g.Start()), 0)
	})
}

// Concat returns the graph whose paths are a path of each given one in turn.
func Concat(graphs ...*Graph) (*Graph, error) {
	var previous int32
	return join(graphs, 0, func(j *joint, g *Graph, base int32) {
		j.redirect(previous, base, base+int32(g.Start()))
		previous = base
	})
}

// Closure returns the cyclic graph whose paths are any number of g's in turn.
func Closure(g *Graph) (*Graph, error) {
	return join([]*Graph{g}, 0, func(j *joint, g *Graph, base int32) {
		j.link(0, base+int32(g.Start()), 0)
		j.redirect(base, int32(len(j.final)), 0)
	})
}

// joint is graphs side by side, with ε arcs between them.
type joint struct{ draft }

func (j *joint) link(from, to int32, energy float64) { j.add(from, to, Epsilon, Epsilon, energy) }

// redirect sends the paths that ended at nodes from low up to high on to another.
func (j *joint) redirect(low, high, to int32) {
	for v := low; v < high; v++ {
		if j.final[v] < inf {
			j.link(v, to, j.final[v])
			j.final[v] = inf
		}
	}
}

// join copies graphs after a new start node with a final energy, and calls connect
// with each and the number that its node 0 took.
func join(graphs []*Graph, final float64, connect func(j *joint, g *Graph, base int32)) (*Graph, error) {
	if err := checkBuilt(graphs...); err != nil {
		return nil, err
	}
	size := 1
	for _, g := range graphs {
		if size += g.NumArcs() + g.NumNodes() + 1; size > MaxArcs {
			return nil, errTooLarge
		}
	}
	j, sources := joint{draft{final: []float64{final}}}, make([]source, len(graphs))
	j.reserve(size)
	for i, g := range graphs {
		base := int32(len(j.final))
		j.final = append(j.final, pick(g.final, g.nodes.places)...)
		sources[i] = source{graph: g, offset: len(j.to), arcs: g.arcs.numbers}
		for _, arc := range g.Arcs() {
			j.add(base+int32(arc.From), base+int32(arc.To), int32(arc.In), int32(arc.Out), arc.Energy)
		}
		connect(&j, g, base)
	}
	return j.freeze(sources...), nil
}
