package dataset

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/internal/testgraph"
)

var (
	letterRow = "01" + strings.Repeat("0", Pixels-2) + " 1 "
	wordsText = letterRow + "a\n" + letterRow + "c\n\n" + letterRow + "z\n"
	sceneText = "@relation r\n% note\n@data\n" + strings.Repeat("0.5,", 294) + "1,0,0,0,0,1\n"
	digitText = strings.Repeat("8\t", 64) + "7\n"
	snakeText = "1 2\n2 3\n1 0\n"
)

// readsAlike checks a clean file, its untidy forms, and one with a bad last row.
func readsAlike[T any](t *testing.T, parse func(io.Reader) ([]T, error), clean string) []T {
	read := func(text string) ([]T, error) {
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "a"), []byte(text), 0o600))
		items, _, err := load(folder, "a", "a", parse)
		return items, err
	}
	want, err := read(clean)
	require.NoError(t, err)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"), "\n" + clean + "\n \n", strings.TrimSpace(clean),
		strings.ToUpper(clean), strings.ReplaceAll(clean, " ", "\t"),
	} {
		got, err := read(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err = read(clean + "1 nan\n")
	require.ErrorContains(t, err, "line ")
	_, err = read(strings.Repeat(strings.ReplaceAll(clean, "\n", "\r"), 1<<21/len(clean)))
	require.ErrorContains(t, err, "line 1: a carriage return")
	_, err = read("\n")
	require.ErrorContains(t, err, "no examples")
	return want
}

func TestSmallFiles(t *testing.T) {
	require.Equal(t, []Word{{[][]int32{{1}, {1}}, []int32{0, 2}}, {[][]int32{{1}}, []int32{25}}}, readsAlike(t, parseWords, wordsText))
	require.Equal(t, []int{1, 0, 0, 0, 0, 1}, readsAlike(t, parseScenes, sceneText)[0].Labels)
	require.Equal(t, 0.5, readsAlike(t, parseDigits, digitText)[0].Pixels[63])
	require.Equal(t, []Snake{{1, 2, []int{Right, Background}, []int{1, 0}}}, readsAlike(t, parseSnakes, snakeText))
	_, err := parseSnakes(strings.NewReader("2 2\n3 3\n"))
	require.ErrorContains(t, err, "cut short")
}

func counts[T any](t *testing.T, name string, read func(string) ([]T, []T, error)) [2]int {
	train, test, err := read(testgraph.Data(t, name))
	require.NoError(t, err)
	return [2]int{len(train), len(test)}
}

func TestRealSets(t *testing.T) {
	require.Equal(t, [2]int{704, 6173}, counts(t, "ocr_letters", OCR))
	require.Equal(t, [2]int{1211, 1196}, counts(t, "scene", Scene))
	require.Equal(t, [2]int{3823, 1797}, counts(t, "optdigits", Digits))
	require.Equal(t, [2]int{200, 100}, counts(t, "snakes", Snakes))
}

func FuzzParsers(f *testing.F) {
	for _, text := range []string{wordsText, sceneText, digitText, snakeText} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseWords(strings.NewReader(text))
		_, _ = parseScenes(strings.NewReader(text))
		_, _ = parseDigits(strings.NewReader(text))
		if snakes, err := parseSnakes(strings.NewReader(text)); err == nil {
			for _, s := range snakes {
				require.Len(t, s.Labels, s.Height*s.Width)
			}
		}
	})
}
