package fst_test

import (
	"bytes"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/format/fst"
	"github.com/ebfg/ebfg/lattice"
)

const sample = "0\t1\t1\t0\t0.1\n1\t0\t0\t2\tInfinity\n1\t2\t3\t3\n2\t-800\n"

func rewrite(t *testing.T, text string, d fst.Dialect) string {
	g, err := fst.Read(strings.NewReader(text), d)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, fst.Write(&out, g, d))
	return out.String()
}

func TestRead(t *testing.T) {
	g, err := fst.Read(strings.NewReader(sample), fst.Dialect{})
	require.NoError(t, err)
	require.Equal(t, lattice.Arc{From: 0, To: 1, In: 0, Out: lattice.Epsilon, Energy: 0.1}, g.Arc(0))
	require.Equal(t, []float64{0.1, math.Inf(1), 0}, g.Energies())
	require.Equal(t, -800.0, g.Final(2))
}

func TestUntidyFilesReadAsTidyOnes(t *testing.T) {
	for _, text := range []string{
		sample,
		"\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n\r\n"),
		"  900000000000 7 1 0 1E-1\n7 900000000000 0 2 inf\n7 3 3 3 0\n3 5\n3 -800",
	} {
		require.Equal(t, sample, rewrite(t, text, fst.Dialect{}))
	}
}

func TestStartSurvivesWithoutTheFirstArc(t *testing.T) {
	for _, text := range []string{"0\tInfinity\n1\t2\t1\n0\t1\t2\n2\n", "0\t1.5\n", "0\tInfinity\n"} {
		require.Equal(t, text, rewrite(t, text, fst.Dialect{Acceptor: true}))
	}
}

func TestSymbols(t *testing.T) {
	const table = "-\t0\n#\t7\n10\u00a0000\t2\ncaf\xe9\t3\nhash\t7\n"
	s, err := fst.ReadSymbols(strings.NewReader(table))
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, fst.WriteSymbols(&out, s))
	require.Equal(t, table, out.String())
	d := fst.Dialect{In: s, Out: s}
	require.Equal(t, "0\t1\t#\t-\n1\t2\t10\u00a0000\tcaf\xe9\n", rewrite(t, "0 1 hash -\n1 2 10\u00a0000 caf\xe9", d))

	_, err = fst.Read(strings.NewReader("0 1 # x"), d)
	require.ErrorContains(t, err, `line 1: label "x" is not in the symbol table`)
	for _, names := range [][]string{{"a b"}, {""}, {"a\nb"}, {"a", "a"}, {"<eps>"}} {
		_, err = fst.NewSymbols(names...)
		require.Error(t, err)
	}
	for _, text := range []string{"", "a", "a 1\na 2", "a -1", "a b 1"} {
		_, err = fst.ReadSymbols(strings.NewReader(text))
		require.Error(t, err)
	}
}

func TestErrorsNameCauseAndLine(t *testing.T) {
	for text, message := range map[string]string{
		"\n":                             "no arcs",
		"0 1 1 1\n\n1 2 1":               "line 3: 3 columns",
		"0 1 1 0.5":                      "Dialect.Acceptor",
		"0 1 1 1\r1\r":                   "carriage return",
		"0 1 a b":                        "symbol table",
		"0 1 1 2147483648":               "not a whole number",
		"0 -1 1 1":                       `node "-1"`,
		"0 1 1 1 nan":                    `weight "nan"`,
		"0 1 1 1 1e999":                  `weight "1e999"`,
		"0 -Infinity":                    `weight "-Infinity"`,
		"0 1 1 1 1,5":                    `weight "1,5"`,
		"\xd6\xfd\xb2\x7e\x06\x00vector": "fstprint",
		strings.Repeat("1", 2<<20):       "line 1",
	} {
		_, err := fst.Read(strings.NewReader(text), fst.Dialect{})
		require.ErrorContains(t, err, message)
	}
}

func TestWriteRefusesWhatTheDialectCannotSay(t *testing.T) {
	g, err := fst.Read(strings.NewReader(sample), fst.Dialect{})
	require.NoError(t, err)
	few, err := fst.NewSymbols("a")
	require.NoError(t, err)
	for _, d := range []fst.Dialect{{Acceptor: true}, {In: few}, {Out: few}} {
		var out bytes.Buffer
		require.ErrorContains(t, fst.Write(&out, g, d), "arc ")
		require.Zero(t, out.Len())
	}
	require.Error(t, fst.Write(io.Discard, nil, fst.Dialect{}))
}

func FuzzRead(f *testing.F) {
	f.Add(sample, false)
	f.Add("3 Infinity\n1 2 1 0.5\n3 1 0\n2\n", true)
	f.Fuzz(func(t *testing.T, text string, acceptor bool) {
		d := fst.Dialect{Acceptor: acceptor}
		g, err := fst.Read(strings.NewReader(text), d)
		if err != nil {
			return
		}
		again, err := fst.Read(strings.NewReader(rewrite(t, text, d)), d)
		require.NoError(t, err)
		require.Equal(t, g.Energies(), again.Energies())
		require.Equal(t, trimmed(t, g).NumArcs(), trimmed(t, again).NumArcs())
	})
}

func FuzzReadSymbols(f *testing.F) {
	f.Add("<eps> 0\na 1\nb 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := fst.ReadSymbols(strings.NewReader(text)); err == nil {
			var out bytes.Buffer
			require.NoError(t, fst.WriteSymbols(&out, s))
			_, err = fst.ReadSymbols(&out)
			require.NoError(t, err)
		}
	})
}

func trimmed(t testing.TB, g *lattice.Graph) *lattice.Graph {
	g, err := g.Trim(t.Context())
	require.NoError(t, err)
	return g
}

// BenchmarkScaling reports the time at ten times the size over the time at the usual.
func BenchmarkScaling(b *testing.B) {
	var reading, writing [2]time.Duration
	for b.Loop() {
		for i, arcs := range []int{100_000, 1_000_000} {
			var builder lattice.Builder
			for arc := range arcs {
				builder.Arc(arc/5, arc/5+1+arc%7, arc%1000, 1/float64(arc+1))
			}
			g, err := builder.Build()
			require.NoError(b, err)
			var text bytes.Buffer
			start := time.Now()
			require.NoError(b, fst.Write(&text, g, fst.Dialect{}))
			written := time.Now()
			_, err = fst.Read(&text, fst.Dialect{})
			writing[i], reading[i] = writing[i]+written.Sub(start), reading[i]+time.Since(written)
			require.NoError(b, err)
		}
	}
	b.ReportMetric(float64(reading[1])/float64(reading[0]), "growth")
	b.ReportMetric(float64(writing[1])/float64(writing[0]), "write-growth")
}
