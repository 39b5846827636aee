package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func (s *isa) relay() {
	const signature = "func(slots, unary, tables, scratch []float64, links, turns, slotOf, tableOf []int32, first, count, direction, k int) float64"
	s.function("relay", signature, func() {
		v, k, slots := number("first"), number("k"), base("slots")
		inf, bound := s.constant(math.Inf(1)), s.constant(0)
		entry := func(param string, index Register, offset int) GPVirtual {
			r := GP64()
			MOVLQSX(Mem{Base: base(param), Index: index, Scale: 4, Disp: 4 * offset}, r)
			return r
		}
		eachLink := func(from, to Register, body func(link Register)) {
			link, top, done := copyOf(from), label(), label()
			JMP(LabelRef(done))
			Label(top)
			body(link)
			INCQ(link)
			Label(done)
			CMPQ(link, to)
			JL(LabelRef(top))
		}
		times(number("count"), 1, func() {
			low, high := entry("links", v, 0), entry("links", v, 1)
			offset, least := copyOf(v), s.constant(math.Inf(1))
			IMULQ(k, offset)
			unary, total := address(at(base("unary"), offset)), base("scratch")
			s.each(k, 1, func(in func(Register) Mem, mask Register, _ int) {
				sum, later := s.load(in(unary), mask), number("direction")
				SHLQ(Imm(7), later)
				PREFETCHT0(in(address(at(unary, later))))
				eachLink(low, high, func(link Register) {
					row := address(at(slots, entry("slotOf", link, 0)))
					VADDPD(s.operand(in(row), mask), sum, sum)
					// Rows lie too far apart for the processor to foresee.
					ahead := number("direction")
					SHLQ(Imm(5), ahead)
					ADDQ(link, ahead)
					PREFETCHT0(in(address(at(slots, entry("slotOf", clamp(ahead, "slotOf"), 0)))))
				})
				s.store(sum, in(total), nil)
				VMINPD(s.fill(sum, inf, mask), least, least)
			})
			VADDPD(s.across(VMINPD, least), bound, bound)

			turn := entry("turns", v, 0)
			behind, most := copyOf(turn), copyOf(high)
			SUBQ(low, behind)
			SUBQ(turn, most)
			CMPQ(behind, most)
			CMOVQGT(behind, most)
			share, one := s.constant(0), XMM()
			VCVTSI2SDQ(most, share.AsX(), share.AsX())
			VMOVSD(inMemory(1), one)
			VDIVSD(share.AsX(), one, share.AsX())
			VBROADCASTSD(share.AsX(), share)
			CMPQ(paramInMemory("direction"), Imm(0))
			CMOVQGT(turn, low)
			CMOVQLT(turn, high)

			eachLink(low, high, func(link Register) {
				slot, total := address(at(slots, entry("slotOf", link, 0))), base("scratch")
				sent := address(Mem{Base: total, Disp: 8 * maxRelayed})
				s.each(k, 1, func(in func(Register) Mem, mask Register, _ int) {
					x := s.load(in(total), nil)
					finite := s.compare(x, below, inf)
					VSUBPD(least, x, x)
					VFMSUB213PD(s.operand(in(slot), mask), share, x)
					s.store(s.fill(x, inf, finite), in(sent), nil)
				})
				s.blocks(k, 4, func(b block) {
					table := address(at(base("tables"), entry("tableOf", link, 0)))
					sent := address(Mem{Base: base("scratch"), Disp: 8 * maxRelayed})
					for i, acc := range s.foldTable(tropical, b, k, sent, table, byteCount("k")) {
						s.store(acc, s.in(b, slot, i), b.mask(i))
					}
				})
			})
			ADDQ(paramInMemory("direction"), v)
		})
		Store(bound.AsX(), ReturnIndex(0))
	})
}

// maxRelayed is kernel.MaxRelayed.
const maxRelayed = 32

// clamp replaces an index outside a slice by 0.
func clamp(index Register, param string) Register {
	n := length(param)
	CMPQ(index, n)
	MOVQ(U32(0), n)
	CMOVQCC(n, index)
	return index
}
