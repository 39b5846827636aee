package lattice

import (
	"cmp"
	"slices"
	"sync"
)

// labelIndex lists the arcs of each node by label, ε first, in the same stretch that
// they have in the graph.
type labelIndex []labelled

type labelled struct{ label, arc int32 }

// lazyIndex sorts a graph's labels once, when a composition first needs them.
func lazyIndex(first, labels []int32) func() labelIndex {
	return sync.OnceValue(func() labelIndex {
		index := make(labelIndex, len(labels))
		for a, label := range labels {
			index[a] = labelled{label, int32(a)}
		}
		for v := range len(first) - 1 {
			slices.SortFunc(index[first[v]:first[v+1]], func(a, b labelled) int {
				return cmp.Or(cmp.Compare(a.label, b.label), cmp.Compare(a.arc, b.arc))
			})
		}
		return index
	})
}

// find returns the arcs with a label, in the index of one node.
func (x labelIndex) find(label int32) labelIndex {
	low, high := 0, len(x)
	for low < high {
		if middle := (low + high) >> 1; x[middle].label < label {
			low = middle + 1
		} else {
			high = middle
		}
	}
	for high < len(x) && x[high].label == label {
		high++
	}
	return x[low:high]
}

// complete reports whether a node has one arc for each label from 0 up, and no other,
// so that a label is its own place in the index.
func (x labelIndex) complete() bool {
	for i, l := range x {
		if l.label != int32(i) {
			return false
		}
	}
	return true
}

// pairs is a hash table of the nodes of a composition that share a node of the first
// graph. Small tables that are reused stay in the cache, where one large one would not.
type pairs struct {
	slots    []pair // a power of two, at most half used
	found    []pair
	expanded int
}

// pair maps a key to a node's number, counted from 1.
type pair struct{ key, number int32 }

func (t *pairs) slot(key int32) *pair {
	mask := uint32(len(t.slots) - 1)
	for i := uint32(uint64(key) * 0x9e3779b97f4a7c15 >> 32); ; i++ {
		if s := &t.slots[i&mask]; s.key == key || s.number == 0 {
			return s
		}
	}
}

func (t *pairs) add(p pair) {
	*t.slot(p.key) = p
	if t.found = append(t.found, p); 2*len(t.found) > len(t.slots) {
		t.slots = make([]pair, 4*len(t.slots))
		for _, p := range t.found {
			*t.slot(p.key) = p
		}
	}
}

// empty removes the newest entries first, so that the older can still be found.
func (t *pairs) empty() {
	for _, p := range slices.Backward(t.found) {
		*t.slot(p.key) = pair{}
	}
	t.found, t.expanded = t.found[:0], 0
}
