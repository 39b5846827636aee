package bif_test

import (
	"fmt"
	"io"
	"log"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format/bif"
	"github.com/ebfg/ebfg/internal/testgraph"
)

const (
	variables = `variable rain { type discrete [ 2 ] { no, yes }; }
variable grass { type discrete [ 3 ] { dry, <5mm, wet/mud }; }
probability ( rain ) { table 0.8, 0.2; }
`
	rows = variables + "probability ( grass | rain ) {\n(yes) 0, 0.25, 0.75;\n(no) 0.7, 0.2, 0.1; }"
)

func Example() {
	g, err := bif.Read(strings.NewReader(`
		variable rain { type discrete [ 2 ] { no, yes }; }
		probability ( rain ) { table 0.8, 0.2; }`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s=%s %.3f\n", g.FactorName(0), g.Name(0), g.ValueName(0, 1), g.Energies()[1])
	// Output: P(rain) rain=yes 1.609
}

func TestEveryFormGivesOneNetwork(t *testing.T) {
	for _, text := range []string{
		rows,
		"\ufeff" + strings.ReplaceAll(rows, "\n", "\r\n"),
		variables + "probability ( grass | rain ) { table .7 0 .2 .25 .1 .75; }",
		variables + "probability ( grass | rain ) { default .7 .2 .1; (yes) 0 .25 .75; }",
		`// a comment
		Network "a net" { property "x; y"; property url http://a/b ; }
		probability("rain"){table 8e-1 2e-1;} /* before its variable */
		variable "rain" { type discrete[2] {"no" "yes"}; property position = (1, 2); }
		VARIABLE grass { property weight = None ; TYPE DISCRETE [3] {dry,<5mm,wet/mud}; }
		probability("grass" "rain"){("no") .7 .2 .1;(yes)0 .25 .75;}// the end`,
	} {
		g, err := bif.Read(strings.NewReader(text))
		require.NoError(t, err)
		require.Equal(t, "wet/mud", g.ValueName(1, 2))
		require.Equal(t, []factor.Var{0, 1}, g.Scope(1))
		truth := testgraph.Solve(t, g, g.Allow().FixByName("grass", "<5mm"))
		require.InDelta(t, math.Log(0.8*0.2+0.2*0.25), truth.LogZ, 1e-12)
		require.True(t, math.IsInf(g.Energies()[5], 1))
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	wide, parents := "", ""
	for i := range 40 {
		wide += fmt.Sprintf("variable v%d { type discrete [2] {a b}; }", i)
		parents += fmt.Sprintf(" v%d", i)
	}
	grass := variables + "probability ( grass | rain ) {"
	for text, want := range map[string]string{
		"":                                        "the file ends where a network",
		variables:                                 "line 2, column 10: variable grass has no probability block",
		grass + "(no) 1 0 0; }":                   "line 4, column 1: the block of grass has 1 rows and needs 2",
		grass + "(no) 1 0 0;(no)1 0 0;}":          "given twice",
		grass + "(no) 1 0 0;(x) 1 0 0;}":          "variable rain has no value x",
		grass + "(no) 1 0;(yes) 1 0 0;}":          "found 2 probabilities where 3 are needed",
		grass + "default 1 -1 0; }":               "negative",
		grass + "default 1 nan 0; }":              "not a number",
		grass + "default 1 0 0;":                  "the file ends",
		grass + "/*":                              "never closed",
		rows + variables:                          "declared twice",
		rows + "probability(rain){}":              "a second probability block",
		rows + "probability(snow){}":              "variable snow is not declared",
		"variable a { type discrete [1] {x y}; }": "column 35: variable a declares 1 values and lists more",
		"variable \"a\n\"":                        "line 1, column 10: this quote is never closed",
		variables + "probability(a){\ntable 1;":   "variable a is not declared",
		"probability(a){\ntable x;}variable a{type discrete[1]{x}}": `line 2, column 7: "x" is not a number`,
		"\n n\x00": "line 2, column 3: a zero byte",
		"variable a { type discrete [3] {x y}; }":           "declares 3 values and lists 2",
		wide + "probability(" + parents + "){default 1 0;}": "the limit is",
	} {
		_, err := bif.Read(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
}

func TestPiecesJoinAnywhere(t *testing.T) {
	want, err := bif.Read(strings.NewReader(rows))
	require.NoError(t, err)
	for _, filler := range []string{"/*%s*/", "//%s\n", "network{property %s;}", "%s"} {
		for shift := 0; shift < len(rows); shift += 41 {
			g, err := bif.Read(strings.NewReader(fmt.Sprintf(filler, strings.Repeat(" ", 1<<19-shift)) + rows))
			require.NoError(t, err)
			require.Equal(t, want.Energies(), g.Energies())
		}
	}
}

// endless repeats its text, and counts the bytes that it has given.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestEndlessLinesAreRefusedEarly(t *testing.T) {
	grass := variables + "probability ( grass | rain ) {"
	for _, c := range [][3]string{
		{"variable ", "a", "a word is longer"},
		{`variable "`, "a", "never closed"},
		{"probability(", "a ", "parents"},
		{"probability(a){table ", "1 ", "put the variables first"},
		{grass + "table ", "1 ", "more than the 6 probabilities"},
		{grass + "(", "no ", "more values than the 1 parents"},
		{grass, "(no)1 0 0;", "given twice"},
	} {
		rest := &endless{text: c[1]}
		_, err := bif.Read(io.MultiReader(strings.NewReader(c[0]), rest))
		require.ErrorContains(t, err, c[2])
		require.Less(t, rest.read, 5<<20)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(rows)
	f.Add(`probability(a){property x; table 1 0;} /* late */ variable a {type discrete[2]{x y};}`)
	f.Add(variables + `probability ( grass "rain" ) { property a "b;"; default 1 0 0; table 1 2 3 4 5 6; } // c`)
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := bif.Read(strings.NewReader(text)); err == nil {
			require.Equal(t, g.NumVars(), g.NumFactors())
		}
	})
}
