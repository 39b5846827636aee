package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLatticeSavesCalls(t *testing.T) {
	var printed strings.Builder
	out := t.TempDir()
	require.NoError(t, run(t.Context(), &printed, out))
	// By hand, Z1=1, Z2=0, Y1=1, Y2=1 costs 0.3 + 0.2 + 0.1 + 0.5.
	require.Contains(t, printed.String(), "one by one: energy 1.1 after 96 calls")
	require.Contains(t, printed.String(), "lattice:    energy 1.1 after 16 calls")
	require.FileExists(t, filepath.Join(out, "lecun-graph.dot"))
	require.FileExists(t, filepath.Join(out, "lecun-lattice.dot"))
}
