package factor

import (
	"math/bits"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

func pairsOf(count int) float64 { return float64(count) * float64(count-1) / 2 }

func equalPairs(values []int) (pairs float64) {
	s := ruleScratches.Get().(*ruleScratch)
	defer ruleScratches.Put(s)
	s.order = append(s.order[:0], values...)
	slices.Sort(s.order)
	for i, earlier := 1, 0; i < len(s.order); i++ {
		if earlier++; s.order[i] != s.order[i-1] {
			earlier = 0
		}
		pairs += float64(earlier)
	}
	return pairs
}

func widest(rows [][]float64) (width int) {
	for _, row := range rows {
		width = max(width, len(row))
	}
	return width
}

// entry reads a row that may be too short to have the value.
func entry(row []float64, value int) float64 {
	if value < len(row) {
		return row[value]
	}
	return inf
}

// maxSubsetVars is the most variables whose subsets are listed.
const maxSubsetVars = 6

// bySet holds an energy for each set of variables, by its bits.
type bySet [1 << maxSubsetVars]float64

// subsets sums an all-different exactly, by deciding for one value after another
// which set of variables takes it.
func (s *ruleScratch) subsets(r Rule, out, in [][]float64) {
	sets, width := 1<<len(in), widest(in)
	var nothing, bare, taking, others bySet
	kernel.Fill(nothing[1:], inf)
	load := func(value int) {
		for set := 1; set < sets; set++ {
			bare[set] = bare[set&(set-1)] + entry(in[bits.TrailingZeros(uint(set))], value)
			taking[set] = bare[set] + r.price(pairsOf(bits.OnesCount(uint(set))))
		}
	}
	s.floats = kernel.Room(s.floats, width*sets)
	above, below := nothing, nothing
	for value := width - 1; value >= 0 && !s.stopped(value); value-- {
		copy(s.floats[value*sets:], above[:sets])
		load(value)
		s.divide(above[:sets], above[:sets], taking[:sets])
	}
	for value := 0; value < width && !s.stopped(value); value++ {
		load(value)
		s.divide(others[:sets], below[:sets], s.floats[value*sets:])
		for i, row := range out {
			if value >= len(row) {
				continue
			}
			rest, sum := (sets-1)&^(1<<i), inf
			for set := range sets {
				if set&rest == set {
					sum = s.either(sum, bare[set]+r.price(pairsOf(bits.OnesCount(uint(set))+1))+others[rest^set])
				}
			}
			row[value] = sum
		}
		s.divide(below[:sets], below[:sets], taking[:sets])
	}
}

// divide sets dst, which may be a, to the free energy of sharing each set out
// between a and b.
func (s *ruleScratch) divide(dst, a, b []float64) {
	for set := len(dst) - 1; set >= 0; set-- {
		sum := a[set] + b[0]
		for part := set; part > 0; part = (part - 1) & set {
			sum = s.either(sum, a[set^part]+b[part])
		}
		dst[set] = sum
	}
}

// star bounds an all-different from below. Of the pairs without the receiving
// variable it assumes the best, which makes the others independent.
func (s *ruleScratch) star(r Rule, out, in [][]float64) {
	n, width := len(in), widest(in)
	s.floats = kernel.Room(s.floats, (n+1)*width)
	row := func(i int) []float64 { return s.floats[i*width:][:width] }
	for i, energies := range in {
		if s.stopped(i) {
			return
		}
		given, before, after := row(i), inf, inf // its free energy, given the receiver's value
		for value := range given {
			given[value], before = before, s.either(before, entry(energies, value))
		}
		for value := width - 1; value >= 0; value-- {
			e := entry(energies, value)
			given[value], after = s.either(s.either(given[value], after), e+r.cost), s.either(after, e)
		}
	}
	sum := row(n)
	kernel.Fill(sum, min(r.price(pairsOf(n-1)), 0))
	for i, message := range out {
		copy(message, sum)
		kernel.Add(sum, sum, row(i))
	}
	clear(sum)
	for i, message := range slices.Backward(out) {
		kernel.Add(message, message, sum[:len(message)])
		kernel.Add(sum, sum, row(i))
	}
}
