package bif_test

import (
	"fmt"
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
		"variable a { type discrete [3] {x y}; }": "declares 3 values and lists 2",
		wide + "probability(" + parents + "){default 1 0;}": "the limit is",
	} {
		_, err := bif.Read(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(rows)
	f.Add(variables + `probability ( grass "rain" ) { property a "b;"; default 1 0 0; table 1 2 3 4 5 6; } // c`)
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := bif.Read(strings.NewReader(text)); err == nil {
			require.Equal(t, g.NumVars(), g.NumFactors())
		}
	})
}
