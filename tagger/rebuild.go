package tagger

import (
	"iter"
	"slices"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/learn"
)

// weights is [learn.Chain.Weights] or [learn.Chain.EdgeWeights].
type weights func(attribute int32) iter.Seq2[int32, *float64]

// compact returns a model with the constraints of spec and the weights of chain,
// less those that are 0 and the attributes that then have none.
func compact(v vocabulary, layout column.Layout, chain *learn.Chain, spec learn.ChainSpec) (*Model, error) {
	var states, edges []float64
	v.states, spec.Pairs, states = nonzero(v.states, chain.Weights)
	v.edges, spec.EdgePairs, edges = nonzero(v.edges, chain.EdgeWeights)
	spec.AllPairs, spec.Attributes, spec.EdgeAttributes = false, v.states.len(), v.edges.len()
	small, err := learn.NewChain(spec, nil)
	if err != nil {
		return nil, err
	}
	copy(small.Transitions(), chain.Transitions())
	fill(small.Weights, states)
	fill(small.EdgeWeights, edges)
	return newModel(v, layout, small), nil
}

func nonzero(d *dictionary, of weights) (*dictionary, *learn.Pairs, []float64) {
	pairs, values, kept := new(learn.Pairs), make([]float64, 0, d.len()), make([]int32, 0, d.len())
	keep := func(label int32, w *float64) bool {
		if *w != 0 {
			pairs.Labels, values = append(pairs.Labels, label), append(values, *w)
		}
		return true
	}
	for a := range int32(d.len()) {
		before := len(values)
		if of(a)(keep); len(values) > before {
			pairs.Ends, kept = append(pairs.Ends, int32(len(values))), append(kept, a)
		}
	}
	if len(kept) == d.len() {
		return d, pairs, values
	}
	small := newDictionary(len(kept))
	for _, a := range kept {
		small.insert(d.name(a))
	}
	return small, pairs, values
}

func fill(of weights, values []float64) {
	set := func(_ int32, w *float64) bool {
		*w, values = values[0], values[1:]
		return true
	}
	for a := int32(0); len(values) > 0; a++ {
		of(a)(set)
	}
}

// warm returns a chain with the features of both spec and start, and start's
// weights. The ids of start are the first of spec's.
func warm(spec learn.ChainSpec, start *learn.Chain) (*learn.Chain, error) {
	old := start.Spec()
	same := func(label int32) int32 { return label }
	pair := func(p int32) int32 { return p/int32(old.Labels)*int32(spec.Labels) + p%int32(old.Labels) }
	spec.Pairs, spec.EdgePairs = union(spec.Pairs, start.Weights, same), union(spec.EdgePairs, start.EdgeWeights, pair)
	for p, has := range old.Transitions {
		spec.Transitions[pair(int32(p))] = spec.Transitions[pair(int32(p))] || has
	}
	chain, err := learn.NewChain(spec, nil)
	if err != nil {
		return nil, err
	}
	for p, w := range start.Transitions() {
		chain.Transitions()[pair(int32(p))] = w
	}
	transfer(chain.Weights, start.Weights, old.Attributes, same)
	transfer(chain.EdgeWeights, start.EdgeWeights, old.EdgeAttributes, pair)
	return chain, nil
}

// union adds the pairs of more to p. nil stands for all pairs.
func union(p *learn.Pairs, more weights, relabel func(int32) int32) *learn.Pairs {
	if p == nil {
		return nil
	}
	both, start := new(learn.Pairs), int32(0)
	var row []int32
	for a, end := range p.Ends {
		row, start = append(row[:0], p.Labels[start:end]...), end
		for label := range more(int32(a)) {
			row = append(row, relabel(label))
		}
		slices.Sort(row)
		both.Labels = append(both.Labels, slices.Compact(row)...)
		both.Ends = append(both.Ends, int32(len(both.Labels)))
	}
	return both
}

func transfer(dst, src weights, attributes int, relabel func(int32) int32) {
	row := map[int32]float64{}
	for a := range int32(attributes) {
		clear(row)
		for label, w := range src(a) {
			row[relabel(label)] = *w
		}
		for label, w := range dst(a) {
			*w = row[label]
		}
	}
}
