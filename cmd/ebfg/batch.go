package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format"
	"github.com/ebfg/ebfg/internal/input"
	"github.com/ebfg/ebfg/internal/parallel"
)

const maxRecord = 256 << 20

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

type reply struct {
	line int
	json []byte
	err  error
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
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	threads := parallel.Threads(s.effort.threads)
	// Replies queue in the records' order, and are filled in as they finish.
	queue, readErr := make(chan chan reply, 16*threads), make(chan error, 1)
	go func() {
		defer close(queue)
		readErr <- b.dispatch(ctx, cmd.InOrStdin(), threads, queue)
	}()
	out, failed := bufio.NewWriter(cmd.OutOrStdout()), 0
	for {
		pending, open := await(ctx, queue, out)
		if !open {
			break
		}
		r, ok := await(ctx, pending, out)
		if !ok {
			break
		}
		if r.err != nil {
			failed++
			warnf(cmd, "line %d: %v", r.line, r.err)
		}
		if _, err := out.Write(r.json); err != nil {
			return err
		}
	}
	if err := cmp.Or(out.Flush(), ctx.Err()); err != nil {
		return err
	}
	if err = <-readErr; err == nil && failed > 0 {
		err = fmt.Errorf("records that failed: %d", failed)
	}
	return err
}

// await receives from c, and flushes out before any wait, so that a caller who
// sends one record at a time gets each answer.
func await[T any](ctx context.Context, c <-chan T, out *bufio.Writer) (value T, ok bool) {
	if len(c) == 0 && out.Flush() != nil {
		return value, false
	}
	select {
	case value, ok = <-c:
	case <-ctx.Done():
	}
	return value, ok
}

func (b *batch) dispatch(ctx context.Context, stdin io.Reader, threads int, queue chan<- chan reply) error {
	text, err := input.Plain(stdin)
	if err != nil {
		return err
	}
	jobs := make(chan func())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer close(jobs)
	for range threads {
		workers.Go(func() {
			for job := range jobs {
				job()
			}
		})
	}
	lines := bufio.NewReader(text)
	for n := 1; ; n++ {
		line, err := readRecord(lines)
		if len(bytes.TrimSpace(line)) > 0 {
			pending := make(chan reply, 1)
			select {
			case queue <- pending:
				jobs <- func() { pending <- b.reply(ctx, n, line) }
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readRecord returns the next line, cut soon after maxRecord bytes.
func readRecord(r *bufio.Reader) (line []byte, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if len(line) <= maxRecord {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (b *batch) reply(ctx context.Context, n int, line []byte) reply {
	r := record{question: b.question, Seed: b.effort.seed, Format: format.Kind(b.model.kind)}
	var a answer
	err := r.parse(line)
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
		return reply{n, body.Bytes(), err}
	}
	return reply{n, slices.Concat([]byte(`{"id":`), r.ID, []byte(","), body.Bytes()[1:]), err}
}

func (r *record) parse(line []byte) error {
	if len(line) > maxRecord {
		return fmt.Errorf("the record is longer than %d bytes", maxRecord)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields() // a misspelt "evidence" must not pass for none
	if err := decoder.Decode(r); err != nil {
		return fmt.Errorf("not a record: %w", err)
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return errors.New("not a record: more follows it on the line")
	}
	return nil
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
