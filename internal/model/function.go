package model

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
)

// calls guards the user's callbacks for one query: they run one at a time, and
// the first fault is kept while the entry counts as forbidden.
type calls struct {
	sync.Mutex
	graph *factor.Graph
	err   error
}

func (c *calls) keep(e float64, err error) float64 {
	if err == nil {
		return e
	}
	if c.err == nil {
		c.err = err
	}
	return inf
}

// Function is a factor without a table: the sum of the graph's factors on one
// scope, with the evidence filled in.
type Function struct {
	calls     *calls
	parts     []part
	messenger factor.Messenger
	in, out   [][]float64 // the messenger's view, fixed variables included
}

type part struct {
	factor   int
	position []int32 // of each of its variables in the model's scope, or -1
	values   []int
}

func (fn *Function) energy(valueAt func(position int32) int, floor bool) float64 {
	c := fn.calls
	c.Lock()
	defer c.Unlock()
	sum := 0.0
	for _, p := range fn.parts {
		for i, position := range p.position {
			if position >= 0 {
				p.values[i] = valueAt(position)
			}
		}
		if _, bound := c.graph.Function(p.factor); floor && bound != nil {
			sum += c.keep(weighFloor(c.graph, p.factor, bound(p.values)))
		} else {
			sum += c.keep(c.graph.FactorEnergy(p.factor, p.values))
		}
	}
	return sum
}

func weighFloor(g *factor.Graph, f int, floor float64) (float64, error) {
	if err := factor.CheckEnergies([]float64{floor}); err != nil {
		return inf, fmt.Errorf("lower bound of factor %s: %w", g.FactorName(f), err)
	}
	return weigh(floor, g.Weight(f)), nil
}

func weigh(e, weight float64) float64 {
	if e == inf {
		return inf
	}
	return e * weight
}

// Energy returns the energy at values, one for each variable of the scope.
func (fn *Function) Energy(values []int) float64 {
	return fn.energy(func(i int32) int { return values[i] }, false)
}

// HasFloor reports whether every callback in fn has a cheap lower bound.
func (fn *Function) HasFloor() bool {
	g := fn.calls.graph
	return !slices.ContainsFunc(fn.parts, func(p part) bool {
		callback, floor := g.Function(p.factor)
		return callback != nil && (floor == nil || g.Weight(p.factor) < 0)
	})
}

// Floor is [Function.Energy] from the lower bounds. It needs HasFloor.
func (fn *Function) Floor(values []int) float64 {
	return fn.energy(func(i int32) int { return values[i] }, true)
}

// HasMessages reports whether fn passes messages without listing its entries.
func (fn *Function) HasMessages() bool { return fn.messenger != nil }

func (fn *Function) messages(out, in [][]float64, temperature float64) {
	c, p := fn.calls, fn.parts[0]
	c.Lock()
	defer c.Unlock()
	for i, position := range p.position {
		if position >= 0 {
			copy(fn.in[i], in[position])
		}
	}
	fn.messenger.Messages(fn.out, fn.in, c.graph.Weight(p.factor), temperature)
	for i, position := range p.position {
		if position < 0 || out[position] == nil {
			continue
		}
		copy(out[position], fn.out[i])
		if slices.ContainsFunc(fn.out[i], func(e float64) bool { return !(e > -inf) }) {
			kernel.Fill(out[position], c.keep(0, fmt.Errorf("factor %s sent a message with NaN or −Inf", c.graph.FactorName(p.factor))))
		}
	}
}

// MaxTabulated is the most entries of a factor that a method will list.
const MaxTabulated = 1 << 24

// ErrUnlisted is the error of a method that needs every factor as a table.
var ErrUnlisted = fmt.Errorf("%w: its factors without tables are too large to list", factor.ErrNotApplicable)

// Dense returns the row-major table of a factor of any kind, in buffer where it
// must be computed. The caller has checked its size. A callback is not asked
// about values that are not allowed, nor anything once ctx is done.
func (m *Model) Dense(ctx context.Context, f int32, buffer *[]float64) []float64 {
	if m.Kind(f) == factor.Table {
		return m.Table(f)
	}
	scope := m.Scopes.At(f)
	*buffer = kernel.Resize(*buffer, int(m.Sizes.Product(scope)))
	if fn := m.Function(f); fn != nil {
		m.List(ctx, *buffer, scope, fn.Energy)
		return *buffer
	}
	profile, columns := m.Table(f), m.Sizes.Of(scope[1])
	for i := range *buffer {
		(*buffer)[i] = AtDistance(profile, i/columns, i%columns)
	}
	return *buffer
}

// List fills a table on scope from energy, and with +Inf where a value is not
// allowed or ctx is done.
func (m *Model) List(ctx context.Context, dst []float64, scope []int32, energy func(values []int) float64) {
	values := make([]int, len(scope))
	for i := range dst {
		live := ctx.Err() == nil
		for at, v := range scope {
			live = live && m.Unary[int(m.Sizes[v])+values[at]] < inf
		}
		if dst[i] = inf; live {
			dst[i] = energy(values)
		}
		m.Advance(values, scope)
	}
}

// Advance moves values, one for each variable of scope, to the next entry of a
// table, and reports whether there is one.
func (m *Model) Advance(values []int, scope []int32) bool {
	for at := len(scope) - 1; at >= 0; at-- {
		if values[at]++; values[at] < m.Sizes.Of(scope[at]) {
			return true
		}
		values[at] = 0
	}
	return false
}

// Tabulate turns callbacks into tables, so that each entry is asked for once.
// It leaves those with their own messages, and those too large to list. No other
// goroutine may be using m.
func (m *Model) Tabulate(ctx context.Context) error {
	for f := range int32(len(m.factors)) {
		fn := m.Function(f)
		if fn == nil || fn.HasMessages() {
			continue
		}
		size := m.Sizes.Product(m.Scopes.At(f))
		if size > MaxTabulated || int(size)+len(m.pools[len(m.pools)-1]) > factor.MaxEntries/2 {
			continue
		}
		callback := m.factors[f]
		m.factors[f] = m.allocate(int(size))
		if m.List(ctx, m.Table(f), m.Scopes.At(f), fn.Energy); ctx.Err() != nil {
			m.factors[f] = callback
			return ctx.Err()
		}
	}
	return nil
}

// CheckMessages returns an error where a factor can neither pass messages nor be
// listed.
func (m *Model) CheckMessages() error { return m.checkCustom(true) }

// CheckListed returns an error where a custom factor is too large to list.
func (m *Model) CheckListed() error { return m.checkCustom(false) }

func (m *Model) checkCustom(messagesDo bool) error {
	for f := int32(0); len(m.functions) > 0 && int(f) < len(m.factors); f++ {
		if fn := m.Function(f); fn != nil && (!messagesDo || !fn.HasMessages()) {
			if size := m.Sizes.Product(m.Scopes.At(f)); size > MaxTabulated {
				return TooLarge("entries of one factor", size, MaxTabulated)
			}
		}
	}
	return nil
}
