package tagger

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/learn"
)

// Sequence is the tokens to label. Training reads its Labels and, where a label is
// "", its Allowed. Tagging reads only Allowed, which pins labels.
type Sequence = column.Sequence

// Attribute is one thing observed at a token. Its value is 1 for plain presence.
type Attribute = column.Attribute

// Words returns a sequence with one cell a token.
func Words(words ...string) Sequence {
	return Sequence{Rows: slices.AppendSeq(make([][]string, 0, len(words)), slices.Chunk(words, 1))}
}

// maxCells is the most tokens of one sequence times its attributes a token, or
// times the labels.
const maxCells = 1 << 27

// vocabulary is how a model names things.
type vocabulary struct {
	template      *Template // nil where all attributes are ready-made
	states, edges *dictionary
	labels        []string
	labelIDs      map[string]int32
}

// encoder turns sequences into ids, in memory that it reuses.
type encoder struct {
	*vocabulary
	grow bool // whether to number new attributes, or to leave them out
	expander
	x      learn.Sequence
	sums   []uint64
	found  []int32
	values []float64
	name   []byte
}

// encode fills e.x, but for its labels.
func (e *encoder) encode(s *Sequence) error {
	n := s.Len()
	if err := checkLengths(s); err != nil {
		return err
	}
	var unary, pairs []pattern
	width := max(len(e.labels), 1)
	switch t := e.template; {
	case t == nil && len(s.Attributes) != n:
		return errors.New("the model has no template, so it needs attributes rather than rows")
	case t == nil:
	case len(s.Rows) != n:
		return errors.New("the template needs rows of cells, and there are only attributes")
	default:
		e.Template, unary, pairs = t, t.unary, t.pairs
		width = max(width, len(unary)+len(pairs), len(t.views))
	}
	if n > maxCells/width {
		return fmt.Errorf("%d tokens, and the limit for this model is %d: split the sequence", n, maxCells/width)
	}
	if e.tokens = n; e.template != nil {
		if err := e.load(s.Rows); err != nil {
			return err
		}
	}
	e.rows(&e.x.Attributes, e.states, unary, s.Attributes)
	if len(pairs) > 0 {
		e.rows(&e.x.Edges, e.edges, pairs, nil)
	}
	if max(len(e.states.names), len(e.edges.names)) > maxNames {
		return fmt.Errorf("the attributes' names take more than %d bytes", maxNames)
	}
	return nil
}

func checkLengths(s *Sequence) error {
	for i, n := range [...]int{len(s.Rows), len(s.Attributes), len(s.Labels), len(s.Allowed)} {
		if n != 0 && n != s.Len() {
			return fmt.Errorf("%d entries in %s for %d tokens", n, [...]string{"Rows", "Attributes", "Labels", "Allowed"}[i], s.Len())
		}
	}
	return nil
}

// rows lists each token's attributes: the patterns', and then the given ones.
func (e *encoder) rows(r *learn.Rows, d *dictionary, patterns []pattern, given [][]Attribute) {
	e.sums = e.expand(e.sums, patterns)
	expanded, valued := len(e.sums), false
	for _, attributes := range given {
		for _, a := range attributes {
			e.sums, valued = append(e.sums, fingerprintOf(a.Name).sum), valued || a.Value != 1
		}
	}
	e.found = kernel.Room(e.found, len(e.sums))
	d.findAll(e.found, e.sums)

	ids, values, next := kernel.Room(r.IDs, len(e.sums))[:0], e.values[:0], expanded
	r.Ends = kernel.Room(r.Ends, e.tokens)
	for t := range r.Ends {
		first := t * len(patterns)
		for i, id := range e.found[first:][:len(patterns)] {
			if id == absent && e.grow {
				e.name = e.spell(e.name[:0], &patterns[i], t)
				id = d.add(e.sums[first+i], e.name)
			}
			if id != absent {
				ids = append(ids, id)
			}
		}
		for valued && len(values) < len(ids) {
			values = append(values, 1)
		}
		for i := 0; t < len(given) && i < len(given[t]); i, next = i+1, next+1 {
			id := e.found[next]
			if id == absent && e.grow {
				id = d.add(e.sums[next], []byte(given[t][i].Name))
			}
			if id != absent {
				if ids = append(ids, id); valued {
					values = append(values, given[t][i].Value)
				}
			}
		}
		r.Ends[t] = int32(len(ids))
	}
	if r.IDs, r.Values, e.values = ids, nil, values; valued {
		r.Values = values
	}
}

// keep returns a copy of e.x that outlives the next sequence.
func (e *encoder) keep() learn.Sequence {
	return learn.Sequence{Attributes: cloneRows(e.x.Attributes), Edges: cloneRows(e.x.Edges)}
}

// located names the place of a fault in a sequence that came from a file.
func located(line int, err error) error {
	if err == nil || line == 0 {
		return err
	}
	return fmt.Errorf("the sequence at line %d: %w", line, err)
}
