package uai

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/internal/decimal"
)

// WriteMPE writes an assignment as the competition's MPE answer.
func WriteMPE(w io.Writer, assignment []int) error {
	out := bufio.NewWriter(w)
	_, _ = out.WriteString("MPE\n")
	writeLine(out, len(assignment), assignment)
	return out.Flush()
}

// WritePR writes the natural log of Z as a PR answer, which is in base 10.
func WritePR(w io.Writer, logZ float64) error {
	_, err := fmt.Fprintf(w, "PR\n%v\n", logZ/math.Ln10)
	return err
}

// WriteMAR writes each variable's probabilities as a MAR answer.
func WriteMAR(w io.Writer, p [][]float64) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "MAR\n%d", len(p))
	for _, row := range p {
		_, _ = out.Write(appendInt(append(out.AvailableBuffer(), ' '), len(row)))
		for _, x := range row {
			_, _ = out.Write(strconv.AppendFloat(append(out.AvailableBuffer(), ' '), x, 'g', -1, 64))
		}
	}
	_ = out.WriteByte('\n')
	return out.Flush()
}

// ReadPR reads a PR answer, and returns the natural log of Z.
func ReadPR(r io.Reader) (logZ float64, err error) {
	s := newScanner(r)
	s.header("PR")
	log10, err := decimal.LogPotential(string(s.expect("log10 Z")))
	if err != nil {
		s.failf("%w", err)
	}
	if err := s.finish("log10 Z"); err != nil {
		return 0, err
	}
	return log10 * math.Ln10, nil
}

// ReadMAR reads a MAR answer: a row of probabilities for each variable.
func ReadMAR(r io.Reader) ([][]float64, error) {
	s := newScanner(r)
	s.header("MAR")
	var p [][]float64
	for n := s.count("the number of variables", 0, MaxItems); n > 0 && s.err == nil; n-- {
		var row []float64
		for size := s.count("a variable's size", 1, factor.MaxValues); size > 0 && s.err == nil; size-- {
			word := s.expect("a probability")
			x, err := strconv.ParseFloat(string(word), 64)
			if err != nil || !(x >= 0 && x <= 1.001) {
				s.failf("%.40q is not a probability", word)
			}
			row = append(row, x)
		}
		p = append(p, row)
	}
	if err := s.finish("the last variable"); err != nil {
		return nil, err
	}
	return p, nil
}
