package main

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStarSkipsSearchesAndKeepsTheAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	town := newTown(random)
	truth, fixes := town.drive(random)
	full, err := snap(t.Context(), town, fixes, false)
	require.NoError(t, err)
	lazy, err := snap(t.Context(), town, fixes, true)
	require.NoError(t, err)
	require.InDelta(t, full.energy, lazy.energy, 1e-9)
	require.Less(t, lazy.searches, full.searches/2)
	require.Greater(t, onRoute(truth, lazy.spots), 0.8)
	require.NoError(t, run(t.Context(), io.Discard))
}
