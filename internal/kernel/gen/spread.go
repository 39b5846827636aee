package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func (s *isa) spread() {
	s.function("spread", "func(gradient, flow, weights, mass, shares []float64, scale float64)", func() {
		n, scale := length("mass"), s.scalarParam("scale")
		s.blocks(n, s.lanes, func(b block) {
			acc, mass := s.filled(b.vectors, 0), make([]VecVirtual, b.vectors)
			for v := range mass {
				mass[v] = s.load(s.in(b, base("mass"), v), b.mask(v))
			}
			gradient, weights, shares := base("gradient"), base("weights"), base("shares")
			times(length("shares"), 1, func() {
				share := s.broadcast(Mem{Base: shares})
				for v := range acc {
					p := s.load(s.in(b, weights, v), b.mask(v))
					VMULPD(mass[v], p, p)
					VMULPD(share, p, p)
					VADDPD(p, acc[v], acc[v])
					VFMADD213PD(s.operand(s.in(b, gradient, v), b.mask(v)), scale, p)
					s.store(p, s.in(b, gradient, v), b.mask(v))
				}
				ADDQ(Imm(8), shares)
				LEAQ(at(weights, n), weights)
				LEAQ(at(gradient, n), gradient)
			})
			s.foldInto(ordinary, b, base("flow"), acc)
		})
	})
}
