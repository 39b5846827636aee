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

	table  []float64
	extras []extra
}

type shape struct{ arity, entries int32 }

// extra is the part of an entry's energy that its float64 potential cannot hold.
type extra struct {
	entry  int
	energy float64
}

func read(text io.Reader, logs bool) (*factor.Graph, error) {
	r := reader{scanner: newScanner(text), logs: logs}
	r.header("MARKOV", "BAYES")
	r.readVariables()
	r.readScopes()
	for f := 0; f < len(r.shapes) && r.err == nil; f++ {
		shape := r.shapes[f]
		if r.readTable(f, int(shape.entries)); r.err == nil {
			r.reserve()
			r.builder.Table(r.table, r.scopes[:shape.arity]...)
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
func (r *reader) reserve() {
	if r.room < len(r.table) {
		believable := min(32*r.read, 1<<22+2*r.read)
		r.room = int(min(int64(r.unread), believable))
		r.builder.Reserve(r.room)
	}
	r.room -= len(r.table)
	r.unread -= len(r.table)
}

// readTable leaves the energies of factor f in r.table.
func (r *reader) readTable(f, entries int) {
	if got := r.count("a table's length", 0, factor.MaxEntries); got != entries {
		r.failf("the table of factor %d has %d entries and its scope needs %d", f, got, entries)
	}
	table := r.table[:0]
	r.extras = r.extras[:0]
	for len(table) < entries && r.err == nil {
		if len(table) == cap(table) {
			table = slices.Grow(table, min(entries-len(table), max(len(table), 1<<12)))
		}
		space := table[len(table):min(entries, cap(table))]
		n, used := decimal.Fill(space, r.text[r.next:], r.logs)
		r.next += used
		if table = table[:len(table)+n]; n < len(space) {
			table = append(table, r.oddEntry(f, len(table)))
		}
	}
	if r.table = table; r.logs {
		kernel.Affine(table, table, -1, 0)
		return
	}
	kernel.NegLog(table, table)
	for _, x := range r.extras {
		table[x.entry] += x.energy
	}
}

// oddEntry reads an entry that is not a plain decimal, or that follows a comment
// or the end of the buffer.
func (r *reader) oddEntry(f, entry int) (x float64) {
	word := r.word()
	if word == nil {
		r.failf("the file ends after %d entries of the table of factor %d", entry, f)
		return 0
	}
	var err error
	var energy float64
	if r.logs {
		x, err = decimal.LogPotential(string(word))
	} else if x, energy, err = decimal.Potential(string(word)); energy != 0 {
		r.extras = append(r.extras, extra{entry, energy})
	}
	if err != nil && word[0] == '-' && !r.logs {
		r.failf("table of factor %d: %w (a file of log-potentials is named .LG)", f, err)
	} else if err != nil {
		r.failf("table of factor %d: %w", f, err)
	}
	return x
}
