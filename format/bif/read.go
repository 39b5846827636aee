package bif

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/decimal"
	"github.com/ebfg/ebfg/internal/input"
	"github.com/ebfg/ebfg/internal/kernel"
)

// Limits on a file.
const (
	MaxBytes   = 1 << 29
	MaxEntries = 1 << 26 // in all tables, with default rows written out
)

type variable struct {
	name     token
	id       factor.Var
	values   map[string]int
	hasTable bool
}

// block is a probability block, kept until every variable is known.
type block struct {
	start           token
	names           []token // the child, then its parents
	rows            []row
	table, fallback *row
}

type row struct {
	start    token
	parents  []token
	energies []float64
}

type reader struct {
	lexer
	builder   factor.Builder
	variables []*variable
	named     map[string]*variable
	blocks    []block
	entries   float64
}

// Read reads a network, which may be gzipped.
func Read(r io.Reader) (*factor.Graph, error) {
	text, err := input.Plain(r)
	if err != nil {
		return nil, err
	}
	var source strings.Builder
	if n, err := io.Copy(&source, io.LimitReader(text, MaxBytes+1)); err != nil {
		return nil, err
	} else if n > MaxBytes {
		return nil, fmt.Errorf("the network is longer than %d bytes", MaxBytes)
	}
	p := reader{lexer: lexer{source: source.String()}, named: map[string]*variable{}}
	p.readFile()
	for _, b := range p.blocks {
		p.addFactor(b)
	}
	for _, v := range p.variables {
		if !v.hasTable {
			p.failf(v.name, "variable %s has no probability block", v.name.text)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.builder.Build()
}

func (r *reader) readFile() {
	for r.take(); r.err == nil && (r.token.kind != end || len(r.variables) == 0); {
		switch start := r.token; {
		case r.accept("network"):
			r.words("{")
			for r.skipProperty() {
			}
			r.expect("}")
		case r.accept("variable"):
			r.readVariable()
		case r.accept("probability"):
			r.readBlock(start)
		default:
			r.unexpected("a network, variable or probability block")
		}
	}
}

func (r *reader) readVariable() {
	v := &variable{name: r.word("a variable's name"), values: map[string]int{}}
	r.expect("{")
	for r.skipProperty() {
	}
	r.expect("type")
	r.expect("discrete")
	r.expect("[")
	size := r.word("the number of values")
	r.expect("]")
	r.expect("{")
	var names []string
	for i, value := range r.words("}") {
		if _, twice := v.values[value.text]; twice {
			r.failf(value, "variable %s has the value %s twice", v.name.text, value.text)
		}
		v.values[value.text] = i
		names = append(names, strings.Clone(value.text)) // so that the graph does not hold the file
	}
	r.accept(";")
	for r.skipProperty() {
	}
	r.expect("}")
	if n, err := strconv.Atoi(size.text); err != nil || n != len(names) || n == 0 {
		r.failf(size, "variable %s declares %.40s values and lists %d (quote a name that has a space)", v.name.text, size.text, len(names))
	}
	if r.named[v.name.text] != nil {
		r.failf(v.name, "variable %s is declared twice", v.name.text)
	}
	v.id = r.builder.Enum(strings.Clone(v.name.text), names...)
	r.variables, r.named[v.name.text] = append(r.variables, v), v
}

func (r *reader) readBlock(start token) {
	r.expect("(")
	b := block{start: start, names: append([]token{r.word("a variable's name")}, r.words(")")...)}
	r.expect("{")
	for r.err == nil && !r.accept("}") {
		switch next := (row{start: r.token}); {
		case r.skipProperty():
		case b.table == nil && r.accept("table"):
			b.table = &row{start: next.start, energies: r.readEnergies()}
		case b.fallback == nil && r.accept("default"):
			b.fallback = &row{start: next.start, energies: r.readEnergies()}
		case r.accept("("):
			next.parents = r.words(")")
			next.energies = r.readEnergies()
			b.rows = append(b.rows, next)
		default:
			r.unexpected(`a row, one table, one default or "}"`)
		}
	}
	r.blocks = append(r.blocks, b)
}

func (r *reader) readEnergies() []float64 {
	var energies, extras []float64
	for r.token.kind == word {
		x, extra, err := decimal.Potential(r.token.text)
		if err != nil {
			r.failf(r.token, "%w", err)
		}
		energies, extras = append(energies, x), append(extras, extra)
		r.take()
	}
	r.expect(";")
	kernel.NegLog(energies, energies)
	kernel.Add(energies, energies, extras)
	return energies
}

func (r *reader) addFactor(b block) {
	var family []*variable
	entries := 1.0
	for _, name := range b.names {
		v := r.named[name.text]
		if v == nil {
			r.failf(name, "variable %s is not declared", name.text)
		}
		if r.err != nil {
			return
		}
		family, entries = append(family, v), entries*float64(len(v.values))
	}
	child, parents := family[0], family[1:]
	if child.hasTable {
		r.failf(b.start, "variable %s has a second probability block", child.name.text)
	}
	child.hasTable = true
	if r.entries += entries; r.entries > MaxEntries {
		r.failf(b.start, "this block brings the tables to %.4g entries, and the limit is %d", r.entries, MaxEntries)
		return
	}
	var scope []factor.Var
	for _, v := range parents {
		scope = append(scope, v.id)
	}
	if table := r.tabulate(b, parents, len(child.values), int(entries)); r.err == nil {
		r.builder.Table(table, append(scope, child.id)...).Named("P(" + child.name.text + ")")
	}
}

// tabulate lays out a block's energies with the child, of that size, changing
// fastest. Rows override the table, which overrides the default.
func (r *reader) tabulate(b block, parents []*variable, size, entries int) []float64 {
	rows := entries / size
	if b.table == nil && b.fallback == nil && len(b.rows) < rows {
		r.failf(b.start, "the block of %s has %d rows and needs %d", b.names[0].text, len(b.rows), rows)
	}
	r.checkLength(b.table, entries)
	if r.checkLength(b.fallback, size); r.err != nil {
		return nil
	}
	var table []float64
	if b.fallback != nil {
		table = slices.Repeat(b.fallback.energies, rows)
	} else {
		table = make([]float64, entries)
	}
	if b.table != nil { // here the child changes slowest
		for i, energy := range b.table.energies {
			table[i%rows*size+i/rows] = energy
		}
	}
	given := make([]bool, rows)
	for _, row := range b.rows {
		i := r.rowIndex(row, parents)
		if r.checkLength(&row, size); given[i] {
			r.failf(row.start, "this row is given twice")
		}
		given[i] = true
		copy(table[i*size:], row.energies)
	}
	return table
}

func (r *reader) checkLength(row *row, want int) {
	if row != nil && len(row.energies) != want {
		r.failf(row.start, "found %d probabilities where %d are needed", len(row.energies), want)
	}
}

func (r *reader) rowIndex(row row, parents []*variable) (index int) {
	if len(row.parents) != len(parents) {
		r.failf(row.start, "the row names %d values for %d parents", len(row.parents), len(parents))
		return 0
	}
	for i, name := range row.parents {
		value, ok := parents[i].values[name.text]
		if !ok {
			r.failf(name, "variable %s has no value %s", parents[i].name.text, name.text)
		}
		index = index*len(parents[i].values) + value
	}
	return index
}
