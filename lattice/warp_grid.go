package lattice

import (
	"context"
	"slices"

	"github.com/ebfg/ebfg/internal/kernel"
)

// grid holds the energy of reaching each pair of frames (i, j). The cells of an
// anti-diagonal do not depend on each other, so each is one vector step. The grid is cut
// into strips of i, which keeps the frames that a step reads in the first cache.
type grid struct {
	n, m, channels int
	behind, ahead  int // the most by which j may trail or lead i
	soft           bool
	keep           bool // whether every diagonal is stored, or only the last three

	strips       []strip
	height       int // of every strip but the last
	stride, size int
	cells        []float64
	edge         []float64 // at j+1, the cell (i, j) of the last i before a strip
	xs, ys       []float64 // one row a channel; y runs backwards, as a diagonal reads it
	shares       []float64
	soon         [1]int32 // where a diagonal a little ahead is stored

	path                       []Match
	dx, dy                     []float64 // half the gradients
	flows, posterior, visitsOf []float64
}

// strip is height values of i from top on. Its diagonal s holds the cell (top+r, s−r)
// at margin+r, after a copy of the cell of the strip above that r = −1 would be.
type strip struct {
	top, height int
	first, last int // diagonals
	base        int // where diagonal first−2 is stored
}

const margin = 8 // keeps diagonals aligned

// plan cuts the strips, and returns how many cells they store.
func (g *grid) plan() (cells float64) {
	// Tall strips take fewer steps, but need room in the cache, and a wide band to fill them.
	if g.height = 64; g.channels <= 14 && min(g.m, g.behind+g.ahead) >= 512 {
		g.height = 128
	}
	g.strips, g.stride = g.strips[:0], margin+kernel.Pad(min(g.n, g.height))
	for top := 0; top < g.n; top += g.height {
		height := min(g.height, g.n-top)
		t := strip{top, height, max(top-g.behind, 0), min(top+height-1+g.ahead, g.m-1) + height - 1, int(cells)}
		if g.strips = append(g.strips, t); g.keep {
			cells += float64(t.last-t.first+3) * float64(g.stride)
		}
	}
	g.size = max(int(cells), ring*g.stride)
	return cells
}

// ring is how many diagonals are stored where only the last three are needed.
const ring = 4

func (g *grid) inRing(cells []float64, s int) []float64 {
	return cells[s&(ring-1)*g.stride:][:g.stride]
}

func (g *grid) diagonal(t *strip, s int) []float64 {
	if !g.keep {
		return g.inRing(g.cells, s)
	}
	return g.cells[t.base+(s-t.first+2)*g.stride:][:g.stride]
}

// span returns the values of r on a diagonal that lie in the grid and the band.
func (g *grid) span(t *strip, s int) (low, high int) {
	return max(0, s-g.m+1, (s-t.top-g.ahead+1)>>1), min(t.height-1, s, (s-t.top+g.behind)>>1) + 1
}

// before returns, for the cells of diagonal s from r = low on, the three that lead to
// each, given the two diagonals before s.
func before(previous, earlier []float64, low int) (both, inX, inY []float64) {
	return earlier[margin+low-1:], previous[margin+low-1:], previous[margin+low:]
}

// fill returns the energy at the last cell, with the frames multiplied by scale.
func (g *grid) fill(ctx context.Context, x, y []float64, scale float64) (float64, error) {
	channels := g.channels
	g.cells, g.edge = kernel.Resize(g.cells, g.size), kernel.Resize(g.edge, g.m+2)
	kernel.Fill(g.edge, inf)
	g.edge[0] = 0
	xs := kernel.Matrix{Rows: channels, Stride: g.stride}
	ys := kernel.Matrix{Rows: channels, Stride: kernel.Pad(g.m) | 8} // odd cache lines, so that rows spread over the sets
	g.xs, g.ys = kernel.Resize(g.xs, channels*xs.Stride), kernel.Resize(g.ys, channels*ys.Stride)
	for j := range g.m {
		for c, value := range y[j*channels:][:channels] {
			g.ys[c*ys.Stride+g.m-1-j] = value * scale
		}
	}
	for i := range g.strips {
		t := &g.strips[i]
		for r := range t.height {
			for c, value := range x[(t.top+r)*channels:][:channels] {
				g.xs[c*xs.Stride+r] = value * scale
			}
		}
		if err := g.fillStrip(ctx, t, xs, ys); err != nil {
			return inf, err
		}
		g.edge[0] = inf
	}
	return g.edge[g.m], nil
}

func (g *grid) fillStrip(ctx context.Context, t *strip, xs, ys kernel.Matrix) error {
	earlier, previous := g.diagonal(t, t.first-2), g.diagonal(t, t.first-1)
	earlier[margin-1], earlier[margin] = g.edge[t.first], inf
	previous[margin-1], previous[margin] = g.edge[t.first+1], inf
	for s := t.first; s <= t.last; s++ {
		if !going(ctx, int32(s-t.first)) {
			return ctx.Err()
		}
		if g.keep {
			g.soon[0] = int32(t.base + (s-t.first+8)*g.stride)
			kernel.Prefetch(g.cells, g.soon[:], g.stride)
		}
		current := g.diagonal(t, s)
		low, high := g.span(t, s)
		cells := current[margin+low : margin+high]
		a, b, c := before(previous, earlier, low)
		if g.soft {
			_, total := g.share(cells, a, b, c)
			kernel.NegLog(total, total)
			kernel.Add(cells, cells, total)
			a, b, c = cells, cells, cells
		}
		xs.Data, ys.Data = g.xs[low:], g.ys[g.m-1-s+low:]
		kernel.WarpStep(cells, a, b, c, xs, ys)
		// Later diagonals read at most one cell past either end.
		if current[margin+low-1] = inf; low == 0 {
			current[margin-1] = g.edge[s+2]
		}
		if high < t.height {
			current[margin+high] = inf
		} else {
			g.edge[s-t.height+2] = cells[len(cells)-1]
		}
		earlier, previous = previous, current
	}
	return nil
}

// share sets least to the least of three rows. It returns exp(least − row) for each
// row in turn, and their sum.
func (g *grid) share(least, a, b, c []float64) (terms, total []float64) {
	n := len(least)
	g.shares = kernel.Resize(g.shares, 4*g.height)
	terms, total = g.shares[:3*n], g.shares[3*n:][:n]
	kernel.Min(least, a, b)
	kernel.Min(least, least, c)
	for i, row := range [...][]float64{a, b, c} {
		kernel.Sub(terms[i*n:][:n], row, least)
	}
	kernel.ExpNeg(terms, terms, 0)
	kernel.Add(total, terms, terms[n:])
	kernel.Add(total, total, terms[2*n:])
	return terms, total
}

// backtrack returns the best alignment. Of equal steps it prefers the one in both
// sequences, then the one in x.
func (g *grid) backtrack() []Match {
	g.path = g.path[:0]
	for at := (Match{g.n - 1, g.m - 1}); at.X >= 0; {
		g.path = append(g.path, at)
		t, r := &g.strips[at.X/g.height], at.X%g.height
		switch both, inX, inY := before(g.diagonal(t, at.Y+r-1), g.diagonal(t, at.Y+r-2), r); {
		case both[0] <= min(inX[0], inY[0]):
			at.X, at.Y = at.X-1, at.Y-1
		case inX[0] <= inY[0]:
			at.X--
		default:
			at.Y--
		}
	}
	slices.Reverse(g.path)
	return g.path
}
