package tagger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/learn"
)

// corpus is training data as ids.
type corpus struct {
	*vocabulary
	examples []learn.Sequence
	weights  []float64
	places   []struct{ index, line int }
	tokens   int
	scores   map[float64]*Evaluation // the latest with each held-out loss
}

// readCorpus also completes o's layout from the first sequence.
func readCorpus(ctx context.Context, data iter.Seq2[Sequence, error], o *Options) (*corpus, error) {
	c := &corpus{vocabulary: &vocabulary{template: o.Template, states: newDictionary(1 << 10), edges: newDictionary(0), labelIDs: map[string]int32{}}}
	if m := o.Start; m != nil {
		c.vocabulary = &vocabulary{cmp.Or(o.Template, m.template), m.states.clone(), m.edges.clone(), slices.Clone(m.labels), maps.Clone(m.labelIDs)}
	}
	var kept store
	e, index, labelled := encoder{vocabulary: c.vocabulary, grow: true}, -1, false
	for s, err := range data {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if index++; s.Len() == 0 && len(s.Labels) == 0 {
			continue
		}
		if c.tokens == 0 {
			if err := c.settle(&s, o); err != nil {
				return nil, err
			}
		}
		if err := c.encode(&e, &s); err != nil {
			return nil, place(index, s.Line, err)
		}
		kept.add(&e.x)
		c.weights, c.tokens = append(c.weights, cmp.Or(s.Weight, 1)), c.tokens+s.Len()
		c.places = append(c.places, struct{ index, line int }{index, s.Line})
		labelled = labelled || s.Allowed != nil || slices.ContainsFunc(s.Labels, func(label string) bool { return label != "" })
	}
	if !labelled || len(c.labels) == 0 {
		return nil, errors.New("there are no labelled tokens to train on")
	}
	c.examples = kept.sequences()
	return c, nil
}

// settle picks the template and the layout, and checks one against the other.
func (c *corpus) settle(first *Sequence, o *Options) error {
	label, err := o.Layout.LabelColumn()
	if err != nil || len(first.Rows) == 0 {
		o.Layout.Format = column.CRFsuite
		return err
	}
	width, word := len(first.Rows[0]), column.Form
	var tags []int
	if o.Layout.Format != column.CoNLLU {
		o.Layout.Inputs, label, word = width, width, 0
		for i := 1; i < width; i++ {
			tags = append(tags, i)
		}
	}
	if c.template == nil {
		if c.template, err = DefaultTemplate(word, tags...); err != nil {
			return err
		}
	}
	for _, v := range c.template.views {
		if v.column == label {
			return fmt.Errorf("template line %d reads column %d, which holds the label", v.line, v.column)
		} else if v.column >= width {
			return fmt.Errorf("template line %d reads column %d, and the inputs are columns 0 to %d", v.line, v.column, width-1)
		}
	}
	return nil
}

// encode fills all of e.x.
func (c *corpus) encode(e *encoder, s *Sequence) error {
	if err := e.encode(s); err != nil {
		return err
	}
	x := &e.x
	x.Labels, x.Allowed = kernel.Room(x.Labels, s.Len()), nil
	for t := range x.Labels {
		if x.Labels[t] = learn.Unknown; len(s.Labels) > 0 && s.Labels[t] != "" {
			x.Labels[t] = c.number(s.Labels[t])
		}
	}
	if len(s.Allowed) > 0 {
		x.Allowed = make([][]int32, len(s.Allowed))
	}
	for t, labels := range s.Allowed {
		for _, label := range labels {
			if label == "" {
				return fmt.Errorf("token %d allows an empty label", t+1)
			}
			x.Allowed[t] = append(x.Allowed[t], c.number(label))
		}
	}
	if len(c.labels) > learn.MaxLabels {
		return fmt.Errorf("more than %d different labels: is the label in the last column?", learn.MaxLabels)
	}
	return nil
}

func (c *corpus) number(label string) int32 {
	id, ok := c.labelIDs[label]
	if !ok {
		id, label = int32(len(c.labels)), strings.Clone(label)
		c.labelIDs[label], c.labels = id, append(c.labels, label)
	}
	return id
}

// locate turns the number of a faulty example into its place in the data.
func (c *corpus) locate(err error) error {
	if fault, ok := errors.AsType[*learn.ExampleError](err); ok {
		return place(c.places[fault.Example].index, c.places[fault.Example].line, fault.Err)
	}
	return err
}

// place names a sequence by its line or, with none, by its index.
func place(index, line int, err error) error {
	if line == 0 {
		return fmt.Errorf("the sequence at index %d: %w", index, err)
	}
	return located(line, err)
}
