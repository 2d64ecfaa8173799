package constraint

import (
	"fmt"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// Bound is one end of a range: a decimal, a date or a time.
type Bound struct {
	source any
	number value.Decimal
	span   span
}

// span is the period that a text names. A date lasts its whole day in UTC.
type span struct {
	scale       scale
	first, last time.Time
}

type scale uint8

const (
	notTime scale = iota
	date
	zoned
	local
	timeOfDay
)

var layouts = []struct {
	layout string
	scale  scale
}{
	{time.DateOnly, date},
	{time.RFC3339, zoned},
	{"2006-01-02T15:04Z07:00", zoned},
	{"2006-01-02T15:04:05", local},
	{"2006-01-02T15:04", local},
	{time.DateTime, local},
	{"2006-01-02 15:04", local},
	{time.TimeOnly, timeOfDay},
	{"15:04", timeOfDay},
}

func spanOf(v any) span {
	text, _ := v.(string)
	for _, l := range layouts {
		t, err := time.Parse(l.layout, text)
		if err != nil {
			continue
		}
		if l.scale == date {
			return span{scale: date, first: t, last: t.Add(24*time.Hour - 1)}
		}
		return span{scale: l.scale, first: t, last: t}
	}
	return span{}
}

// comparable is false for a time with a zone beside one without, since their order is a guess.
func (s span) comparable(other span) bool {
	if s.scale == notTime || other.scale == notTime {
		return false
	}
	if s.scale == other.scale {
		return true
	}
	return (s.scale == date || other.scale == date) && s.scale != timeOfDay && other.scale != timeOfDay
}

// NewBound reads a bound.
func NewBound(v any) (*Bound, error) {
	if number, ok := value.AsDecimal(v); ok {
		return &Bound{source: v, number: number}, nil
	}
	if s := spanOf(v); s.scale != notTime {
		return &Bound{source: v, span: s}, nil
	}
	return nil, fmt.Errorf("%s is not a number, a date or a time", value.Brief(v))
}

// Admits reports whether anything can lie between b and upper.
func (b *Bound) Admits(upper *Bound) bool {
	if b.span.scale == notTime && upper.span.scale == notTime {
		return b.number.Cmp(upper.number) <= 0
	}
	return b.span.comparable(upper.span) && !b.span.first.After(upper.span.last)
}

// costOfRange is the steps that [within] takes.
func costOfRange(lower, upper *Bound, v any) int {
	digits := 0
	for _, b := range []*Bound{lower, upper} {
		if b != nil {
			digits += b.number.Digits()
		}
	}
	if n, isNumber := v.(value.Number); isNumber {
		return 3 * work.OfDigits(digits+value.Digits(n))
	}
	// Each layout of a time that does not fit copies the text into its error.
	text, _ := v.(string)
	return 300 + 4*len(text) + 3*work.OfDigits(digits+min(len(text), 3*value.MaxDigits))
}

// within tests a value against two bounds, either of which may be nil.
func within(lower, upper *Bound, v any) Result {
	number, isNumber := value.AsDecimal(v)
	var when span
	if !isNumber {
		when = spanOf(v)
	}
	result := Fits
	switch {
	case lower == nil:
	case isNumber && lower.span.scale == notTime:
		result = fitsIf(number.Cmp(lower.number) >= 0)
	case when.comparable(lower.span):
		result = fitsIf(!when.first.Before(lower.span.first))
	default:
		result = Unclear
	}
	switch {
	case upper == nil:
		return result
	case isNumber && upper.span.scale == notTime:
		return min(result, fitsIf(number.Cmp(upper.number) <= 0))
	case when.comparable(upper.span):
		return min(result, fitsIf(!when.last.After(upper.span.last)))
	}
	return min(result, Unclear)
}

func (b *Bound) String() string { return expr.AsText(b.source) }

// MarshalJSON writes the bound as it was written.
func (b *Bound) MarshalJSON() ([]byte, error) { return value.Encode(b.source) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (b *Bound) UnmarshalJSON(data []byte) error {
	v, err := value.Parse(data)
	if err != nil {
		return err
	}
	out, err := NewBound(v)
	if err != nil {
		return err
	}
	*b = *out
	return nil
}
