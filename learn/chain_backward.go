package learn

import (
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

func (o *chainOracle) Backward(g *Gradient, target, rival float64) {
	e, k := o.example, o.k
	soft := o.target.soft && target != 0 || o.rival.soft && rival != 0
	agree := !soft && target == rival
	if agree && slices.Equal(o.target.path, o.rival.path) {
		return
	}
	o.residual = kernel.Resize(o.residual, len(o.unary)+kernel.Pad(k))[:len(o.unary)]
	clear(o.residual)
	o.rival.addLabels(o.residual, k, -rival)
	o.target.addLabels(o.residual, k, target)
	bulk := soft && g.bulk && o.states.pairs != nil
	if bulk && o.heldTable == nil {
		o.heldTable = kernel.Resize(nil, len(o.table))
	}
	o.held = o.held || bulk
	for t := range e.Labels {
		if agree && o.target.path[t] == o.rival.path[t] {
			continue
		}
		row := o.residual[t*k:][:k]
		switch starts, values := o.hot.at(e.first + t); {
		case o.states.pairs == nil:
			g.addRows(o.states.offset, starts, values, row)
		case bulk:
			if t%prefetchRun == 0 {
				o.prefetch(o.heldTable, t+prefetchRun)
			}
			// Whole vectors are faster, and what spills into the padding is never read.
			kernel.Scatter(o.heldTable, row[:o.stride], starts, values)
		default:
			o.backwardHot(g, row, starts, values)
		}
		if agree {
			o.backwardCold(g, t, t+1)
		}
	}
	for t := 0; !agree && t < len(e.Labels); t += o.run {
		if end := min(t+o.run, len(e.Labels)); bulk && o.mostlyHot() {
			ids, cells, values := o.coldPairs(e, t, end)
			sums, rows := o.pairSums(g), o.residual[t*k:]
			for i, j := range ids {
				sums[j] += rows[cells[i]] * valueAt(values, i)
			}
		} else {
			o.backwardCold(g, t, end)
		}
	}
	if n, d := len(e.Labels), o.spec.Dense; d > 0 {
		kernel.TransposeMulAdd(matrix(g.Span(o.dense, o.dense+d*k), d, k), matrix(e.Dense, n, d), matrix(o.residual, n, k))
	}
	o.backwardTransitions(g, target, rival)
}

// mostlyHot reports whether a flush touches so many pairs that a dense gradient takes
// less time and memory than a list of them.
func (o *chainOracle) mostlyHot() bool { return 8*len(o.hotPairs) >= len(o.slots) }

func (o *chainOracle) pairSums(g *Gradient) []float64 {
	g.covered = max(g.covered, g.size)
	return g.Span(o.states.offset, o.states.offset+len(o.slots))
}

func (o *chainOracle) backwardHot(g *Gradient, row []float64, starts []int32, values []float64) {
	o.active = o.active[:0]
	for label, x := range row {
		if x != 0 {
			o.active = append(o.active, int32(label))
		}
	}
	for i, start := range starts {
		for _, label := range o.active {
			if j := o.pairAt[start+label]; j >= 0 {
				g.Add(o.states.offset+int(j), row[label]*valueAt(values, i))
			}
		}
	}
}

func (o *chainOracle) backwardCold(g *Gradient, t, end int) {
	ids, cells, values := o.coldPairs(o.example, t, end)
	rows, offset := o.residual[(t-t%o.run)*o.k:], int32(o.states.offset)
	singles, n := slices.Grow(g.singles, len(ids)), len(g.singles)
	singles = singles[:n+len(ids)]
	for i, j := range ids {
		x := rows[cells[i]] * valueAt(values, i)
		if singles[n] = (single{offset + j, x}); x != 0 {
			n++
		}
	}
	g.singles = singles[:n]
}

func (o *chainOracle) backwardTransitions(g *Gradient, target, rival float64) {
	e := o.example
	if len(o.steps.tables) > 0 {
		for t := 1; t < len(e.Labels); t++ {
			clear(o.pairs)
			o.rival.addPairsAt(o.pairs, o.k, t, -rival)
			o.target.addPairsAt(o.pairs, o.k, t, target)
			ids, values := e.Edges.at(t)
			o.edges.backward(g, o.pairs, ids, values)
			kernel.Add(o.heldPairs, o.heldPairs, o.pairs)
		}
	} else {
		o.addTransitions(g, &o.rival, -rival)
		o.addTransitions(g, &o.target, target)
	}
	if !g.bulk && (len(o.steps.tables) > 0 || o.target.soft || o.rival.soft) {
		o.flush(g)
	}
}

func (o *chainOracle) addTransitions(g *Gradient, b *chainBeliefs, scale float64) {
	switch {
	case scale == 0:
	case b.soft:
		kernel.AddScaled(o.heldPairs, b.pairs, scale)
	default:
		for t := 1; t < len(b.path); t++ {
			if pair := b.path[t-1]*o.k + b.path[t]; g.bulk {
				o.heldPairs[pair] += scale
			} else if o.spec.Transitions[pair] {
				g.Add(pair, scale)
			}
		}
	}
}

// flush moves the sums that were held back into g, for the pairs with a weight.
func (o *chainOracle) flush(g *Gradient) {
	sums := g.Span(0, o.dense)
	for pair, has := range o.spec.Transitions {
		if has {
			sums[pair] += o.heldPairs[pair]
		}
	}
	clear(o.heldPairs)
	if !o.held {
		return
	}
	if o.mostlyHot() {
		sums := o.pairSums(g)
		for _, j := range o.hotPairs {
			sums[j] += o.heldTable[o.slots[j]]
		}
	} else {
		for _, j := range o.hotPairs {
			g.Add(o.states.offset+int(j), o.heldTable[o.slots[j]])
		}
	}
	clear(o.heldTable)
	o.held = false
}

func (b *chainBeliefs) addLabels(rows []float64, k int, scale float64) {
	switch {
	case scale == 0:
	case b.soft:
		kernel.AddScaled(rows, b.marginals, scale)
	default:
		for t, label := range b.path {
			rows[t*k+label] += scale
		}
	}
}

func (b *chainBeliefs) addPairsAt(pairs []float64, k, t int, scale float64) {
	switch {
	case scale == 0:
	case b.soft:
		kernel.AddScaled(pairs, b.pairs[t*k*k:], scale)
	default:
		pairs[b.path[t-1]*k+b.path[t]] += scale
	}
}
