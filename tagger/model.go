package tagger

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/learn"
)

var inf = math.Inf(1)

// Model is a trained tagger. It is immutable and safe to share.
type Model struct {
	vocabulary
	layout     column.Layout
	chain      *learn.Chain
	pruned     bool                 // whether no weight is 0
	scorer     func() *learn.Scorer // made on first use, which a model that is only saved never has
	workspaces sync.Pool
}

func newModel(v vocabulary, layout column.Layout, chain *learn.Chain, pruned bool) *Model {
	layout.Partial = false // that is a fact about one file
	return &Model{vocabulary: v, layout: layout, chain: chain, pruned: pruned, scorer: sync.OnceValue(chain.Scorer)}
}

// Labels returns the model's labels. Their order is that of [Lattice.Marginals],
// and their indexes label the arcs of [Lattice.Graph].
func (m *Model) Labels() []string { return slices.Clone(m.labels) }

// Template returns the model's template, or nil where it takes only attributes.
func (m *Model) Template() *Template { return m.template }

// Layout reads files like the one that the model was trained on, with or without
// their labels.
func (m *Model) Layout() column.Layout { return m.layout }

// Tag returns the most likely labels. Attributes that training never saw count for
// nothing. Where pins and forbidden transitions leave no labelling, the error
// wraps factor.ErrInfeasible.
func (m *Model) Tag(s Sequence) ([]string, error) {
	w := m.borrow()
	defer m.workspaces.Put(w)
	unary, err := m.score(w, &s)
	if err != nil {
		return nil, located(s.Line, err)
	}
	w.path = kernel.Room(w.path, s.Len())
	if _, err := m.scorer().Viterbi(context.Background(), w.path, &w.x, unary, &w.scratch); err != nil {
		return nil, located(s.Line, err)
	}
	return m.names(w.path), nil
}

// Forbid returns a model that never gives one label after another where forbidden
// says so. The ends of a sequence are the label "". Earlier bans stay.
func (m *Model) Forbid(forbidden func(from, to string) bool) (*Model, error) {
	spec := m.chain.Spec()
	m.forbid(&spec, forbidden)
	chain, err := warm(context.Background(), spec, m.chain)
	if err != nil {
		return nil, err
	}
	return newModel(m.vocabulary, m.layout, chain, m.pruned), nil
}

func (v *vocabulary) forbid(spec *learn.ChainSpec, forbidden func(from, to string) bool) {
	mark := func(old []bool, froms, tos []string) (marks []bool) {
		for _, from := range froms {
			for _, to := range tos {
				marks = append(marks, old != nil && old[len(marks)] || forbidden(from, to))
			}
		}
		return marks
	}
	spec.Forbidden = mark(spec.Forbidden, v.labels, v.labels)
	spec.ForbiddenFirst = mark(spec.ForbiddenFirst, []string{""}, v.labels)
	spec.ForbiddenLast = mark(spec.ForbiddenLast, v.labels, []string{""})
}

func (v *vocabulary) names(path []int) []string {
	labels := make([]string, len(path))
	for t, id := range path {
		labels[t] = v.labels[id]
	}
	return labels
}

// workspace is what one goroutine needs for one sequence.
type workspace struct {
	encoder
	scratch learn.Scratch
	path    []int
}

func (m *Model) borrow() *workspace {
	if w, ok := m.workspaces.Get().(*workspace); ok {
		return w
	}
	return &workspace{encoder: encoder{vocabulary: &m.vocabulary}}
}

// score returns each token's energies, in w's memory, with its pins applied.
func (m *Model) score(w *workspace, s *Sequence) ([]float64, error) {
	if err := w.encode(s); err != nil {
		return nil, err
	}
	unary, err := m.scorer().Unary(&w.x, &w.scratch)
	for t := 0; err == nil && t < len(s.Allowed); t++ {
		err = m.pin(unary, t, s.Allowed[t])
	}
	return unary, err
}

// pin forbids token t all but the given labels, if any are given.
func (m *Model) pin(unary []float64, t int, labels []string) error {
	for _, label := range labels {
		if _, ok := m.labelIDs[label]; !ok {
			return fmt.Errorf("token %d: the model has no label %q", t+1, label)
		}
	}
	for j := 0; len(labels) > 0 && j < len(m.labels); j++ {
		if !slices.Contains(labels, m.labels[j]) {
			unary[t*len(m.labels)+j] = inf
		}
	}
	return nil
}
