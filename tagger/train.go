package tagger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/learn"
)

// Options says how to train. The zero value fits CRFsuite's default model, which
// minimises Σ −ln p(labels | tokens) + ‖w‖².
type Options struct {
	// Template reads the sequences' rows. Where it is nil and there are rows, it
	// is that of Start, or else [DefaultTemplate] with words in column 0.
	Template *Template
	// Layout is that of the training file. The model keeps it, to read others by.
	Layout column.Layout

	// Loss is the CRF's unless set. [learn.Perceptron] is averaged, and takes no
	// L1 or L2.
	Loss learn.Loss
	// L1 and L2 are CRFsuite's c1 and c2. A nil L2 is 1; for another, write new(0.1).
	L1 float64
	L2 *float64
	// Iterations is the most passes over the data. 0 means until converged, or
	// 10 for the perceptron.
	Iterations int

	// AllPairs gives each attribute a weight with every label, and not only with
	// those it was seen with. Transitions likewise.
	AllPairs bool
	// MinCount leaves out pairs, or with AllPairs attributes, seen fewer times.
	MinCount int
	// WellFormed trains, and later tags, as [Model.WellFormed] does.
	WellFormed bool
	// Start is a model to go on from. Its labels and features are kept.
	Start *Model

	// HeldOut is scored after each iteration, and the weights that do best are
	// kept: by span F1, or by accuracy where the labels mark no spans.
	HeldOut []Sequence
	// Patience, if set, stops after so many iterations with no better score.
	Patience int
	// Progress, if set, is called after each iteration.
	Progress func(Report)

	// Seed picks the order of the sequences, for the losses that have one. One
	// seed gives one model whatever the thread count.
	Seed uint64
	// Threads is the most cores to use. 0 means all.
	Threads int
}

// Report describes training so far.
type Report struct {
	Sequences, Tokens, Labels int
	// Features counts the weights that were trained. The model drops those
	// that end at 0.
	Features   int
	Iterations int
	Objective  float64
	// HeldOut scores the present weights, and is nil without held-out data.
	HeldOut *Evaluation
	// Stop is empty until training ends.
	Stop learn.Stop
}

// All returns the sequences in the form that [Train] takes.
func All(sequences []Sequence) iter.Seq2[Sequence, error] {
	return func(yield func(Sequence, error) bool) {
		for _, s := range sequences {
			if !yield(s, nil) {
				return
			}
		}
	}
}

// Train fits a model. It reads data once, from [All] or [column.Layout.Read], and
// keeps no text but the names of attributes and labels. Once ctx is done it
// returns the best model so far, or ctx's error if no iteration has ended.
func Train(ctx context.Context, data iter.Seq2[Sequence, error], o Options) (*Model, Report, error) {
	c, err := readCorpus(ctx, data, &o)
	if err != nil {
		return nil, Report{}, err
	}
	chain, err := c.newChain(ctx, &o)
	if err != nil {
		return nil, Report{}, c.locate(err)
	}
	report := Report{Sequences: len(c.examples), Tokens: c.tokens, Labels: len(c.labels), Features: chain.Features()}
	if err := c.fit(ctx, chain, &o, &report); err != nil {
		return nil, Report{}, c.locate(err)
	}
	return compact(ctx, *c.vocabulary, o.Layout, chain), report, nil
}

func (c *corpus) fit(ctx context.Context, chain *learn.Chain, o *Options, report *Report) (err error) {
	settings := learn.Options{
		Loss: o.Loss, L1: o.L1, L2: *cmp.Or(o.L2, new(1.0)), ExampleWeights: c.weights,
		Iterations: o.Iterations, Patience: o.Patience, Seed: o.Seed, Threads: o.Threads,
	}
	update := func(r learn.Report) {
		report.Iterations, report.Objective, report.Stop = r.Iterations, r.Objective, r.Stop
	}
	if o.Progress != nil {
		settings.Progress = func(r learn.Report) {
			update(r)
			o.Progress(*report)
		}
	}
	if len(o.HeldOut) > 0 {
		if settings.Validate, err = c.validator(ctx, chain, o, report); err != nil {
			return fmt.Errorf("held-out data: %w", err)
		}
	} else if o.Patience > 0 {
		return errors.New("patience needs held-out data")
	}
	examples := c.examples
	c.examples = nil // so that they are freed once the chain has its own form of them
	final, err := chain.Fit(ctx, examples, settings)
	if err != nil {
		return err
	}
	if update(final); final.Stop == learn.Cancelled && final.Iterations == 0 {
		return ctx.Err()
	}
	if report.HeldOut != nil {
		report.HeldOut = c.scores[final.HeldOut]
	}
	return nil
}

// validator returns a function that scores the chain, and notes it in report.
func (c *corpus) validator(ctx context.Context, chain *learn.Chain, o *Options, report *Report) (func() (float64, error), error) {
	heldOut := o.HeldOut
	c.scores = map[float64]*Evaluation{}
	e, inputs := encoder{vocabulary: c.vocabulary}, make([]learn.Sequence, len(heldOut))
	for i := range heldOut {
		s := &heldOut[i]
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := e.encode(s)
		if err == nil && len(s.Labels) != s.Len() {
			err = errors.New("it has no labels")
		} else if inputs := o.Layout.Inputs; len(s.Rows) > 0 && inputs > 0 && len(s.Rows[0]) != inputs {
			err = fmt.Errorf("it has %d cells before the label, and the training data has %d", len(s.Rows[0]), inputs)
		}
		if err != nil {
			return nil, place(i, s.Line, err)
		}
		inputs[i] = e.keep()
	}
	return func() (float64, error) {
		paths, err := chain.Predict(ctx, inputs)
		if fault, ok := errors.AsType[*learn.ExampleError](err); ok {
			return 0, place(fault.Example, heldOut[fault.Example].Line, fault.Err)
		}
		score := new(Evaluation)
		for i, path := range paths {
			if err = cmp.Or(ctx.Err(), score.Add(heldOut[i].Labels, c.names(path))); err != nil {
				break
			}
		}
		if err != nil {
			return 0, err
		}
		loss := -score.Accuracy()
		if score.HasSpans() {
			loss = -score.Spans.F1()
		}
		report.HeldOut, c.scores[loss] = score, score
		return loss, nil
	}, nil
}

func (c *corpus) newChain(ctx context.Context, o *Options) (*learn.Chain, error) {
	k := len(c.labels)
	spec := learn.ChainSpec{Labels: k, Attributes: c.states.len(), EdgeAttributes: c.edges.len(), AllPairs: o.AllPairs, MinCount: o.MinCount}
	if o.AllPairs || c.template != nil && !c.template.hasTransitions {
		spec.Transitions = slices.Repeat([]bool{c.template == nil || c.template.hasTransitions}, k*k)
	}
	if o.AllPairs && o.MinCount > 1 {
		var statesErr, edgesErr error
		spec.AllPairs = false
		spec.Pairs, statesErr = c.frequent(spec.Attributes, k, o.MinCount, func(s *learn.Sequence) []int32 { return s.Attributes.IDs })
		spec.EdgePairs, edgesErr = c.frequent(spec.EdgeAttributes, k*k, o.MinCount, func(s *learn.Sequence) []int32 { return s.Edges.IDs })
		if err := cmp.Or(statesErr, edgesErr); err != nil {
			return nil, err
		}
	}
	if o.WellFormed {
		c.forbid(&spec, c.illFormed())
	}
	chain, err := learn.NewChain(ctx, spec, c.examples)
	if err != nil || o.Start == nil {
		return chain, err
	}
	return warm(ctx, chain.Spec(), o.Start.chain)
}

// frequent pairs each attribute that occurs often enough with all of width labels.
func (c *corpus) frequent(attributes, width, minCount int, ids func(*learn.Sequence) []int32) (*learn.Pairs, error) {
	counts := make([]int, attributes)
	for i := range c.examples {
		for _, id := range ids(&c.examples[i]) {
			counts[id]++
		}
	}
	p := &learn.Pairs{Ends: make([]int32, attributes)}
	for a, count := range counts {
		for label := 0; count >= minCount && label < width; label++ {
			p.Labels = append(p.Labels, int32(label))
		}
		if p.Ends[a] = int32(len(p.Labels)); len(p.Labels) > learn.MaxWeights {
			return nil, fmt.Errorf("all pairs would be more than %d weights: raise the minimum count", learn.MaxWeights)
		}
	}
	return p, nil
}
