package value

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// MaxDigits bounds both the digits and the exponent of a number, so that exact
// arithmetic stays cheap.
const MaxDigits = 1000

var (
	errRange = fmt.Errorf("a number may have at most %d digits, and an exponent within ±%d", MaxDigits, MaxDigits)
	exact    = apd.BaseContext
	division = apd.BaseContext.WithPrecision(34)
	wide     = apd.BaseContext.WithPrecision(4 * MaxDigits)
)

// Decimal is an exact, finite number. The zero Decimal is 0.
type Decimal struct{ d apd.Decimal }

// Int is n as a Decimal.
func Int(n int64) (out Decimal) {
	out.d.SetInt64(n)
	return out
}

// FromParts is a coefficient times a power of ten.
func FromParts(coefficient int64, exponent int32) (out Decimal) {
	out.d.SetFinite(coefficient, exponent)
	return out
}

// Parts gives what [FromParts] makes the same Decimal from, unless it has too many digits or a minus sign.
func (a Decimal) Parts() (coefficient int64, exponent int32, fits bool) {
	if a.d.Negative || !a.d.Coeff.IsInt64() {
		return 0, 0, false
	}
	return a.d.Coeff.Int64(), a.d.Exponent, true
}

// ParseDecimal reads a number in JSON's notation.
func ParseDecimal(text string) (out Decimal, err error) {
	if len(text) > 3*MaxDigits {
		return out, errRange
	}
	if out, ok := parseShort(text); ok {
		return out, nil
	}
	return parseLong(text)
}

// parseShort reads, without allocating, the plain numbers that nearly all calls carry.
func parseShort(text string) (out Decimal, ok bool) {
	if len(text) > 18 || !isPlain(text) {
		return out, false
	}
	var coefficient int64
	for i := range len(text) {
		switch c := text[i]; c {
		case '-':
			out.d.Negative = true
		case '.':
			out.d.Exponent = int32(i + 1 - len(text))
		default:
			coefficient = coefficient*10 + int64(c-'0')
		}
	}
	out.d.Coeff.SetInt64(coefficient)
	return out, true
}

func parseLong(text string) (out Decimal, err error) {
	_, _, err = out.d.SetString(text)
	if err != nil || out.d.Form != apd.Finite {
		return Decimal{}, fmt.Errorf("%s is not a number in range", Brief(text))
	}
	return out.checked(nil)
}

// isPlain reports whether text is digits with an optional minus and fraction.
// A leading zero is not plain, since some readers take it for octal.
func isPlain(text string) bool {
	digits := func(s string) bool {
		return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
	}
	whole, fraction, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return digits(whole) && (whole[0] != '0' || len(whole) == 1) && (!pointed || digits(fraction))
}

// AsDecimal reads a number, or a plain numeric string such as "12.50".
func AsDecimal(v any) (Decimal, bool) {
	var text string
	switch v := v.(type) {
	case Number:
		text = string(v)
	case string:
		if !isPlain(v) {
			return Decimal{}, false
		}
		text = v
	default:
		return Decimal{}, false
	}
	d, err := ParseDecimal(text)
	return d, err == nil
}

func (a Decimal) checked(err error) (Decimal, error) {
	if err != nil {
		return Decimal{}, err
	}
	if a.d.NumDigits() > MaxDigits || a.d.Exponent > MaxDigits || a.d.Exponent < -MaxDigits {
		return Decimal{}, errRange
	}
	// Zero would otherwise be written as -0.00, or as 000, which is no JSON.
	if a.Sign() == 0 {
		a.d.Negative = false
		a.d.Exponent = min(a.d.Exponent, 0)
	}
	return a, nil
}

// Cmp is -1, 0 or 1 as a is below, equal to or above b.
func (a Decimal) Cmp(b Decimal) int { return a.d.Cmp(&b.d) }

// Digits is at least the count of digits that a has when it is written out.
func (a Decimal) Digits() int { return int(a.d.NumDigits()) + int(max(a.d.Exponent, -a.d.Exponent)) }

// Sign is -1, 0 or 1.
func (a Decimal) Sign() int { return a.d.Sign() }

// Add is a + b. Operands are bounded far inside what apd can hold, so it cannot fail.
func (a Decimal) Add(b Decimal) (sum Decimal) {
	_, _ = exact.Add(&sum.d, &a.d, &b.d)
	return sum
}

// Sub is a - b.
func (a Decimal) Sub(b Decimal) (difference Decimal) {
	_, _ = exact.Sub(&difference.d, &a.d, &b.d)
	return difference
}

// Mul is a × b.
func (a Decimal) Mul(b Decimal) (product Decimal, err error) {
	_, err = exact.Mul(&product.d, &a.d, &b.d)
	return product.checked(err)
}

// Div is a ÷ b to 34 significant digits.
func (a Decimal) Div(b Decimal) (quotient Decimal, err error) {
	_, err = division.Quo(&quotient.d, &a.d, &b.d)
	return quotient.Reduced().checked(err)
}

// Round keeps the given decimal places; a half rounds away from zero.
func (a Decimal) Round(places int64) (rounded Decimal, err error) {
	if places < 0 || places > 34 {
		return rounded, errors.New("round to between 0 and 34 places")
	}
	_, err = wide.Quantize(&rounded.d, &a.d, int32(-places))
	return rounded.checked(err)
}

// Split gives the whole and the fractional part.
func (a Decimal) Split() (whole, fraction Decimal) {
	a.d.Modf(&whole.d, &fraction.d)
	return whole, fraction
}

// Reduced is a without trailing zeros.
func (a Decimal) Reduced() (out Decimal) {
	if a.Sign() != 0 {
		out.d.Reduce(&a.d)
	}
	return out
}

// Int64 reports whether a is a whole number that fits.
func (a Decimal) Int64() (int64, bool) {
	if _, fraction := a.Split(); fraction.Sign() != 0 {
		return 0, false
	}
	n, err := a.d.Int64()
	return n, err == nil
}

func (a Decimal) String() string { return a.d.Text('f') }

// Number is a as a value.
func (a Decimal) Number() Number { return Number(a.String()) }

// MarshalJSON writes a JSON number.
func (a Decimal) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (a *Decimal) UnmarshalJSON(data []byte) error {
	_, _, err := a.d.SetString(string(data))
	return err
}
