package uai

import (
	"io"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/decimal"
	"github.com/ebfg/ebfg/internal/kernel"
)

// MaxItems is the most variables, and the most factors, in a file.
const MaxItems = 1 << 26

// Read reads a MARKOV or BAYES model, which may be gzipped. Its variables are
// named x0, x1 and so on.
func Read(r io.Reader) (*factor.Graph, error) { return read(r, false) }

// ReadLog is [Read] for a .LG file, whose entries are natural logs.
func ReadLog(r io.Reader) (*factor.Graph, error) { return read(r, true) }

// reader grows its slices as words arrive, never by what a header promises.
type reader struct {
	*scanner
	logs    bool
	builder factor.Builder
	sizes   []int32
	scopes  []factor.Var
	shapes  []shape
	unread  int // entries of the tables still to come
	room    int // entries that the builder has room for

	table decimal.Potentials
}

type shape struct{ arity, entries int32 }

func read(text io.Reader, logs bool) (*factor.Graph, error) {
	r := reader{scanner: newScanner(text), logs: logs}
	r.header("MARKOV", "BAYES")
	r.readVariables()
	r.readScopes()
	for f := 0; f < len(r.shapes) && r.err == nil; f++ {
		shape := r.shapes[f]
		if energies := r.readTable(f, int(shape.entries)); r.err == nil {
			r.reserve(len(energies))
			r.builder.Table(energies, r.scopes[:shape.arity]...)
			r.scopes = r.scopes[shape.arity:]
		}
	}
	if err := r.finish("the last table"); err != nil {
		return nil, err
	}
	return r.builder.Build()
}

func (r *reader) readVariables() {
	values := 0
	for n := r.count("the number of variables", 0, MaxItems); n > 0 && r.err == nil; n-- {
		size := r.count("a variable's size", 1, factor.MaxValues)
		if values += size; values > factor.MaxEntries {
			r.failf("the variables have more than %d values in all", factor.MaxEntries)
		}
		r.sizes = append(r.sizes, int32(size))
		r.builder.Var("", size)
	}
}

func (r *reader) readScopes() {
	for n := r.count("the number of factors", 0, MaxItems); n > 0 && r.err == nil; n-- {
		arity, entries := r.count("a scope's length", 0, factor.MaxEntries-len(r.scopes)), 1.0
		for range arity {
			v := r.count("a scope's variable", 0, len(r.sizes)-1)
			if r.err != nil {
				return
			}
			r.scopes = append(r.scopes, factor.Var(v))
			entries *= float64(r.sizes[v])
		}
		if total := float64(r.unread) + entries; total > factor.MaxEntries {
			r.failf("factor %d brings the tables to %.4g entries, and the limit is %d", len(r.shapes), total, factor.MaxEntries)
			return
		}
		r.unread += int(entries)
		r.shapes = append(r.shapes, shape{int32(arity), int32(entries)})
	}
}

// reserve makes room for the table just read and for those to come, as far as the
// bytes seen so far make the header believable. Most models are allocated once.
func (r *reader) reserve(entries int) {
	if r.room < entries {
		believable := min(32*r.read, 1<<22+2*r.read)
		r.room = int(min(int64(r.unread), believable))
		r.builder.Reserve(r.room)
	}
	r.room -= entries
	r.unread -= entries
}

// readTable returns the energies of factor f, valid until the next call.
func (r *reader) readTable(f, entries int) []float64 {
	if got := r.count("a table's length", 0, factor.MaxEntries); got != entries {
		r.failf("the table of factor %d has %d entries and its scope needs %d", f, got, entries)
	}
	t := &r.table
	for t.Reset(); len(t.Values) < entries && r.err == nil; {
		have := len(t.Values)
		if have == cap(t.Values) {
			t.Values = slices.Grow(t.Values, min(entries-have, max(have, 1<<12)))
		}
		space := t.Values[have:min(entries, cap(t.Values))]
		n, used := decimal.Fill(space, r.text[r.next:], r.logs)
		r.next += used
		if t.Values = t.Values[:have+n]; n < len(space) {
			r.readOddEntry(f)
		}
	}
	switch {
	case r.err != nil:
		return nil
	case r.logs:
		kernel.Affine(t.Values, t.Values, -1, 0)
		return t.Values
	default:
		return t.Energies()
	}
}

// readOddEntry reads an entry that is not a plain decimal, or that follows a comment
// or the end of the buffer.
func (r *reader) readOddEntry(f int) {
	switch word := r.word(); {
	case word == nil:
		r.failf("the file ends after %d entries of the table of factor %d", len(r.table.Values), f)
	case r.logs:
		x, err := decimal.LogPotential(string(word))
		if r.table.Values = append(r.table.Values, x); err != nil {
			r.failf("table of factor %d: %w", f, err)
		}
	default:
		if err := r.table.Add(string(word)); err != nil && word[0] == '-' {
			r.failf("table of factor %d: %w (a file of log-potentials is named .LG)", f, err)
		} else if err != nil {
			r.failf("table of factor %d: %w", f, err)
		}
	}
}
