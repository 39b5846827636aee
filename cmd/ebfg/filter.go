package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ebfg/ebfg/internal/input"
)

const maxRecord = 256 << 20

// filterRecords prints reply's text for each line at path that is not blank, in
// order. A reply's error is a warning, and fails the command only at the end. When
// work is shared out, a line counts as its length plus weight.
func filterRecords(cmd *cobra.Command, path string, threads, weight int, reply func(line []byte) ([]byte, error)) error {
	type item struct {
		number int
		text   []byte
		err    error
	}
	lines := func(yield func(item, error) bool) {
		_, err := input.Parse(path, func(f *input.File) (n int, err error) {
			for n = 1; err == nil; n++ {
				var text []byte
				text, err = readRecord(f.Reader)
				if (err == nil || errors.Is(err, io.EOF)) && len(bytes.TrimSpace(text)) > 0 && !yield(item{number: n, text: text}, nil) {
					break
				}
			}
			return n, err
		})
		if err != nil && !errors.Is(err, io.EOF) {
			yield(item{}, err)
		}
	}
	ctx, out, failed := cmd.Context(), bufio.NewWriter(cmd.OutOrStdout()), 0
	err := inOrder(ctx, threads, lines, func(line item) int { return len(line.text) + weight },
		func(line item) item {
			line.text, line.err = reply(line.text)
			return line
		},
		func(replies []item) error {
			for _, r := range replies {
				if r.err != nil {
					failed++
					warnf(cmd, "line %d: %v", r.number, r.err)
				}
				_, _ = out.Write(r.text)
			}
			return cmp.Or(out.Flush(), ctx.Err())
		})
	if err == nil && failed > 0 {
		err = fmt.Errorf("records that failed: %d", failed)
	}
	return err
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

// parseRecord fills in the fields that one line of JSON gives.
func parseRecord[T any](line []byte, record *T) error {
	if len(line) > maxRecord {
		return fmt.Errorf("the record is longer than %d bytes", maxRecord)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields() // a misspelt field must not pass for an absent one
	if err := decoder.Decode(record); err != nil {
		return fmt.Errorf("not a record: %w", err)
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return errors.New("not a record: more follows it on the line")
	}
	return nil
}
