package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
)

func requireWorkable(t *testing.T, away []absence, assignment []int) {
	t.Helper()
	taken := map[string]bool{}
	for i, l := range lessons() {
		require.NotContains(t, away, absence{l.teacher, assignment[i] / periodsADay, math.Inf(1)})
		for _, who := range []string{l.class, l.teacher} {
			place := fmt.Sprint(who, " in period ", assignment[i])
			require.False(t, taken[place], place)
			taken[place] = true
		}
	}
}

// planBelow searches until the energy is below a target, however slow the machine.
func planBelow(t *testing.T, target float64, away []absence, start []int) factor.Result {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	best, err := plan(ctx, 5*time.Minute, away, factor.Query{Start: start, Progress: func(r factor.Result) {
		if r.Energy < target {
			cancel()
		}
	}})
	require.NoError(t, err)
	require.Less(t, best.Energy, target)
	requireWorkable(t, away, best.Assignment)
	return best
}

func TestPlanIsMendedAfterAChange(t *testing.T) {
	away := []absence{{"Ada", 4, math.Inf(1)}}
	first := planBelow(t, 0.5, away, nil)
	require.Empty(t, first.Violated)

	// Ada's twelve lessons fill her three days. That makes three late ones at 1 each,
	// and a double for each class at 3, which is still cheaper than a lesson on Tuesday.
	second := planBelow(t, 14, append(away, absence{"Ada", 1, 10}), first.Assignment)
	require.Greater(t, second.Energy, 12.0)
	require.NotContains(t, second.Violated, "Ada has Tue off")
	var printed strings.Builder
	show(&printed, second, first.Assignment)
	for _, class := range classes {
		require.Contains(t, printed.String(), class+" has maths at most once a day")
	}
}
