package tagger

import (
	"math/bits"
	"math/rand/v2"
)

// A fingerprint stands for a string: its bytes are the coefficients of a
// polynomial, taken at a random point modulo a prime. Joining two costs one
// product, so a template's attribute is found from its cells without being
// spelled. Two strings of at most n bytes share a sum with probability below
// n/2⁶¹, whatever the text.
type fingerprint struct {
	sum  uint64
	size int
}

const prime = 1<<61 - 1

// powers holds the first powers of the point. No result depends on its choice.
var powers = func() (p [256]uint64) {
	point := rand.Uint64N(prime)
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = mulAdd(p[i-1], point, 0)
	}
	return p
}()

// mulAdd returns a·b + c modulo the prime, for values below it.
func mulAdd(a, b, c uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return reduce((high<<3 | low>>61) + low&prime + c)
}

func reduce(x uint64) uint64 {
	x = x>>61 + x&prime
	return min(x, x-prime)
}

func power(n int) uint64 {
	result := powers[n%128]
	for square := powers[128]; n >= 128; n /= 2 {
		if n&128 != 0 {
			result = mulAdd(result, square, 0)
		}
		square = mulAdd(square, square, 0)
	}
	return result
}

// joinEach extends the string of each dst[i] with that of next[i·step].
func joinEach(dst, next []fingerprint, step int) {
	for i, a := range dst {
		b, shift := next[i*step], powers[uint8(a.size)]
		if a.size >= len(powers) {
			shift = power(a.size)
		}
		dst[i] = fingerprint{mulAdd(shift, b.sum, a.sum), a.size + b.size}
	}
}

func fingerprintOf[Text string | []byte](text Text) fingerprint {
	if len(text) >= len(powers) {
		a, b := fingerprintOf(text[:len(text)/2]), fingerprintOf(text[len(text)/2:])
		return fingerprint{mulAdd(power(a.size), b.sum, a.sum), len(text)}
	}
	var high, low uint64
	for i := range len(text) {
		// The 1 tells a trailing zero byte from none.
		h, l := bits.Mul64(powers[uint8(i)], uint64(text[i])+1)
		var carry uint64
		low, carry = bits.Add64(low, l, 0)
		high += h + carry
	}
	return fingerprint{reduce((high<<3 | low>>61) + low&prime), len(text)}
}
