package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The chain kernels keep padded rows and store them whole: a masked store is
// slow to read back, and the next step reads it at once.

func unmasked(b block) block {
	b.last = nil
	return b
}

func (s *isa) minScan() {
	s.function("minScan", "func(rows, unary, table []float64, steps, k, stride int)", func() {
		previous, unary, table := base("rows"), base("unary"), base("table")
		k, stride := number("k"), byteCount("stride")
		times(number("steps"), 1, func() {
			row := address(Mem{Base: previous, Index: stride, Scale: 1})
			LEAQ(at(unary, k), unary)
			s.blocks(k, 8, func(b block) {
				for v, acc := range s.foldTable(tropical, unmasked(b), k, previous, table, stride) {
					VADDPD(s.operand(s.in(b, unary, v), b.mask(v)), acc, acc)
					s.store(acc, s.in(b, row, v), nil)
				}
			})
			MOVQ(row, previous)
		})
	})
}

// backtrack repeats the forward pass's sums for one column, and takes the
// first that gives the stored minimum.
func (s *isa) backtrack() {
	s.function("backtrack", "func(path []int, rows, unary, transposed []float64, k, stride int)", func() {
		path, t, transposed := base("path"), length("path"), base("transposed")
		k, stride := number("k"), byteCount("stride")
		DECQ(t)
		row, unary, state := copyOf(t), copyOf(t), GP64()
		IMULQ(stride, row)
		ADDQ(base("rows"), row)
		IMULQ(k, unary)
		LEAQ(at(base("unary"), unary), unary)
		MOVQ(at(path, t), state)
		unaryStride := byteCount("k")
		times(t, 1, func() {
			target, own := s.broadcast(at(row, state)), s.broadcast(at(unary, state))
			SUBQ(stride, row)
			SUBQ(unaryStride, unary)
			IMULQ(stride, state)
			column := address(Mem{Base: transposed, Index: state, Scale: 1})
			i, found, search, done := zeroed(), GP64(), label(), label()
			Label(search)
			sum := s.load(at(row, i), nil)
			VADDPD(at(column, i), sum, sum)
			VADDPD(own, sum, sum)
			if hits := s.compare(sum, equal, target); s.wide() {
				KMOVB(hits, found.As32())
			} else {
				VMOVMSKPD(hits, found.As32())
			}
			TESTL(found.As32(), found.As32())
			JNZ(LabelRef(done))
			ADDQ(U32(s.lanes), i)
			CMPQ(i, k)
			JL(LabelRef(search))
			MOVQ(U32(0), i) // only NaN gets here; stay in range
			MOVQ(U32(1), found)
			Label(done)
			TZCNTL(found.As32(), found.As32())
			LEAQ(Mem{Base: i, Index: found, Scale: 1}, state)
			MOVQ(state, at(path, t).Offset(-8))
		})
	})
}

// sumScan divides each row by the sum of the row before, so that the division
// overlaps the matrix product.
func (s *isa) sumScan() {
	const signature = "func(rows, incoming, weights, sums, table []float64, first, steps, k, stride, direction int)"
	s.function("sumScan", signature, func() {
		firstRow := func(param, width string) Register {
			offset := number("first")
			IMULQ(number(width), offset)
			return address(at(base(param), offset))
		}
		previous, incoming, weights := firstRow("rows", "stride"), firstRow("incoming", "stride"), firstRow("weights", "k")
		sums := address(at(base("sums"), number("first")))
		k, stride := number("k"), byteCount("stride")
		total := s.broadcast(Mem{Base: sums})
		times(number("steps"), 1, func() {
			direction := number("direction")
			LEAQ(at(sums, direction), sums)
			step := copyOf(direction)
			IMULQ(k, step)
			LEAQ(at(weights, step), weights)
			IMULQ(stride, direction)
			ADDQ(direction, incoming)
			row := address(Mem{Base: previous, Index: direction, Scale: 1})

			scale := s.vec()
			VMOVSD(inMemory(1), scale.AsX())
			VDIVSD(total.AsX(), scale.AsX(), scale.AsX())
			VBROADCASTSD(scale.AsX(), scale)
			VXORPD(total, total, total)
			s.blocks(k, 8, func(b block) {
				for v, acc := range s.foldTable(ordinary, unmasked(b), k, previous, base("table"), stride) {
					VMULPD(scale, acc, acc)
					s.store(acc, s.in(b, incoming, v), nil)
					VMULPD(s.operand(s.in(b, weights, v), b.mask(v)), acc, acc)
					s.store(acc, s.in(b, row, v), nil)
					VADDPD(acc, total, total)
				}
			})
			VMOVSD(s.across(VADDPD, total).AsX(), Mem{Base: sums})
			MOVQ(row, previous)
		})
	})
}

func (s *isa) posterior() {
	s.function("posterior", "func(dst, alpha, beta, divisors []float64, k, stride int)", func() {
		dst, alpha, beta, divisor := base("dst"), base("alpha"), base("beta"), base("divisors")
		k, stride := number("k"), byteCount("stride")
		times(length("divisors"), 1, func() {
			z := s.constant(0)
			s.each(k, 1, func(in func(Register) Mem, mask Register, _ int) {
				VFMADD231PD(s.operand(in(beta), mask), s.load(in(alpha), mask), z)
			})
			inverse, smaller := XMM(), XMM()
			VMOVSD(inMemory(1), inverse)
			VDIVSD(s.across(VADDPD, z).AsX(), inverse, inverse)
			VDIVSD(Mem{Base: divisor}, inverse, smaller)
			toMarginal, toPair := s.broadcast(inverse), s.broadcast(smaller)
			s.each(k, 1, func(in func(Register) Mem, mask Register, _ int) {
				a, p := s.load(in(alpha), nil), s.vec()
				VMULPD(in(beta), a, p)
				VMULPD(toMarginal, p, p)
				s.store(p, in(dst), mask)
				VMULPD(toPair, a, a)
				s.store(a, in(alpha), nil)
			})
			LEAQ(at(dst, k), dst)
			ADDQ(stride, alpha)
			ADDQ(stride, beta)
			ADDQ(Imm(8), divisor)
		})
	})
}
