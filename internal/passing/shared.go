package passing

import (
	"context"
	"slices"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/kernel"
	"github.com/ebfg/ebfg/internal/model"
)

// sharedTable is a pair factor that many links use, with a row for each value of the
// sender. That is the layout that the vector kernel likes best, and up to a few dozen
// values it beats even the O(K) message of a Potts or truncated factor.
type sharedTable struct {
	sharedKey
	factor, start int32
	twin          int32 // where its transpose starts
}

type sharedKey struct {
	model.Identity
	position, rows, columns int32
}

// findShared points links at shared tables, where the model has only a few.
func (d *Dual) findShared(turns []int32) {
	const mostTables, mostEntries = 32, kernel.MaxRelayed * kernel.MaxRelayed
	m := d.m
	if len(d.links) < 8*mostTables {
		return
	}
	for at := range d.links {
		l := &d.links[at]
		if !l.pair || m.Kind(l.factor) == factor.Custom {
			continue
		}
		scope := m.Scopes.At(l.factor)
		key := sharedKey{m.Identity(l.factor), l.position, int32(m.Sizes.Of(scope[l.position])), int32(m.Sizes.Of(scope[1-l.position]))}
		if key.rows > mostEntries/key.columns {
			continue
		}
		found := slices.IndexFunc(d.shared, func(t sharedTable) bool { return t.sharedKey == key })
		if found < 0 && len(d.shared) == mostTables {
			break
		}
		if found < 0 {
			found, d.shared = len(d.shared), append(d.shared, sharedTable{key, l.factor, int32(len(d.tables)), int32(len(d.tables)) + key.rows*key.columns})
			d.tables = append(d.tables, make([]float64, 2*key.rows*key.columns)...)
		}
		l.shared = uint8(found + 1)
	}
	d.tables = kernel.Resize(nil, len(d.tables))
	k := m.Sizes.Of(0)
	for v := range int32(m.NumVars()) {
		if m.Sizes.Of(v) != k || slices.ContainsFunc(d.around(v), func(l link) bool { return l.shared == 0 }) {
			return
		}
	}
	d.relay = &kernel.Relay{K: k, Slots: d.slots, Tables: d.tables, Links: m.Around.Start, Turns: turns, SlotOf: d.slotOf, TableOf: make([]int32, len(d.links))}
	for at, l := range d.links {
		d.relay.TableOf[at] = d.shared[l.shared-1].start
	}
}

// sweepShared is a sweep inside one kernel, as the grids of vision allow.
func (d *Dual) sweepShared(ctx context.Context, bound kernel.Total) float64 {
	const batch = 256
	d.relay.Unary = d.unary
	for done, n := 0, d.m.NumVars(); done < n; done += batch {
		if ctx.Err() != nil {
			return d.bound
		}
		if d.backward {
			bound.Add(d.relay.Run(n-1-done, min(batch, n-done), -1))
		} else {
			bound.Add(d.relay.Run(done, min(batch, n-done), 1))
		}
	}
	d.bound, d.backward = bound.Value(), !d.backward
	return d.bound
}

func (d *Dual) fillShared() {
	for i := range d.shared {
		t := &d.shared[i]
		source := d.m.Dense(context.Background(), t.factor, &d.masked)
		straight, turned, columns := d.tables[t.start:], d.tables[t.twin:], int(t.columns)
		if t.position == 1 {
			straight, turned, columns = turned, straight, int(t.rows)
		}
		for entry, e := range source {
			straight[entry], turned[entry%columns*(len(source)/columns)+entry/columns] = e, e
		}
	}
}
