package kernel

import "math"

// MaxRelayed is the most values of a variable in a [Relay].
const MaxRelayed = 32

// Relay is a pairwise graph laid out for tree-reweighted message passing, with K values
// a variable. The caller vouches that every row and table lies within its slice.
type Relay struct {
	K                    int
	Slots, Unary, Tables []float64
	// The links of variable v run from Links[v] to Links[v+1], and lead to later
	// variables from Turns[v] on. Each has a row in Slots and a K×K table in Tables.
	Links, Turns, SlotOf, TableOf []int32

	scratch [2 * MaxRelayed]float64
}

// Run visits count variables from first, in a direction of +1 or −1. Each sums its unary
// and its links' slots, takes out the minimum, and for every link that leads on sets
//
//	slot[j] = min over i of share·sum[i] − slot[i] + table[i][j]
//
// where share is 1 over the larger of its two sides' link counts. Run returns the total
// of the minima.
func (r *Relay) Run(first, count, direction int) float64 {
	_, _ = r.Turns[first], r.Turns[first+(count-1)*direction]
	return active.relay(r.Slots, r.Unary, r.Tables, r.scratch[:], r.Links, r.Turns, r.SlotOf, r.TableOf, first, count, direction, r.K)
}

func relayGo(slots, unary, tables, scratch []float64, links, turns, slotOf, tableOf []int32, first, count, direction, k int) (bound float64) {
	total, sent := scratch[:k], scratch[MaxRelayed:][:k]
	for v := first; count > 0; v, count = v+direction, count-1 {
		low, turn, high := links[v], turns[v], links[v+1]
		copy(total, unary[v*k:])
		gatherGo(total, slots, slotOf[low:high], one, 0)
		least, share := lowestGo(total), 1/float64(max(turn-low, high-turn))
		if least <= math.MaxFloat64 {
			affineGo(total, total, 1, -least)
		}
		if bound += least; direction > 0 {
			low = turn
		} else {
			high = turn
		}
		for link := low; link < high; link++ {
			slot := slots[slotOf[link]:][:k]
			cavityGo(sent, total, slot, share)
			minPlusGo(slot, sent, tables[tableOf[link]:])
		}
	}
	return bound
}
