package decimal

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ebfg/ebfg/factor"
)

const smallestNormal = 0x1p-1022

// Potential parses a table entry, which is finite and not negative. Where a
// float64 cannot hold it, as with 1e-400, it is x·exp(−extra).
func Potential(word string) (x, extra float64, err error) {
	x, err = parse(word)
	if x < smallestNormal || x > math.MaxFloat64 {
		x, extra, err = split(word)
	}
	switch {
	case err != nil:
		return 0, 0, err
	case x < 0:
		return 0, 0, fmt.Errorf("%.40q is negative, and a potential cannot be", word)
	case !(x <= math.MaxFloat64 && math.Abs(extra) <= factor.MaxEnergy) || x != 0 && x < smallestNormal:
		return 0, 0, fmt.Errorf("%.40q is not a finite potential within range", word)
	}
	return x, extra, nil
}

// split parses a number's digits apart from its magnitude.
func split(word string) (x, extra float64, err error) {
	if _, err := parse(word); err != nil {
		return 0, 0, err
	}
	digits, suffix, _ := strings.Cut(strings.ToLower(word), "e")
	exponent, _ := strconv.ParseFloat(suffix, 64) // 0 where there is none
	unsigned := strings.TrimLeft(digits, "+-")
	sign := digits[:len(digits)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	leading := strings.TrimLeft(whole+fraction, "0")
	if leading == "" {
		return 0, 0, nil
	}
	if x, err = strconv.ParseFloat(sign+"0."+leading, 64); err != nil {
		return math.Inf(1), 0, nil // it is spelled out, as "inf"
	}
	return x, -(exponent + float64(len(leading)-len(fraction))) * math.Ln10, nil
}

// LogPotential parses the natural log of a table entry. −Inf forbids.
func LogPotential(word string) (float64, error) {
	x, err := parse(word)
	spelledOut := strings.ContainsAny(word, "iI")
	if err == nil && !(math.Abs(x) <= factor.MaxEnergy || x < 0 && spelledOut) {
		err = fmt.Errorf("%.40q is neither -inf nor a log-potential within ±%g", word, factor.MaxEnergy)
	}
	return x, err
}

// parse is strconv.ParseFloat without Go's own spellings, and with ±Inf for an
// overflow.
func parse(word string) (float64, error) {
	x, err := strconv.ParseFloat(word, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || math.IsNaN(x) || strings.ContainsAny(word, "xX_") {
		return 0, fmt.Errorf("%.40q is not a number", word)
	}
	return x, nil
}

// AppendPotential appends exp(−energy), even where no float64 can hold it.
func AppendPotential(text []byte, energy float64) []byte {
	if math.Abs(energy) < 700 || math.IsInf(energy, 1) {
		return strconv.AppendFloat(text, math.Exp(-energy), 'g', -1, 64)
	}
	exponent := math.Floor(-energy / math.Ln10)
	mantissa := math.Exp(min(max(math.FMA(-exponent, math.Ln10, -energy), -3), 3))
	text = append(strconv.AppendFloat(text, mantissa, 'f', -1, 64), 'e')
	return strconv.AppendFloat(text, exponent, 'f', 0, 64)
}

// Number is a float64 that JSON shows as null where it is infinite or NaN.
type Number float64

// MarshalJSON implements [encoding/json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	switch x := float64(n); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return []byte("null"), nil
	case x == 0:
		return []byte("0"), nil // never −0
	case math.Abs(x) >= 1e-6 && math.Abs(x) < 1e21:
		return strconv.AppendFloat(nil, x, 'f', -1, 64), nil
	default:
		return strconv.AppendFloat(nil, x, 'e', -1, 64), nil
	}
}
