package factor

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

// sides holds an energy for a variable's values that do not count, and one for
// those that do. Parity and cardinality see no more of a variable than that.
type sides [2]float64

// counts returns what a value adds to the count: 0 or 1.
func (r Rule) counts(value int) int {
	if r.kind == parityRule {
		return value & 1
	}
	if value == r.value {
		return 1
	}
	return 0
}

// miscount returns the violations at a count.
func (r Rule) miscount(count int) float64 {
	if r.kind == countRule {
		return float64(max(r.low-count, 0) + max(count-r.high, 0))
	}
	if r.odd {
		count++
	}
	return float64(count & 1)
}

func (s *ruleScratch) counted(r Rule, out, in [][]float64) {
	s.in, s.out = kernel.Room(s.in, len(in)), kernel.Room(s.out, len(in))
	for i, row := range in {
		if len(row) > 16 && s.stopped(i) {
			return
		}
		both := sides{inf, inf}
		for value, e := range row {
			side := r.counts(value)
			both[side] = s.either(both[side], e)
		}
		s.in[i] = both
	}
	top := max(r.low, 0)
	if r.high < len(in) {
		top = max(top, r.high)
	}
	switch {
	case r.kind == parityRule:
		s.parity(r)
	case s.temperature == 0 && top > 3:
		s.sorted(r)
	default:
		s.trellis(r, min(top, len(in)))
	}
	for i, row := range out {
		for value := range row {
			row[value] = s.out[i][r.counts(value)]
		}
	}
}

// parity joins, for each variable, the sums by parity of those before and after it.
func (s *ruleScratch) parity(r Rule) {
	after := sides{r.price(r.miscount(0)), r.price(r.miscount(1))}
	if s.temperature > 0 && s.scaledParity(after) {
		return
	}
	join := func(a, b sides) sides {
		if s.temperature == 0 {
			return sides{min(a[0]+b[0], a[1]+b[1]), min(a[0]+b[1], a[1]+b[0])}
		}
		return sides{s.either(a[0]+b[0], a[1]+b[1]), s.either(a[0]+b[1], a[1]+b[0])}
	}
	for i, in := range slices.Backward(s.in) {
		s.out[i], after = after, join(after, in)
	}
	before := sides{0, inf}
	for i, in := range s.in {
		s.out[i], before = join(before, s.out[i]), join(before, in)
	}
}

// scaledParity is parity on probabilities, which takes a quarter of the logarithms.
// It declines where they could leave the range of a float.
func (s *ruleScratch) scaledParity(end sides) bool {
	const widest = 600
	n, t := len(s.in), s.temperature
	unsafe := func(e sides) bool {
		gap := math.Abs(e[0] - e[1])
		return gap != inf && !(gap < widest*t)
	}
	if n > widest || unsafe(end) || slices.ContainsFunc(s.in, unsafe) {
		return false
	}
	scale := func(e sides) (p sides, least float64) {
		if e[0] < e[1] {
			return sides{1, math.Exp((e[0] - e[1]) / t)}, e[0]
		}
		return sides{math.Exp((e[1] - e[0]) / t), 1}, e[1]
	}
	join := func(a, b sides) sides { return sides{a[0]*b[0] + a[1]*b[1], a[0]*b[1] + a[1]*b[0]} }
	s.floats = kernel.Room(s.floats, 2*n)
	own, later := s.floats[:n], s.floats[n:]
	after, shift := scale(end)
	for i, in := range slices.Backward(s.in) {
		s.in[i], own[i] = scale(in)
		s.out[i], later[i] = after, shift
		after, shift = join(after, s.in[i]), shift+own[i]
	}
	before, earlier := sides{1, 0}, 0.0
	for i, in := range s.in {
		p, shift := join(before, s.out[i]), earlier+later[i]
		s.out[i] = sides{shift - t*math.Log(p[0]), shift - t*math.Log(p[1])}
		before, earlier = join(before, in), earlier+own[i]
	}
	return true
}

// sorted minimises a cardinality. At any count the best variables to count are
// those that gain most by it, so in that order a choice is a run of counted
// variables and then the rest. It never subtracts energies but to sort them.
func (s *ruleScratch) sorted(r Rule) {
	n := len(s.in)
	s.order, s.floats = kernel.Room(s.order, n), kernel.Room(s.floats, 2*(n+1))
	for i := range s.order {
		s.order[i] = i
	}
	slices.SortFunc(s.order, func(a, b int) int { return cmp.Compare(s.in[a][1]-s.in[a][0], s.in[b][1]-s.in[b][0]) })
	run, rest := s.floats[:n+1], s.floats[n+1:] // the energy of counting all before a rank, and none from it on
	run[0], rest[n] = 0, 0
	for rank, i := range s.order {
		run[rank+1] = run[rank] + s.in[i][1]
		rest[n-1-rank] = rest[n-rank] + s.in[s.order[n-1-rank]][0]
	}
	for side := range 2 {
		early := inf // the run ends before this variable
		for rank, i := range s.order {
			early = min(early, run[rank]+r.price(r.miscount(rank+side)))
			s.out[i][side] = early + rest[rank+1]
			early += s.in[i][0]
		}
		late := inf // the run passes over it
		for rank, i := range slices.Backward(s.order) {
			late = min(late, rest[rank+1]+r.price(r.miscount(rank+side)))
			s.out[i][side] = min(s.out[i][side], run[rank]+late)
			late += s.in[i][1]
		}
	}
}

// maxTrellis is the most entries of a trellis that are kept whole.
const maxTrellis = 1 << 14

// trellis sums a cardinality over running counts up to top. Past it, each counted
// variable adds the same energy, so greater counts share one state. A large
// trellis keeps only the last row of each block, and works the others out again.
func (s *ruleScratch) trellis(r Rule, top int) {
	n, width, overflow := len(s.in), top+1, 0.0
	if r.high < n {
		overflow = r.cost
	}
	block := max(maxTrellis/width, int(math.Sqrt(float64(n))), 1)
	blocks := (n + block - 1) / block
	s.floats = kernel.Room(s.floats, (1+blocks+min(block, n))*width)
	row := func(i int) []float64 { return s.floats[i*width:][:width] }
	// ifCounted is the energy to go from a count, once one more variable is counted.
	ifCounted := func(toGo []float64, count int) float64 {
		if count == top {
			return toGo[top] + overflow
		}
		return toGo[count+1]
	}
	retreat := func(dst, toGo []float64, in sides) {
		for count := range dst {
			dst[count] = s.either(in[0]+toGo[count], in[1]+ifCounted(toGo, count))
		}
	}
	soFar := row(0)
	for count := range soFar {
		soFar[count] = r.price(r.miscount(count))
	}
	for b := blocks - 1; b >= 0; b-- {
		copy(row(1+b), soFar)
		for i := min((b+1)*block, n) - 1; b > 0 && i >= b*block && !s.stopped(i); i-- {
			retreat(soFar, soFar, s.in[i])
		}
	}
	kernel.Fill(soFar, inf)
	soFar[0] = 0
	for b := range blocks {
		in, first := s.in[b*block:min((b+1)*block, n)], 1+blocks
		copy(row(first+len(in)-1), row(1+b))
		for i := len(in) - 1; i > 0 && !s.stopped(i); i-- {
			retreat(row(first+i-1), row(first+i), in[i])
		}
		for i, e := range in {
			if s.stopped(i) {
				return
			}
			toGo, out := row(first+i), sides{inf, inf}
			below := inf
			for count, here := range soFar {
				out = sides{s.either(out[0], here+toGo[count]), s.either(out[1], here+ifCounted(toGo, count))}
				if count == top {
					below = s.either(below, here+overflow)
				}
				soFar[count], below = s.either(here+e[0], below+e[1]), here
			}
			s.out[b*block+i] = out
		}
	}
}
