package dataset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var utteranceRow = "1,2:" + strings.Repeat("0,-0.5:", VowelChannels-1) + "9"

func TestUtterances(t *testing.T) {
	got, err := parseUtterances(strings.NewReader("#note\r\n@data\r\n\r\n" + utteranceRow + " \r\n"))
	require.NoError(t, err)
	require.Len(t, got, 1)
	require.Equal(t, 8, got[0].Speaker)
	require.Equal(t, []float64{1, 0}, got[0].Frames[:2])
	require.Equal(t, []float64{2, -0.5}, got[0].Frames[VowelChannels:][:2])
	for want, row := range map[string]string{
		"line 1: found 2 parts":  "1:2",
		`speaker "90"`:           utteranceRow + "0",
		"channel 2 has 2 frames": "3," + utteranceRow,
		`"nan" is not a finite`:  "nan" + utteranceRow[1:],
	} {
		_, err := parseUtterances(strings.NewReader(row))
		require.ErrorContains(t, err, want)
	}
}

func FuzzUtterances(f *testing.F) {
	f.Add("@data\n" + utteranceRow)
	f.Add(strings.Repeat(":", VowelChannels) + "1")
	f.Fuzz(func(t *testing.T, text string) {
		utterances, _ := parseUtterances(strings.NewReader(text))
		for _, u := range utterances {
			require.NotEmpty(t, u.Frames)
			require.Zero(t, len(u.Frames)%VowelChannels)
			require.Less(t, uint(u.Speaker), uint(Speakers))
		}
	})
}
