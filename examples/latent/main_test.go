package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestHiddenStatesSeparateTheRing(t *testing.T) {
	accuracies, err := run(t.Context(), io.Discard, "")
	require.NoError(t, err)
	require.Less(t, accuracies[0], 0.7)
	require.Greater(t, accuracies[1], 0.95)
}

func TestDigits(t *testing.T) {
	accuracies, err := run(t.Context(), io.Discard, testgraph.Data(t, "optdigits"))
	require.NoError(t, err)
	require.Greater(t, accuracies[1], accuracies[0])
	require.GreaterOrEqual(t, accuracies[1], 0.97)
}
