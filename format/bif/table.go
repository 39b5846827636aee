package bif

import (
	"slices"

	"github.com/ebfg/ebfg/factor"
)

// readFactor reads the body of a block whose variables should all be known.
func (r *reader) readFactor(b block) {
	var family []*variable
	entries := 1.0
	for _, name := range b.names {
		v := r.named[name.text]
		if v == nil {
			r.failf(name.place, "variable %s is not declared", name.text)
			return
		}
		family, entries = append(family, v), entries*float64(len(v.values))
	}
	child, parents := family[0], family[1:]
	if child.hasTable {
		r.failf(b.start, "variable %s has a second probability block", child.name)
	}
	child.hasTable = true
	if r.entries += entries; r.entries > MaxEntries {
		r.failf(b.start, "this block brings the tables to %.4g entries, and the limit is %d", r.entries, MaxEntries)
		return
	}
	l := layout{size: len(child.values), rows: int(entries) / len(child.values), table: absent, fallback: absent}
	if r.readBody(&l, parents); l.table == absent && l.fallback == absent && len(l.given) < l.rows {
		r.failf(b.start, "the block of %s has %d rows and needs %d", child.name, len(l.given), l.rows)
	}
	if r.err != nil {
		return
	}
	scope := make([]factor.Var, 0, len(family))
	for _, v := range parents {
		scope = append(scope, v.id)
	}
	r.builder.Table(l.tabulate(r.numbers.Energies()), append(scope, child.id)...).Named("P(" + child.name + ")")
}

// layout says where the parts of a block start among its numbers.
type layout struct {
	size, rows      int // the child's values, and the combinations of the parents'
	table, fallback int
	given           []row
}

const absent = -1

type row struct{ index, start int32 }

func (r *reader) readBody(l *layout, parents []*variable) {
	r.numbers.Reset()
	seen := make([]uint64, l.rows/64+1)
	r.expect("{")
	for r.skipProperties(); r.err == nil && !r.accept("}"); r.skipProperties() {
		switch start := r.token.place; {
		case r.accept("("):
			i := r.readRowIndex(start, parents)
			if seen[i/64]&(1<<(i%64)) != 0 {
				r.failf(start, "this row is given twice")
			}
			seen[i/64] |= 1 << (i % 64)
			l.given = append(l.given, row{int32(i), int32(r.readNumbers(start, l.size))})
		case l.table == absent && r.accept("table"):
			l.table = r.readNumbers(start, l.rows*l.size)
		case l.fallback == absent && r.accept("default"):
			l.fallback = r.readNumbers(start, l.size)
		default:
			r.unexpected(`a row, one table, one default or "}"`)
		}
	}
}

func (r *reader) readRowIndex(start place, parents []*variable) (index int) {
	named := 0
	for name := range r.words(")") {
		if named == len(parents) {
			r.failf(name.place, "the row names more values than the %d parents", named)
			break
		}
		parent := parents[named]
		value, ok := parent.find(name.text)
		if !ok {
			r.failf(name.place, "variable %s has no value %s", parent.name, name.text)
		}
		index, named = index*len(parent.values)+value, named+1
	}
	if named < len(parents) {
		r.failf(start, "the row names %d values for %d parents", named, len(parents))
	}
	return index
}

// readNumbers reads that many probabilities, and returns where they start.
func (r *reader) readNumbers(start place, want int) (first int) {
	first = len(r.numbers.Values)
	for number := range r.words(";") {
		if err := r.numbers.Add(number.text); err != nil {
			r.failf(number.place, "%w", err)
		} else if len(r.numbers.Values)-first > want {
			r.failf(number.place, "found more than the %d probabilities that are needed", want)
		}
	}
	if found := len(r.numbers.Values) - first; found < want {
		r.failf(start, "found %d probabilities where %d are needed", found, want)
	}
	return first
}

// tabulate lays out a block's energies with the child changing fastest. Rows
// override the table, which overrides the default.
func (l *layout) tabulate(energies []float64) (table []float64) {
	if l.fallback != absent {
		table = slices.Repeat(energies[l.fallback:][:l.size], l.rows)
	} else {
		table = make([]float64, l.rows*l.size)
	}
	if l.table != absent { // here the child changes slowest
		for i, energy := range energies[l.table:][:len(table)] {
			table[i%l.rows*l.size+i/l.rows] = energy
		}
	}
	for _, row := range l.given {
		copy(table[int(row.index)*l.size:], energies[row.start:][:l.size])
	}
	return table
}
