package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// figure is an amount as it reads with a decimal point and with a decimal comma. It only helps to spot
// totals, so it is not exact.
type figure [2]struct{ amount, lastPlace float64 }

var figureSyntax = regexp.MustCompile(`^[-−+(]?(?:\p{Sc}|[A-Z]{3} )? ?[-−]?([\d.,'’\p{Zs}]*\d)\p{Zs}?(?:\p{Sc}|%|\pL{1,3}\.?)?[-)]?$`)

func readFigure(cell string) (f figure, ok bool) {
	if len(cell) > 40 || !strings.ContainsAny(cell, "0123456789") {
		return f, false
	}
	match := figureSyntax.FindStringSubmatch(cell)
	if match == nil {
		return f, false
	}
	sign := 1.0
	if strings.ContainsAny(cell, "-−(") {
		sign = -1
	}
	for i, point := range []string{".", ","} {
		whole, fraction, _ := strings.Cut(match[1], point)
		fraction = digitsOf(fraction)
		amount, _ := strconv.ParseFloat("0"+digitsOf(whole)+"."+fraction, 64)
		f[i].amount = sign * amount
		if fraction != "" {
			f[i].lastPlace = math.Pow10(-len(fraction))
		}
	}
	return f, true
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// sum adds up figures in both of their readings.
type sum struct {
	amounts [2]float64
	count   int
}

func (s *sum) add(f figure) {
	s.count++
	for i := range f {
		s.amounts[i] += f[i].amount
	}
}

// terms gives the number of figures in the sum if f is their total, and otherwise 0.
// A spreadsheet adds amounts before it rounds them, so cents may be a little off.
func (s sum) terms(f figure) int {
	for i, reading := range f {
		slack := 1e-6
		if reading.lastPlace <= 0.01 {
			slack += reading.lastPlace * math.Floor(math.Sqrt(float64(s.count-1)))
		}
		if reading.amount != 0 && math.Abs(reading.amount-s.amounts[i]) <= slack {
			return s.count
		}
	}
	return 0
}
