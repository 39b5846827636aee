package continuous

import "math"

// Real identifies a real number of a graph: a latent variable or a weight. Reals
// count from 0 in the order declared, so a Real indexes [Result.Reals].
type Real int32

type realVar struct {
	name      string
	start     float64
	low, high float64
	weight    int // its place in the weights, or -1 for a latent
	factors   int
}

// value maps the whole line smoothly onto the bounds, so that the optimiser needs
// to know nothing of them. It returns the slope too.
func (r *realVar) value(u float64) (z, slope float64) {
	switch root := math.Hypot(u, 1); {
	case r.low > -inf && r.high < inf:
		half := r.high/2 - r.low/2
		sin, cos := math.Sincos(u)
		return min(max(r.low+half*(1+sin), r.low), r.high), half * cos
	case r.low > -inf:
		return r.low + (root - 1), u / root
	case r.high < inf:
		return r.high - (root - 1), -u / root
	}
	return u, 1
}

// free inverts value. It stays just off a bound, where every slope is 0.
func (r *realVar) free(z float64) float64 {
	const margin = 1e-3
	switch {
	case r.low > -inf && r.high < inf:
		sin := (z-r.low)/(r.high/2-r.low/2) - 1
		return min(max(math.Asin(min(max(sin, -1), 1)), margin-math.Pi/2), math.Pi/2-margin)
	case r.low > -inf || r.high < inf:
		distance := max(0, min(z-r.low, r.high-z))
		return max(math.Sqrt(distance*(distance+2)), margin)
	}
	return z
}
