package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/tagger"
)

// tagRecord is one line of tag --batch.
type tagRecord struct {
	ID         json.RawMessage   `json:"id"`
	Tokens     []string          `json:"tokens"`
	Rows       [][]string        `json:"rows"`
	Attributes []tokenAttributes `json:"attributes"`
	Allowed    [][]string        `json:"allowed"`
}

// tokenAttributes is a list of names, or an object of names and values.
type tokenAttributes []tagger.Attribute

func (a *tokenAttributes) UnmarshalJSON(text []byte) (err error) {
	var names []string
	var values map[string]float64
	if text[0] == '{' {
		err = json.Unmarshal(text, &values)
		names = slices.Sorted(maps.Keys(values))
	} else {
		err = json.Unmarshal(text, &names)
	}
	for _, name := range names {
		value, ok := values[name]
		if !ok {
			value = 1
		}
		*a = append(*a, tagger.Attribute{Name: name, Value: value})
	}
	return err
}

// tagAnswer is one line of JSON output.
type tagAnswer struct {
	Line        int         `json:"line,omitempty"`
	Labels      []string    `json:"labels"`
	Probability float64     `json:"probability"`
	Marginals   []float64   `json:"marginals,omitempty"`
	Solutions   []labelling `json:"solutions,omitempty"`
}

type labelling struct {
	Labels      []string `json:"labels"`
	Energy      float64  `json:"energy"`
	Probability float64  `json:"probability"`
}

// reply depends on nothing but its record, so the input may be split among processes.
func (t *tagFlags) reply(ctx context.Context, line []byte) ([]byte, error) {
	var r tagRecord
	var a tagAnswer
	s, err := r.sequence(line, t.layout)
	if err == nil {
		a, err = t.answer(ctx, &s, true)
	}
	return reply(r.ID, a, err)
}

func (r *tagRecord) sequence(line []byte, layout column.Layout) (s tagger.Sequence, err error) {
	if err := parseRecord(line, r); err != nil {
		return s, err
	}
	s.Rows, s.Allowed = r.Rows, r.Allowed
	switch {
	case r.Tokens == nil && r.Rows == nil && r.Attributes == nil:
		return s, errors.New(`the record has no "tokens", "rows" or "attributes"`)
	case r.Tokens != nil && r.Rows != nil:
		return s, errors.New(`give "tokens" or "rows", not both`)
	case r.Tokens != nil && layout.Format == column.CoNLLU:
		for i, word := range r.Tokens {
			s.Rows = append(s.Rows, []string{strconv.Itoa(i + 1), word})
		}
	case r.Tokens != nil:
		s.Rows = tagger.Words(r.Tokens...).Rows
	}
	for _, attributes := range r.Attributes {
		s.Attributes = append(s.Attributes, attributes)
	}
	return s, nil
}
