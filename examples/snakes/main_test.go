package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

func TestGeneratedSnakes(t *testing.T) {
	accuracy, err := run(t.Context(), io.Discard, "")
	require.NoError(t, err)
	require.Greater(t, accuracy, 0.95)
}

func TestSnakes(t *testing.T) {
	accuracy, err := run(t.Context(), io.Discard, testgraph.Data(t, "snakes"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, accuracy, 0.995)
}
