package bif

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/decimal"
	"github.com/ebfg/ebfg/internal/input"
)

// Limits on a file.
const (
	MaxBytes   = 1 << 29
	MaxEntries = 1 << 26 // in all tables, with default rows written out

	maxParents = 1 << 10
	maxHeld    = 1 << 21 // tokens
)

type variable struct {
	name     string
	declared place
	id       factor.Var
	values   []string
	index    map[string]int // of values, where they are too many to search
	hasTable bool
}

func (v *variable) add(value string) {
	const searched = 16
	if v.values = append(v.values, value); len(v.values) == searched {
		v.index = map[string]int{}
	}
	for i := len(v.index); v.index != nil && i < len(v.values); i++ {
		v.index[v.values[i]] = i
	}
}

func (v *variable) find(value string) (i int, ok bool) {
	if v.index != nil {
		i, ok = v.index[value]
		return i, ok
	}
	i = slices.Index(v.values, value)
	return max(i, 0), i >= 0
}

// block is a probability block.
type block struct {
	start place
	names []token // the child, then its parents
	body  []token // only where it is held
}

type reader struct {
	lexer
	builder   factor.Builder
	variables []*variable
	named     map[string]*variable
	entries   float64
	numbers   decimal.Potentials // of one block, in the file's order

	// A block that comes before one of its variables waits for the end of the file.
	// So do all later blocks, which keeps the factors in the file's order.
	held       []block
	heldTokens int
}

// Read reads a network, which may be gzipped.
func Read(r io.Reader) (*factor.Graph, error) {
	text, err := input.Plain(r)
	if err != nil {
		return nil, err
	}
	p := reader{lexer: lexer{r: text}, named: map[string]*variable{}}
	p.readFile()
	for _, b := range p.held {
		if p.err == nil {
			p.replay = b.body
			p.take()
			p.readFactor(b)
		}
	}
	for _, v := range p.variables {
		if p.err == nil && !v.hasTable {
			p.failf(v.declared, "variable %s has no probability block", v.name)
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.builder.Build()
}

func (r *reader) readFile() {
	for r.take(); r.err == nil && (r.token.kind != end || len(r.variables) == 0); {
		switch start := r.token.place; {
		case r.accept("network"):
			for range r.words("{") {
			}
			r.skipProperties()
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
	name := r.word("a variable's name")
	v := &variable{name: strings.Clone(name.text), declared: name.place}
	if r.named[v.name] != nil {
		r.failf(v.declared, "variable %s is declared twice", v.name)
	}
	r.expect("{")
	r.skipProperties()
	r.expect("type")
	r.expect("discrete")
	r.expect("[")
	count := r.word("the number of values")
	size, err := strconv.Atoi(count.text)
	if err != nil || size < 1 || size > factor.MaxValues {
		r.failf(count.place, "variable %s declares %.40q values, and may have 1 to %d", v.name, count.text, factor.MaxValues)
	}
	r.expect("]")
	r.expect("{")
	for value := range r.words("}") {
		if _, twice := v.find(value.text); twice {
			r.failf(value.place, "variable %s has the value %s twice", v.name, value.text)
		} else if len(v.values) == size {
			r.failf(value.place, "variable %s declares %d values and lists more (quote a name that has a space)", v.name, size)
		}
		v.add(strings.Clone(value.text))
	}
	if len(v.values) < size {
		r.failf(count.place, "variable %s declares %d values and lists %d", v.name, size, len(v.values))
	}
	r.accept(";")
	r.skipProperties()
	if r.expect("}"); r.err == nil {
		v.id = r.builder.Enum(v.name, v.values...)
		r.variables, r.named[v.name] = append(r.variables, v), v
	}
}

func (r *reader) readBlock(start place) {
	r.expect("(")
	b := block{start: start, names: []token{r.word("a variable's name")}}
	for name := range r.words(")") {
		if len(b.names) > maxParents {
			r.failf(name.place, "variable %s has more than %d parents", b.names[0].text, maxParents)
		}
		b.names = append(b.names, name)
	}
	if r.held == nil && !slices.ContainsFunc(b.names, r.undeclared) {
		r.readFactor(b)
	} else {
		r.hold(b)
	}
}

func (r *reader) undeclared(name token) bool { return r.named[name.text] == nil }

// hold keeps a block's tokens, up to its closing brace, for later.
func (r *reader) hold(b block) {
	for closed := false; !closed && r.token.kind != end; {
		closed = r.is("}")
		opensStatement := r.is("{") || r.is(";")
		if b.body = append(b.body, r.take()); opensStatement {
			r.skipProperties()
		}
		if r.heldTokens+len(b.names)+len(b.body) > maxHeld {
			r.failf(append(r.held, b)[0].start, "this block names a variable that is not declared yet, and over %d words wait on it: put the variables first", maxHeld)
		}
	}
	b.body = append(b.body, token{place: r.token.place}) // an end, where the brace is missing
	r.held, r.heldTokens = append(r.held, b), r.heldTokens+len(b.names)+len(b.body)
}
