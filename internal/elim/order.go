package elim

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ebfg/ebfg/internal/model"
	"github.com/ebfg/ebfg/internal/queue"
)

// Plan is an elimination order with what it costs.
type Plan struct {
	Order []int32
	// Work is the entries of all buckets, and Entries those of all messages.
	// Both are +Inf where the order was given up as too wide.
	Work, Entries float64
	// Width is the most variables in a context.
	Width int
	// Effort counts the steps spent in finding the order.
	Effort int
}

// MinFill orders the variables greedily, each time taking the one whose
// elimination joins the fewest new pairs, weighted by their sizes. random, if not
// nil, shakes the choice. Once every variable left has more than maxWidth
// neighbours, the rest go by degree.
func MinFill(ctx context.Context, m *model.Model, random *rand.Rand, maxWidth int) Plan {
	n := m.NumVars()
	g := &filler{m: m, maxWidth: maxWidth, neighbours: make([][]int32, n), mark: make([]int, n),
		fill: make([]float64, n), known: make([]bool, n), shake: make([]float64, n)}
	plan := Plan{Order: make([]int32, 0, n)}
	g.open.Reset(n)
	if g.connect() {
		for v := range int32(n) {
			if random != nil {
				g.shake[v] = random.Float64()
			}
			g.rank(v)
		}
		for g.open.Len() > 0 && ctx.Err() == nil {
			v, score := g.open.Top()
			if score == inf {
				break
			}
			g.open.Pop()
			entries := m.Sizes.Product(g.neighbours[v])
			plan.Order, plan.Width = append(plan.Order, v), max(plan.Width, len(g.neighbours[v]))
			plan.Entries, plan.Work = plan.Entries+entries, plan.Work+entries*float64(m.Sizes.Of(v))
			g.eliminate(v)
		}
	}
	if done := len(plan.Order); done < n {
		g.stamp(plan.Order)
		for v := range int32(n) {
			if g.mark[v] != g.now {
				plan.Order = append(plan.Order, v)
			}
		}
		slices.SortStableFunc(plan.Order[done:], func(a, b int32) int { return len(g.neighbours[a]) - len(g.neighbours[b]) })
		plan.Work, plan.Entries, plan.Width = inf, inf, max(plan.Width, maxWidth+1)
	}
	plan.Effort = g.effort
	return plan
}

// filler is the graph that is left, with each variable's fill kept up to date.
type filler struct {
	m          *model.Model
	maxWidth   int
	neighbours [][]int32
	fill       []float64
	known      []bool // whether fill is valid; it is not kept past maxWidth
	shake      []float64
	open       queue.Indexed
	mark       []int
	now        int
	touched    []int32
	effort     int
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
	for v := range int32(len(g.neighbours)) {
		g.stamp([]int32{v})
		g.neighbours[v] = make([]int32, 0, 2*len(g.m.Around.At(v)))
		for _, f := range g.m.Around.At(v) {
			for _, u := range g.m.Scopes.At(f) {
				if g.mark[u] != g.now {
					g.mark[u] = g.now
					g.neighbours[v] = append(g.neighbours[v], u)
				}
			}
		}
	}
	return true
}

func (g *filler) size(v int32) float64 { return float64(g.m.Sizes.Of(v)) }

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
	clique := 0.0
	for _, a := range around {
		clique += g.size(a)
	}
	for _, a := range around {
		list := g.neighbours[a]
		at := len(list) - 1
		for list[at] != v {
			at--
		}
		list[at] = list[len(list)-1]
		g.neighbours[a] = list[:len(list)-1]
		if g.known[a] {
			g.fill[a] -= g.size(v) * (g.total(a) - (clique - g.size(a)))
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

// total returns the summed sizes of v's neighbours.
func (g *filler) total(v int32) (sum float64) {
	for _, u := range g.neighbours[v] {
		sum += g.size(u)
	}
	g.effort += len(g.neighbours[v])
	return sum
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
	g.fill[a] += g.size(b) * (g.total(a) - common)
	g.fill[b] += g.size(a) * (g.total(b) - common)
	g.neighbours[a], g.neighbours[b] = append(g.neighbours[a], b), append(g.neighbours[b], a)
	g.mark[b] = g.now
}

// exactWidth is past any context whose table could fit in memory.
const exactWidth = 40

// BestPlan restarts [MinFill] while a better order could still repay the search.
func BestPlan(ctx context.Context, m *model.Model, seed uint64) Plan {
	best := MinFill(ctx, m, nil, exactWidth)
	random := rand.New(rand.NewPCG(seed, 0x6f72646572))
	const most = 1 << 27
	for spent := best.Effort; ctx.Err() == nil && float64(spent) < min(best.Work/4, most); {
		// No shaking brings an order this far out within reach.
		if best.Entries > MaxEntries<<10 && spent > min(4*best.Effort, most/8) {
			break
		}
		plan := MinFill(ctx, m, random, exactWidth)
		if spent += plan.Effort + 64*len(plan.Order); plan.Work < best.Work {
			best = plan
		}
	}
	return best
}

// Compile returns the tree of a forest, or else the junction tree of the best
// plan found, where its messages have at most limit entries.
func Compile(ctx context.Context, m *model.Model, seed uint64, limit int) (*Tree, error) {
	if t, err := Forest(m); err == nil {
		return t, nil
	}
	plan := BestPlan(ctx, m, seed)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if plan.Entries > float64(limit) && plan.Entries < inf {
		return nil, model.TooLarge("table entries", plan.Entries, float64(limit))
	}
	return New(m, plan.Order, limit)
}
