package main

import (
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPicturesShowTheNoiseRemoved(t *testing.T) {
	out := t.TempDir()
	require.NoError(t, run(t.Context(), io.Discard, out))
	wrongIn := func(name string) float64 {
		file, err := os.Open(filepath.Join(out, name))
		require.NoError(t, err)
		defer file.Close()
		picture, err := png.Decode(file)
		require.NoError(t, err)
		var pixels []int
		for _, value := range picture.(*image.Paletted).Pix {
			pixels = append(pixels, int(value))
		}
		return wrong(paint(), pixels)
	}
	require.InDelta(t, flipRate, wrongIn("before.png"), 0.01)
	require.Less(t, wrongIn("after.png"), flipRate/10)
}
