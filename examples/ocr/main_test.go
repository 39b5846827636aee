package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/examples/internal/dataset"
	"github.com/ebfg/ebfg/internal/testgraph"
	"github.com/ebfg/ebfg/learn"
)

func TestGeneratedWords(t *testing.T) {
	accuracies, err := run(t.Context(), io.Discard, "")
	require.NoError(t, err)
	require.Greater(t, slices.Min(accuracies), 0.85)
}

func TestLetters(t *testing.T) {
	folder := testgraph.Data(t, "ocr_letters")
	accuracies, err := run(t.Context(), io.Discard, folder)
	require.NoError(t, err)
	require.GreaterOrEqual(t, accuracies[0], 0.79)
	require.GreaterOrEqual(t, accuracies[1], 0.80)
	require.GreaterOrEqual(t, accuracies[2], 0.807)

	words, _, err := dataset.OCR(folder)
	require.NoError(t, err)
	model, report, err := fit(t.Context(), sequences(words), learn.Options{L2: 1})
	require.NoError(t, err)
	require.Equal(t, 4030, model.Features())
	require.InEpsilon(t, 2698.784, report.Objective, 1e-5, "CRFsuite's objective")
}

// BenchmarkCRFTraining runs beside CRFsuite's training call, on one core.
// EBFG_PYTHON names a Python that has python-crfsuite.
func BenchmarkCRFTraining(b *testing.B) {
	python := os.Getenv("EBFG_PYTHON")
	if python == "" {
		b.Skip("EBFG_PYTHON is not set")
	}
	words, _, err := dataset.OCR(testgraph.Data(b, "ocr_letters"))
	require.NoError(b, err)
	encoded, err := json.Marshal(words)
	require.NoError(b, err)
	command := exec.CommandContext(b.Context(), python, "testdata/crfsuite.py")
	command.Stdin, command.Stderr = bytes.NewReader(encoded), os.Stderr
	printed, err := command.Output()
	require.NoError(b, err)
	var peer struct{ Seconds, Objective float64 }
	require.NoError(b, json.Unmarshal(printed, &peer))

	for b.Loop() {
		_, report, err := fit(b.Context(), sequences(words), learn.Options{L2: 1, Threads: 1})
		require.NoError(b, err)
		require.InEpsilon(b, peer.Objective, report.Objective, 1e-5)
	}
	b.ReportMetric(peer.Seconds*float64(b.N)/b.Elapsed().Seconds(), "x-crfsuite")
}
