package elim

import (
	"context"
	"iter"
	"slices"

	"github.com/ebfg/ebfg/internal/queue"
	"github.com/ebfg/ebfg/internal/table"
)

// found is an assignment already given out. Every later one follows some found
// one down to a step, takes a worse choice there, and the best choices after.
type found struct {
	x      []int
	excess float64   // over the minimum
	detour []float64 // by step: the extra cost of the best choice not yet tried
	tried  []int32   // by step: the last choice tried
	next   int       // the step with the cheapest detour
}

// offer queues f for its cheapest detour, if it has one left.
func (f *found) offer(open *queue.Heap[*found]) {
	if f.next = table.ArgMin(f.detour); len(f.detour) > 0 && f.detour[f.next] < inf {
		open.Push(f, f.excess+f.detour[f.next])
	}
}

// following returns the choice that ranks just after the given one, by cost and
// then by value, with its cost above the best, which is +Inf where none is left.
func following(costs []float64, after int) (choice int, detour float64) {
	cost, low := inf, inf
	for value, c := range costs {
		low = min(low, c)
		if c < cost && (c > costs[after] || c == costs[after] && value > after) {
			choice, cost = value, c
		}
	}
	return choice, cost - low
}

// Ranked yields the assignments of finite energy from best to worst, after Up at
// temperature 0. Each costs one decoding. They must not be changed. It ends early
// once ctx is done.
func (t *Tree) Ranked(ctx context.Context) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		var open queue.Heap[*found]
		x, excess, steps := make([]int, len(t.order)), 0.0, len(t.order)
		for {
			f := &found{x: x, excess: excess, detour: make([]float64, steps), tried: make([]int32, steps)}
			for step := steps - 1; step >= 0; step-- {
				if ctx.Err() != nil {
					return
				}
				costs := t.choices(int32(step), x)
				choice := table.ArgMin(costs)
				x[t.order[step]], f.tried[step] = choice, int32(choice)
				_, f.detour[step] = following(costs, choice)
			}
			if !yield(x) {
				return
			}
			if f.offer(&open); open.Len() == 0 {
				return
			}
			f, excess = open.Pop()
			x, steps = slices.Clone(f.x), f.next
			costs := t.choices(int32(steps), x)
			choice, _ := following(costs, int(f.tried[steps]))
			x[t.order[steps]], f.tried[steps] = choice, int32(choice)
			_, f.detour[steps] = following(costs, choice)
			f.offer(&open)
		}
	}
}
