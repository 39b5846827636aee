package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestLinksHelpOnGeneratedLabels(t *testing.T) {
	results, err := run(t.Context(), io.Discard, "")
	require.NoError(t, err)
	require.Less(t, results[2].hamming, results[0].hamming)
}

func TestScene(t *testing.T) {
	results, err := run(t.Context(), io.Discard, testgraph.Data(t, "scene"))
	require.NoError(t, err)
	require.InDelta(t, 1547.349, results[0].objective, 2e-3)
	require.Less(t, results[1].hamming, 0.1)
	require.InDelta(t, 1172.941, results[2].objective, 2e-3)
	require.InDelta(t, 0.0918, results[2].hamming, 3e-4)
}
