package tagger

import (
	"context"
	"iter"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
	"github.com/ebfg/ebfg/learn"
)

// trellis is what the tagger asks of a [lattice.Chain].
type trellis interface {
	Viterbi(path []int, unary []float64) (float64, error)
	ForwardBackward(marginals, counts, unary []float64, weight float64) (logZ float64, err error)
	Ranked(ctx context.Context, unary []float64) iter.Seq2[factor.Solution, error]
	Graph(ctx context.Context, unary []float64) (*lattice.Graph, error)
}

func (m *Model) trellis(w *workspace, x *learn.Sequence) (_ trellis, err error) {
	if len(x.Edges.IDs) > 0 {
		return varying{m, x}, nil
	}
	if w.chain == nil {
		w.chain, err = lattice.NewChain(len(m.labels), m.scorer().Transitions())
	}
	return w.chain, err
}

// varying is the trellis of a sequence whose transitions depend on attributes.
type varying struct {
	*Model
	x *learn.Sequence
}

func (v varying) compile(unary []float64) (*lattice.Tree, error) {
	g, err := v.scorer().Graph(v.x, unary)
	if err != nil {
		return nil, err
	}
	return lattice.Compile(g, nil)
}

func (v varying) Viterbi(path []int, unary []float64) (float64, error) {
	tree, err := v.compile(unary)
	if err != nil {
		return inf, err
	}
	best, err := tree.Viterbi(context.Background())
	if copy(path, best.Assignment); err == nil && best.Status == factor.Infeasible {
		err = factor.ErrInfeasible
	}
	return best.Energy, err
}

func (v varying) ForwardBackward(marginals, _, unary []float64, _ float64) (float64, error) {
	tree, err := v.compile(unary)
	if err != nil {
		return -inf, err
	}
	if marginals == nil {
		return tree.LogZ(context.Background())
	}
	all, err := tree.Marginals(context.Background())
	copy(marginals, slices.Concat(all.P...))
	return all.LogZ, err
}

func (v varying) Ranked(ctx context.Context, unary []float64) iter.Seq2[factor.Solution, error] {
	tree, err := v.compile(unary)
	if err != nil {
		return func(yield func(factor.Solution, error) bool) { yield(factor.Solution{}, err) }
	}
	return tree.Ranked(ctx)
}

// Graph has node 1 + t·k + j for label j at token t.
func (v varying) Graph(ctx context.Context, unary []float64) (*lattice.Graph, error) {
	var b lattice.Builder
	k := len(v.labels)
	for j := range k {
		b.Arc(0, 1+j, j, unary[j])
		b.Final(len(unary)-j, 0)
	}
	for t := 1; t < len(unary)/k; t++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		table := slices.Clone(v.scorer().Transitions())
		for _, id := range v.x.Edges.IDs[v.x.Edges.Ends[t-1]:v.x.Edges.Ends[t]] {
			for pair, w := range v.chain.EdgeWeights(id) {
				table[pair] += *w
			}
		}
		for pair, energy := range table {
			from, to := (t-1)*k+pair/k, t*k+pair%k
			b.Arc(1+from, 1+to, pair%k, energy+unary[to])
		}
	}
	return b.Build()
}
