package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format/uai"
)

// answer is what solve prints. It also marshals as JSON.
type answer interface {
	found() bool
	writeText(io.Writer) error
	writeUAI(io.Writer) error
}

type minimum struct {
	Status     factor.Status `json:"status"`
	Method     string        `json:"method"`
	Energy     number        `json:"energy"`
	Bound      number        `json:"bound"`
	Assignment []int         `json:"assignment"`
	Variables  []string      `json:"variables,omitzero"`
	Values     []string      `json:"values,omitzero"`
	Solutions  []solution    `json:"solutions,omitzero"`
	Violated   []string      `json:"violated,omitempty"`
	Reason     string        `json:"reason,omitempty"`
	g          *factor.Graph
}

type solution struct {
	Energy     number `json:"energy"`
	Assignment []int  `json:"assignment"`
}

func newMinimum(g *factor.Graph, r factor.Result) *minimum {
	a := &minimum{Status: r.Status, Method: r.Method, Energy: number(r.Energy), Bound: number(r.Bound),
		Assignment: r.Assignment, Violated: r.Violated, Reason: r.Reason, g: g}
	if a.found() {
		a.Variables = variableNames(g)
		for v := range a.Variables {
			a.Values = append(a.Values, g.ValueName(factor.Var(v), r.Assignment[v]))
		}
	}
	return a
}

// variableNames returns nil for a file without names. Files name all their
// variables, values and factors, or none; a BIF file's factors are named P(...).
func variableNames(g *factor.Graph) (names []string) {
	if g.NumVars() == 0 || g.Name(0) == "x0" && (g.NumFactors() == 0 || !strings.HasPrefix(g.FactorName(0), "P(")) {
		return nil
	}
	for v := range factor.Var(g.NumVars()) {
		names = append(names, g.Name(v))
	}
	return names
}

func (a *minimum) found() bool { return a.Status == factor.Optimal || a.Status == factor.Feasible }

func (a *minimum) writeUAI(w io.Writer) error { return uai.WriteMPE(w, a.Assignment) }

func (a *minimum) writeText(w io.Writer) error {
	out := sheet{bufio.NewWriter(w)}
	out.field("status", a.Status.String())
	out.field("method", a.Method)
	out.number("energy", a.Energy)
	out.number("bound", a.Bound)
	out.field("reason", a.Reason)
	for _, name := range a.Violated {
		out.field("violated", name)
	}
	switch {
	case len(a.Solutions) > 0:
		fmt.Fprintf(out, "\n%4s  %14s  assignment\n", "rank", "energy")
		for i, s := range a.Solutions {
			fmt.Fprintf(out, "%4d  %14.6f ", i+1, s.Energy+0)
			a.writeValues(out, s.Assignment)
		}
	case a.Variables != nil:
		_ = out.WriteByte('\n')
		width := widest(a.Variables)
		for v, name := range a.Variables {
			fmt.Fprintf(out, "%-*s  %s\n", width, name, a.Values[v])
		}
	case a.found():
		_, _ = out.WriteString("assignment ")
		a.writeValues(out, a.Assignment)
	}
	return out.Flush()
}

func (a *minimum) writeValues(out sheet, assignment []int) {
	for v, value := range assignment {
		if _ = out.WriteByte(' '); a.Variables != nil {
			_, _ = out.WriteString(a.Variables[v] + "=")
		}
		_, _ = out.WriteString(a.g.ValueName(factor.Var(v), value))
	}
	_ = out.WriteByte('\n')
}

type sums struct {
	Status    *factor.Status `json:"status,omitempty"` // only without an answer
	Method    string         `json:"method"`
	LogZ      number         `json:"log_z"`
	Exact     bool           `json:"exact"`
	Marginals [][]float64    `json:"marginals,omitzero"`
	Variables []string       `json:"variables,omitzero"`
	Reason    string         `json:"reason,omitempty"`
	g         *factor.Graph
}

func newSums(g *factor.Graph, m factor.Marginals) *sums {
	a := &sums{Method: m.Method, LogZ: number(math.NaN()), Exact: m.Exact, Marginals: m.P, g: g}
	if m.HasLogZ {
		a.LogZ = number(m.LogZ)
	}
	if m.P != nil {
		a.Variables = variableNames(g)
	}
	return a
}

func (a *sums) found() bool { return a.Status == nil }

func (a *sums) writeUAI(w io.Writer) error {
	if a.Marginals != nil {
		return uai.WriteMAR(w, a.Marginals)
	}
	return uai.WritePR(w, float64(a.LogZ))
}

func (a *sums) writeText(w io.Writer) error {
	out := sheet{bufio.NewWriter(w)}
	if !a.found() {
		out.field("status", a.Status.String())
		out.field("reason", a.Reason)
		return out.Flush()
	}
	out.field("method", a.Method)
	if a.Exact {
		out.field("exact", "yes")
	} else {
		out.field("exact", "no, approximate")
	}
	out.number("log Z", a.LogZ)
	if a.Marginals != nil {
		_ = out.WriteByte('\n')
	}
	width := max(widest(a.Variables), len("x"+strconv.Itoa(len(a.Marginals)-1)))
	for v, row := range a.Marginals {
		fmt.Fprintf(out, "%-*s", width, a.g.Name(factor.Var(v)))
		for value, p := range row {
			if _, _ = out.WriteString("  "); a.Variables != nil {
				_, _ = out.WriteString(a.g.ValueName(factor.Var(v), value) + " ")
			}
			_, _ = out.Write(strconv.AppendFloat(out.AvailableBuffer(), p, 'f', 6, 64))
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// sheet prints labelled values, and leaves out those that are empty or unknown.
// Flush reports any write that failed.
type sheet struct{ *bufio.Writer }

func (s sheet) field(label, value string) {
	if value != "" {
		fmt.Fprintf(s, "%-10s  %s\n", label, value)
	}
}

func (s sheet) number(label string, x number) {
	if math.Abs(float64(x)) < 5e-7 {
		x = 0 // not -0.000000
	}
	if math.Abs(float64(x)) <= math.MaxFloat64 {
		s.field(label, strconv.FormatFloat(float64(x), 'f', 6, 64))
	}
}

func widest(names []string) (width int) {
	for _, name := range names {
		width = max(width, utf8.RuneCountInString(name))
	}
	return width
}
