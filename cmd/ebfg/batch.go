package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format"
)

// record is one line of solve --batch. What it leaves out comes from the flags.
type record struct {
	question
	ID           json.RawMessage            `json:"id"`
	Model        string                     `json:"model"`
	Text         string                     `json:"text"`
	Format       format.Kind                `json:"format"`
	Evidence     map[string]json.RawMessage `json:"evidence"`
	EvidenceFile string                     `json:"evidence_file"`
	Seed         uint64                     `json:"seed"`
}

// batch holds what the records share. g is nil where no model was named.
type batch struct {
	*solveFlags
	g       *factor.Graph
	allowed *factor.Allowed
}

func (s *solveFlags) runBatch(cmd *cobra.Command, path string) (err error) {
	b := batch{solveFlags: s}
	switch {
	case path == "-" || s.model.evidence == "-":
		return usagef("with --batch, standard input holds the records")
	case path != "":
		if b.g, b.allowed, err = s.model.load(cmd.Context(), path); err != nil {
			return err
		}
	case s.model.evidence != "" || s.model.settings != nil:
		return usagef("--evidence and --set need a MODEL")
	}
	// A short record can be much work, so each also weighs a few kilobytes.
	return filterRecords(cmd, "-", s.effort.threads, 4<<10, func(line []byte) ([]byte, error) { return b.reply(cmd.Context(), line) })
}

func (b *batch) reply(ctx context.Context, line []byte) ([]byte, error) {
	r := record{question: b.question, Seed: b.effort.seed, Format: format.Kind(b.model.kind)}
	var a answer
	err := parseRecord(line, &r)
	if err == nil {
		a, err = b.answer(ctx, &r)
	}
	var body bytes.Buffer
	if err == nil {
		err = printJSON(&body, a)
	}
	if err != nil {
		_ = printJSON(&body, map[string]string{"error": err.Error()}) // strings always marshal
	}
	if r.ID == nil {
		return body.Bytes(), err
	}
	return slices.Concat([]byte(`{"id":`), r.ID, []byte(","), body.Bytes()[1:]), err
}

func (b *batch) answer(ctx context.Context, r *record) (answer, error) {
	method, err := r.check()
	if err != nil {
		return nil, err
	}
	ctx, cancel := b.effort.within(ctx)
	defer cancel()
	g, allowed, err := b.load(ctx, r)
	if err != nil {
		return r.unanswered(err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Evidence)) {
		value := string(r.Evidence[name]) // a number or true is taken as written
		if strings.HasPrefix(value, `"`) {
			_ = json.Unmarshal(r.Evidence[name], &value) // it has been parsed once
		}
		if err := allowed.FixByName(name, value).Err(); err != nil {
			return nil, err
		}
	}
	return r.ask(ctx, method, g, factor.Query{Allowed: allowed, Seed: r.Seed, Threads: 1})
}

func (b *batch) load(ctx context.Context, r *record) (g *factor.Graph, allowed *factor.Allowed, err error) {
	switch {
	case r.Model == "-" || r.EvidenceFile == "-":
		err = errors.New("standard input holds the records")
	case r.Model != "" && r.Text != "":
		err = errors.New(`give "model" or "text", not both`)
	case r.Model != "":
		g, err = format.ReadModel(ctx, r.Model, r.Format)
	case r.Text != "":
		g, err = cmp.Or(r.Format, format.UAI).Read(strings.NewReader(r.Text))
	case b.g == nil:
		err = errors.New(`the record has no "model" or "text", and the command names no MODEL`)
	case r.EvidenceFile == "":
		return b.g, b.allowed.Clone(), nil
	default:
		g = b.g
		if b.model.evidence != "" || b.model.settings != nil {
			err = errors.New(`"evidence_file" cannot be combined with --evidence or --set`)
		}
	}
	if err == nil {
		allowed, err = format.ReadEvidence(r.EvidenceFile, g)
	}
	return g, allowed, err
}
