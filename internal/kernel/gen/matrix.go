package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// semiring says how to fold x ⊗ row into an accumulator.
type semiring struct {
	zero       float64
	plus       func(...Op)
	accumulate func(s *isa, row Op, x, acc VecVirtual)
}

var (
	tropical = semiring{math.Inf(1), VMINPD, func(s *isa, row Op, x, acc VecVirtual) {
		t := s.vec()
		VADDPD(row, x, t)
		VMINPD(t, acc, acc)
	}}
	ordinary = semiring{0, VADDPD, func(_ *isa, row Op, x, acc VecVirtual) { VFMADD231PD(row, x, acc) }}
)

// fold returns ⊕ x ⊗ row over count rows, for one block of columns. next emits
// the step to the following row. Narrow blocks keep several sets of
// accumulators, since each waits on its last result.
func (s *isa) fold(r semiring, b block, count Register, next func() (x VecVirtual, row Register)) []VecVirtual {
	ways := 1
	for ways < 4 && 2*ways*b.vectors <= 2*s.lanes {
		ways *= 2
	}
	acc := s.filled(ways*b.vectors, r.zero)
	rows := func(n int) func() {
		return func() {
			for way := range n {
				x, row := next()
				for v := range b.vectors {
					r.accumulate(s, s.operand(Mem{Base: row, Disp: v * s.bytes()}, b.mask(v)), x, acc[way*b.vectors+v])
				}
			}
		}
	}
	left := copyOf(count)
	if ways > 1 {
		times(left, ways, rows(ways))
	}
	times(left, 1, rows(1))
	for half := len(acc) / 2; half >= b.vectors; half /= 2 {
		for i := range half {
			r.plus(acc[half+i], acc[i], acc[i])
		}
	}
	return acc[:b.vectors]
}

// foldTable is fold over consecutive rows of a table, stride bytes apart.
func (s *isa) foldTable(r semiring, b block, count, x, table, stride Register) []VecVirtual {
	xAt, row := copyOf(x), address(at(table, b.column))
	SUBQ(stride, row)
	return s.fold(r, b, count, func() (VecVirtual, Register) {
		v := s.broadcast(Mem{Base: xAt})
		ADDQ(Imm(8), xAt)
		ADDQ(stride, row)
		return v, row
	})
}

func (s *isa) minPlus() {
	s.function("minPlus", "func(dst, x, table []float64)", func() {
		dst, n, x, count, table := base("dst"), length("dst"), base("x"), length("x"), base("table")
		stride := copyOf(n)
		SHLQ(Imm(3), stride)
		s.blocks(n, 8, func(b block) {
			for v, acc := range s.foldTable(tropical, b, count, x, table, stride) {
				s.store(acc, s.in(b, dst, v), b.mask(v))
			}
		})
	})
}

func (s *isa) minPlusRows() {
	s.function("minPlusRows", "func(dst, x, table []float64)", func() {
		dst, x, n, row := base("dst"), base("x"), length("x"), base("table")
		inf := s.constant(math.Inf(1))
		times(length("dst"), 1, func() {
			acc := s.constant(math.Inf(1))
			s.each(n, 1, func(in func(Register) Mem, mask Register, _ int) {
				tropical.accumulate(s, s.operand(in(row), mask), s.fill(s.load(in(x), mask), inf, mask), acc)
			})
			VMOVSD(s.across(VMINPD, acc).AsX(), Mem{Base: dst})
			ADDQ(Imm(8), dst)
			LEAQ(at(row, n), row)
		})
	})
}

// foldInto folds a block's accumulators into the row at ptr.
func (s *isa) foldInto(r semiring, b block, ptr Register, acc []VecVirtual) {
	for v, a := range acc {
		r.plus(s.operand(s.in(b, ptr, v), b.mask(v)), a, a)
		s.store(a, s.in(b, ptr, v), b.mask(v))
	}
}

func paramInMemory(name string) Mem {
	p, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return p.Addr
}

func (s *isa) matMul() {
	const signature = "func(c, a, b []float64, rows, columns, inner, cStride, aRowStep, aInnerStep, bStride int)"
	s.function("matMul", signature, func() {
		aRowStep, aInnerStep, bStride := byteCount("aRowStep"), byteCount("aInnerStep"), byteCount("bStride")
		s.blocks(paramInMemory("columns"), s.lanes/2, func(b block) {
			c, a, left := base("c"), base("a"), number("rows")
			tile := func(height int) {
				acc := s.filled(height*b.vectors, 0)
				aAt, row := copyOf(a), address(at(base("b"), b.column))
				times(number("inner"), 1, func() {
					loaded := make([]VecVirtual, b.vectors)
					for v := range loaded {
						loaded[v] = s.load(Mem{Base: row, Disp: v * s.bytes()}, b.mask(v))
					}
					entry := copyOf(aAt)
					for i := range height {
						x := s.broadcast(Mem{Base: entry})
						ADDQ(aRowStep, entry)
						for v := range loaded {
							VFMADD231PD(loaded[v], x, acc[i*b.vectors+v])
						}
					}
					ADDQ(aInnerStep, aAt)
					ADDQ(bStride, row)
				})
				cStride := byteCount("cStride")
				for i := range height {
					s.foldInto(ordinary, b, c, acc[i*b.vectors:][:b.vectors])
					ADDQ(cStride, c)
					ADDQ(aRowStep, a)
				}
			}
			times(left, 4, func() { tile(4) })
			times(left, 1, func() { tile(1) })
		})
	})
}

const sparseSignature = "func(x, table []float64, starts []int32, values []float64, valueStep int)"

// sparseRows returns a step through the rows that starts points at.
func (s *isa) sparseRows(b block) func() (VecVirtual, Register) {
	table, start := address(at(base("table"), b.column)), base("starts")
	value, step := base("values"), byteCount("valueStep")
	return func() (VecVirtual, Register) {
		offset, x := GP64(), s.broadcast(Mem{Base: value})
		MOVLQSX(Mem{Base: start}, offset)
		ADDQ(Imm(4), start)
		ADDQ(step, value)
		return x, address(at(table, offset))
	}
}

func (s *isa) gather() {
	emit := func(name string, r semiring) {
		s.function(name, sparseSignature, func() {
			s.blocks(length("x"), 8, func(b block) {
				acc := s.fold(r, b, length("starts"), s.sparseRows(b))
				s.foldInto(r, b, base("x"), acc)
			})
		})
	}
	emit("gather", ordinary)
	emit("minGather", tropical)
}

func (s *isa) scatter() {
	s.function("scatter", sparseSignature, func() {
		s.blocks(length("x"), 8, func(b block) {
			x, next := make([]VecVirtual, b.vectors), s.sparseRows(b)
			for v := range x {
				x[v] = s.load(s.in(b, base("x"), v), b.mask(v))
			}
			times(length("starts"), 1, func() {
				value, row := next()
				for v := range x {
					m := Mem{Base: row, Disp: v * s.bytes()}
					sum := s.load(m, b.mask(v))
					VFMADD231PD(x[v], value, sum)
					s.store(sum, m, b.mask(v))
				}
			})
		})
	})
}

func (s *isa) prefetch() {
	s.function("prefetch", "func(table []float64, starts []int32, width int)", func() {
		table, start, width := base("table"), base("starts"), number("width")
		ADDQ(Imm(7), width)
		times(length("starts"), 1, func() {
			offset := GP64()
			MOVLQSX(Mem{Base: start}, offset)
			ADDQ(Imm(4), start)
			times(copyOf(width), 8, func() {
				PREFETCHT0(at(table, offset))
				ADDQ(Imm(8), offset)
			})
		})
	})
}
