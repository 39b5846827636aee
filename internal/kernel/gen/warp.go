package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// warpStep sums the distances first, so that the stores of the step before have
// landed by the time that it reads them one entry along.
func (s *isa) warpStep() {
	s.function("warpStep", "func(dst, a, b, c, x, y []float64, rows, xStride, yStride int)", func() {
		xStride, yStride := byteCount("xStride"), byteCount("yStride")
		s.blocks(length("dst"), 8, func(b block) {
			acc := s.filled(b.vectors, 0)
			x, y := address(at(base("x"), b.column)), address(at(base("y"), b.column))
			times(number("rows"), 1, func() {
				for v := range acc {
					gap := s.load(Mem{Base: x, Disp: v * s.bytes()}, b.mask(v))
					VSUBPD(s.operand(Mem{Base: y, Disp: v * s.bytes()}, b.mask(v)), gap, gap)
					VFMADD231PD(gap, gap, acc[v])
				}
				ADDQ(xStride, x)
				ADDQ(yStride, y)
			})
			dst, first, second, third := base("dst"), base("a"), base("b"), base("c")
			for v := range acc {
				least := s.load(s.in(b, first, v), b.mask(v))
				VMINPD(s.operand(s.in(b, second, v), b.mask(v)), least, least)
				VMINPD(s.operand(s.in(b, third, v), b.mask(v)), least, least)
				VADDPD(acc[v], least, least)
				s.store(least, s.in(b, dst, v), b.mask(v))
			}
		})
	})
}
