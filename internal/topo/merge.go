package topo

import (
	"math/bits"
	"slices"
)

// Merge renumbers the variables of each scope by index, dropping repeats and
// those with a negative index, and lists each remaining set of two or more
// variables once, in the order of its first factor. scope also says whether a
// factor may share a set with others. group gives each factor's set, or -1
// where fewer than two variables remain.
func Merge[V ~int32](factors int, scope func(f int) (vars []V, merges bool), index []int32) (sets Lists, group []int32) {
	wide, items := 0, 0
	for f := range factors {
		if vars, _ := scope(f); len(vars) > 1 {
			wide++
			items += len(vars)
		}
	}
	sets = MakeLists(wide, items)
	group = make([]int32, factors)
	slots := make([]int32, 1<<bits.Len(uint(2*wide))) // open addressing; set+1
	seenIn := make([]int32, len(index))               // the last factor, +1, to hold a variable
	var free []int32
	for f := range factors {
		vars, merges := scope(f)
		group[f] = -1
		if len(vars) < 2 {
			continue
		}
		free = free[:0]
		for _, v := range vars {
			if i := index[v]; i >= 0 && seenIn[i] != int32(f+1) {
				seenIn[i] = int32(f + 1)
				free = append(free, i)
			}
		}
		if len(free) < 2 {
			continue
		}
		group[f] = int32(sets.Len())
		if merges {
			slot := findSet(slots, &sets, free, seenIn, int32(f+1))
			if *slot != 0 {
				group[f] = *slot - 1
				continue
			}
			*slot = group[f] + 1
		}
		sets.Add(free...)
	}
	return sets, group
}

// findSet returns the slot of the set whose members carry stamp, or the empty
// slot where it belongs.
func findSet(slots []int32, sets *Lists, members, seenIn []int32, stamp int32) *int32 {
	var hash uint64
	for _, v := range members {
		h := uint64(v+1) * 0x9e3779b97f4a7c15
		hash += (h ^ h>>32) * 0xbf58476d1ce4e5b9 // a sum, so order does not matter
	}
	mask := uint64(len(slots) - 1)
	for at := hash >> 32; ; at++ {
		slot := &slots[at&mask]
		if *slot == 0 {
			return slot
		}
		set := sets.At(*slot - 1)
		if len(set) == len(members) && !slices.ContainsFunc(set, func(v int32) bool { return seenIn[v] != stamp }) {
			return slot
		}
	}
}
