package column

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/ebfg/ebfg/internal/input"
)

// The longest line and the longest sequence, in bytes.
const (
	MaxLine     = 16 << 20
	MaxSequence = 256 << 20
)

// Read returns the sequences of r, which may be gzipped. It holds one sequence
// in memory at a time, and stops at the first error, which names its line.
func (l Layout) Read(r io.Reader) iter.Seq2[Sequence, error] {
	return func(yield func(Sequence, error) bool) {
		if err := l.read(r, yield); err != nil {
			yield(Sequence{}, err)
		}
	}
}

func (l Layout) read(r io.Reader, yield func(Sequence, error) bool) (err error) {
	p := parser{Layout: l}
	if p.labelColumn, err = l.LabelColumn(); err != nil {
		return err
	}
	if r, err = input.Plain(r); err != nil {
		return err
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<16), MaxLine)
	var text []byte
	for number, count, more := 1, 0, true; more; number++ {
		if more = lines.Scan(); lines.Err() != nil {
			if errors.Is(lines.Err(), bufio.ErrTooLong) {
				return fmt.Errorf("line %d is longer than %d MiB", number, MaxLine>>20)
			}
			return fmt.Errorf("line %d: %w", number, lines.Err())
		}
		// Files joined end to end keep their byte order marks.
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if slices.ContainsFunc(line, func(c byte) bool { return !isBlank(c) }) {
			if len(text)+len(line) >= MaxSequence {
				return fmt.Errorf("line %d: the sequence is longer than %d MiB: end each one with a blank line", number, MaxSequence>>20)
			}
			text, count = append(append(text, line...), '\n'), count+1
		} else if count > 0 {
			s, err := p.sequence(string(text), number-count, count)
			if err != nil || !yield(s, nil) {
				return err
			}
			text, count = text[:0], 0
		}
	}
	return nil
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// parser turns the text of sequences into their cells, which share its memory.
type parser struct {
	Layout
	labelColumn      int
	width, widthLine int // of the first row

	cells      []string
	attributes []Attribute
}

func (p *parser) sequence(text string, first, lines int) (Sequence, error) {
	s := Sequence{Line: first, Text: text, Labels: make([]string, 0, lines)}
	for _, stray := range strays {
		if i := strings.IndexByte(text, stray.c); i >= 0 {
			return s, fmt.Errorf("line %d: %s", first+strings.Count(text[:i], "\n"), stray.fault)
		}
	}
	token := p.columns
	switch p.Format {
	case CoNLLU:
		token = p.conllu
	case CRFsuite:
		token = p.crfsuite
	}
	if p.Format == CRFsuite {
		s.Attributes, p.attributes = make([][]Attribute, 0, lines), make([]Attribute, 0, strings.Count(text, "\t"))
	} else {
		s.Rows, p.cells = make([][]string, 0, lines), make([]string, 0, min(lines*p.width, len(text)))
	}
	for number := first; text != ""; number++ {
		end := strings.IndexByte(text, '\n')
		if err := token(&s, text[:end], number); err != nil {
			return s, fmt.Errorf("line %d: %w", number, err)
		}
		text = text[end+1:]
	}
	if len(s.Labels) == 0 {
		s.Labels = nil
	}
	if p.Partial {
		readPartial(&s)
	}
	return s, nil
}

var strays = []struct {
	c     byte
	fault string
}{
	{0, "a zero byte: the file is binary or UTF-16; save it as UTF-8"},
	{'\r', "a carriage return within the line: end lines with LF or CRLF"},
}

// split returns the cells of a line.
func (p *parser) split(line string) []string {
	cells := p.cells
	if p.Format == Columns {
		for i := 0; i < len(line); i++ {
			start := i
			for i < len(line) && !isBlank(line[i]) {
				i++
			}
			if i > start {
				cells = append(cells, line[start:i])
			}
		}
	} else {
		for cell := range strings.SplitSeq(line, "\t") {
			cells = append(cells, strings.Trim(cell, " "))
		}
	}
	row := slices.Clip(cells[len(p.cells):])
	p.cells = cells
	return row
}

func (p *parser) columns(s *Sequence, line string, number int) error {
	row := p.split(line)
	if p.width == 0 {
		if err := p.setWidth(len(row), number); err != nil {
			return err
		}
	}
	if len(row) != p.width {
		return fmt.Errorf("%d columns, but line %d has %d", len(row), p.widthLine, p.width)
	}
	s.Rows = append(s.Rows, row[:p.Inputs:p.Inputs])
	if p.width > p.Inputs {
		s.Labels = append(s.Labels, row[p.Inputs])
	}
	return nil
}

func (p *parser) setWidth(width, number int) error {
	switch p.width, p.widthLine = width, number; {
	case p.Inputs == 0 && width == 1:
		return errors.New("1 column, but a row needs a token and a label, with spaces or tabs between them")
	case p.Inputs == 0:
		p.Inputs = width - 1
	case width != p.Inputs && width != p.Inputs+1:
		return fmt.Errorf("%d columns, but rows need %d, or %d with a label", width, p.Inputs, p.Inputs+1)
	}
	return nil
}

func readPartial(s *Sequence) {
	for t, label := range s.Labels {
		if label == "?" {
			s.Labels[t] = ""
		} else if label != "|" && strings.Contains(label, "|") {
			if s.Allowed == nil {
				s.Allowed = make([][]string, len(s.Labels))
			}
			s.Labels[t], s.Allowed[t] = "", strings.Split(label, "|")
		}
	}
}
