package elim

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/queue"
)

// MinFill orders the variables greedily, each time taking the one whose
// elimination joins the fewest new pairs, weighted by their sizes. random, if not
// nil, shakes the choice. Once every variable left has more than maxWidth
// neighbours, the rest go by degree.
func MinFill(ctx context.Context, m *model.Model, random *rand.Rand, maxWidth int) Plan {
	g, plan := newFiller(m, random, maxWidth)
	for g.open.Len() > 0 && ctx.Err() == nil {
		v, score := g.open.Pop()
		if score == inf {
			break
		}
		g.take(&plan, v)
	}
	if done := len(plan.Order); done < m.NumVars() {
		g.stamp(plan.Order)
		for v := range int32(m.NumVars()) {
			if g.mark[v] != g.now {
				plan.Order = append(plan.Order, v)
			}
		}
		slices.SortStableFunc(plan.Order[done:], func(a, b int32) int { return len(g.neighbours[a]) - len(g.neighbours[b]) })
		plan.Work, plan.Entries = inf, inf
	}
	plan.Effort = g.spent()
	return plan
}

// Within returns the plan of [MinFill] where its work is within budget. It gives up as
// soon as that is out of reach, and then only the plan's Effort means anything.
func Within(ctx context.Context, m *model.Model, budget float64) (plan Plan, ok bool) {
	values := max(float64(len(m.Unary))/float64(max(m.NumVars(), 1)), 2)
	width := int(math.Log(budget)/math.Log(values)) + 1
	if m.NumFactors() > width*m.NumVars() {
		return plan, false
	}
	g, plan := newFiller(m, nil, width)
	for g.open.Len() > 0 && plan.Work <= budget && ctx.Err() == nil {
		v, score := g.open.Pop()
		// Buckets mostly grow as elimination goes on, so a few like this one tell.
		if score == inf || m.Sizes.Product(g.neighbours[v])*g.size(v)*min(float64(g.open.Len()-len(g.neighbours[v])), 8) > budget {
			break
		}
		g.take(&plan, v)
	}
	plan.Effort = g.spent()
	return plan, len(plan.Order) == m.NumVars() && plan.Work <= budget
}

// Narrow is [MinFill] for some of the variables: it leaves out enough of the busiest
// that, with those held fixed, no bucket has more than limit entries. The plan's
// costs are then upper bounds.
func Narrow(ctx context.Context, m *model.Model, random *rand.Rand, limit float64) Plan {
	g, plan := newFiller(m, random, int(math.Log2(limit))+4)
	left := make([]bool, m.NumVars())
	for g.open.Len() > 0 && ctx.Err() == nil {
		v, _ := g.open.Top()
		around := g.neighbours[v]
		if left[v] || len(around) == 0 || m.Sizes.Product(around)*g.size(v) <= limit {
			if g.open.Pop(); !left[v] {
				g.take(&plan, v)
			}
			continue
		}
		busy := func(u int32) float64 { return float64(len(g.neighbours[u])) * (1 + g.shake[u]) }
		out := slices.MaxFunc(around, func(a, b int32) int { return cmp.Compare(busy(a), busy(b)) })
		left[out] = true
		g.leaveOut(out)
	}
	plan.Effort = g.spent()
	return plan
}

func newFiller(m *model.Model, random *rand.Rand, maxWidth int) (*filler, Plan) {
	n := m.NumVars()
	numbers := make([]float64, 4*n)
	g := &filler{m: m, maxWidth: maxWidth, neighbours: make([][]int32, n), mark: make([]int, n), known: make([]bool, n),
		fill: numbers[:n], shake: numbers[n : 2*n], sizes: numbers[2*n : 3*n], totals: numbers[3*n:]}
	for v := range g.sizes {
		g.sizes[v] = float64(m.Sizes.Of(int32(v)))
	}
	g.open.Reset(n)
	for v, connected := int32(0), g.connect(); connected && int(v) < n; v++ {
		if random != nil {
			g.shake[v] = random.Float64()
		}
		g.rank(v)
	}
	return g, Plan{Order: make([]int32, 0, n)}
}

func (g *filler) spent() float64 { return 1.5*float64(g.effort) + 400*float64(len(g.mark)) }

func (g *filler) take(plan *Plan, v int32) {
	plan.Order = append(plan.Order, v)
	plan.add(g.m, v, g.neighbours[v])
	g.eliminate(v)
}

// leaveOut takes v from the graph without joining its neighbours.
func (g *filler) leaveOut(v int32) {
	around := g.neighbours[v]
	g.neighbours[v] = nil
	g.stamp(around)
	for _, a := range around {
		g.unlink(a, v)
		for _, b := range g.neighbours[a] {
			if g.mark[b] != g.now {
				g.fill[a] -= g.size(v) * g.size(b)
			}
		}
		g.effort += len(g.neighbours[a])
	}
	for _, a := range around {
		g.rank(a)
	}
}

func (g *filler) unlink(a, v int32) {
	list := g.neighbours[a]
	at := len(list) - 1
	for list[at] != v {
		at--
	}
	list[at] = list[len(list)-1]
	g.neighbours[a] = list[:len(list)-1]
	g.totals[a] -= g.size(v)
}

// filler is the graph that is left, with each variable's fill kept up to date.
type filler struct {
	m             *model.Model
	maxWidth      int
	neighbours    [][]int32
	fill          []float64
	known         []bool // whether fill is valid; it is not kept past maxWidth
	shake         []float64
	sizes, totals []float64 // of each variable, and of its neighbours together
	open          queue.Indexed
	mark          []int
	now           int
	touched       []int32
	effort        int
}

func (g *filler) stamp(vars []int32) {
	g.now++
	g.effort += len(vars)
	for _, v := range vars {
		g.mark[v] = g.now
	}
}

func (g *filler) connect() bool {
	for f := range int32(g.m.NumFactors()) {
		if len(g.m.Scopes.At(f)) > max(g.maxWidth+1, 256) {
			return false
		}
	}
	room := make([]int32, 2*len(g.m.Around.Items)+4*len(g.neighbours))
	for v := range int32(len(g.neighbours)) {
		g.stamp([]int32{v})
		own := 2*len(g.m.Around.At(v)) + 4
		g.neighbours[v], room = room[:0:own], room[own:]
		for _, f := range g.m.Around.At(v) {
			for _, u := range g.m.Scopes.At(f) {
				if g.mark[u] != g.now {
					g.mark[u] = g.now
					g.join(v, u)
				}
			}
		}
	}
	return true
}

func (g *filler) size(v int32) float64 { return g.sizes[v] }

// adjacent searches the shorter list, so that a hub costs its leaves nothing.
func (g *filler) adjacent(a, b int32) bool {
	if len(g.neighbours[a]) > len(g.neighbours[b]) {
		a, b = b, a
	}
	return slices.Contains(g.neighbours[a], b)
}

func (g *filler) rank(v int32) {
	around := g.neighbours[v]
	if len(around) > g.maxWidth {
		g.known[v] = false
		g.open.Set(v, inf)
		return
	}
	if !g.known[v] {
		g.known[v], g.fill[v] = true, 0
		for i, a := range around {
			hub := len(g.neighbours[a]) > 8*g.maxWidth
			if !hub {
				g.stamp(g.neighbours[a])
			}
			for _, b := range around[:i] {
				if hub && !g.adjacent(a, b) || !hub && g.mark[b] != g.now {
					g.fill[v] += g.size(a) * g.size(b)
				}
			}
			g.effort += i
		}
	}
	g.open.Set(v, g.fill[v]*(1+g.shake[v]/2)+g.shake[v]+float64(len(around))/1024)
}

func (g *filler) eliminate(v int32) {
	around := g.neighbours[v]
	g.touched = append(g.touched[:0], around...)
	for i := 0; i < len(around) && g.fill[v] > 0; i++ {
		a := around[i]
		g.stamp(g.neighbours[a])
		for _, b := range around[:i] {
			if g.mark[b] != g.now {
				g.link(a, b, v)
			}
		}
	}
	// The neighbours are a clique now, so v's unjoined pairs are with the rest.
	clique := g.totals[v]
	for _, a := range around {
		if g.unlink(a, v); g.known[a] {
			g.fill[a] -= g.size(v) * (g.totals[a] - (clique - g.size(a)))
		}
	}
	g.stamp(nil)
	touched := g.touched[:0]
	for _, u := range g.touched {
		if g.mark[u] != g.now {
			g.mark[u], touched = g.now, append(touched, u)
		}
	}
	for _, u := range touched {
		g.rank(u)
	}
}

func (g *filler) join(a, b int32) {
	g.neighbours[a] = append(g.neighbours[a], b)
	g.totals[a] += g.size(b)
}

// link joins a, whose neighbours are stamped, to b, while gone is eliminated.
func (g *filler) link(a, b, gone int32) {
	common := 0.0
	for _, c := range g.neighbours[b] {
		if g.mark[c] == g.now {
			common += g.size(c)
			if c != gone {
				g.fill[c] -= g.size(a) * g.size(b)
				g.touched = append(g.touched, c)
			}
		}
	}
	g.fill[a] += g.size(b) * (g.totals[a] - common)
	g.fill[b] += g.size(a) * (g.totals[b] - common)
	g.join(a, b)
	g.join(b, a)
	g.effort += 8 + 2*len(g.neighbours[b])
	g.mark[b] = g.now
}
