// Mapmatch snaps a noisy GPS trace to the roads of a generated town.
//
// Each fix is a variable whose values are the roads near it, so no two need have
// the same domain. A transition costs more the further the drive between two spots
// departs from the distance between their fixes, and that takes a route search. The
// straight line bounds the drive from below, so A* can skip most of the searches
// and still prove its answer.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/lattice"
)

// detour is the metres of unexplained driving that cost one unit of energy.
const detour = 15

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// match is a matched trace, with the route searches it took.
type match struct {
	spots    []spot
	energy   float64
	searches int
}

// snap matches the fixes with A* if lazy is set, and otherwise with Viterbi.
func snap(ctx context.Context, t *town, fixes []r2.Vec, lazy bool) (m match, err error) {
	var b factor.Builder
	candidates := make([][]spot, len(fixes))
	for i, fix := range fixes {
		candidates[i] = t.near(fix)
		errors := make([]float64, len(candidates[i]))
		for value, s := range candidates[i] {
			errors[value] = math.Pow(distance(s.at, fix)/noise, 2) / 2
		}
		v := b.Var("", len(errors))
		b.Table(errors, v)
		if i == 0 {
			continue
		}
		from, to, moved := candidates[i-1], candidates[i], distance(fixes[i-1], fix)
		b.Func(func(pick []int) float64 {
			m.searches++
			return math.Abs(t.route(from[pick[0]], to[pick[1]])-moved) / detour
		}, v-1, v).AtLeast(func(pick []int) float64 {
			const rounding = 1e-9
			return max(distance(from[pick[0]].at, to[pick[1]].at)-moved-rounding, 0) / detour
		})
	}
	g, err := b.Build()
	if err != nil {
		return m, err
	}
	trellis, err := lattice.Compile(ctx, g, nil)
	if err != nil {
		return m, err
	}
	var best factor.Result
	if lazy {
		best, err = trellis.AStar(ctx, nil)
	} else {
		best, err = trellis.Viterbi(ctx)
	}
	for i, value := range best.Assignment {
		m.spots = append(m.spots, candidates[i][value])
	}
	m.energy = best.Energy
	return m, err
}

// onRoute returns the share of spots that lie on a road that the car took.
func onRoute(truth, spots []spot) float64 {
	driven, right := map[int]bool{}, 0
	for _, s := range truth {
		driven[s.road] = true
	}
	for _, s := range spots {
		if driven[s.road] {
			right++
		}
	}
	return float64(right) / float64(len(spots))
}

func run(ctx context.Context, w io.Writer) error {
	random := rand.New(rand.NewPCG(1, 2))
	t := newTown(random)
	truth, fixes := t.drive(random)
	var nearest []spot
	for _, fix := range fixes {
		nearest = append(nearest, t.near(fix)[0])
	}
	fmt.Fprintf(w, "%d fixes in a town of %d roads\n", len(fixes), len(t.roads))
	fmt.Fprintf(w, "nearest road  %.2f on the route\n", onRoute(truth, nearest))
	for _, method := range []string{"Viterbi", "A*"} {
		m, err := snap(ctx, t, fixes, method == "A*")
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%-12s  %.2f on the route, energy %.3f, %d route searches\n", method, onRoute(truth, m.spots), m.energy, m.searches)
	}
	return nil
}
