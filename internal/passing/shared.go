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
	factor   int32
	energies []float64
}

type sharedKey struct {
	model.Identity
	position, rows, columns int32
}

// findShared points links at shared tables, where the model has only a few.
func (d *Dual) findShared() {
	const mostTables, mostEntries = 32, 1 << 10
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
			return
		}
		if found < 0 {
			found, d.shared = len(d.shared), append(d.shared, sharedTable{sharedKey: key, factor: l.factor})
		}
		l.shared = uint8(found + 1)
	}
}

func (d *Dual) fillShared() {
	for i := range d.shared {
		t := &d.shared[i]
		source := d.m.Dense(context.Background(), t.factor, &d.masked)
		t.energies = kernel.Resize(t.energies, len(source))
		copy(t.energies, source)
		for entry := int32(0); t.position == 1 && int(entry) < len(source); entry++ {
			t.energies[entry] = source[entry%t.columns*t.rows+entry/t.columns]
		}
	}
}
