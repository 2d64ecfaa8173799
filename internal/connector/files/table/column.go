package table

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"behest/internal/kernel/value"
)

// Type is what a declared column holds.
type Type string

// The types.
const (
	Text    Type = "text"
	Number  Type = "number"
	Boolean Type = "boolean"
	Date    Type = "date"
)

// notation is one way to write a type's values. It reads a cell that is not empty.
type notation func(cell string) (v any, ok bool)

var notations = map[Type]struct {
	all []notation
	fix string
}{
	Text: {
		all: []notation{func(cell string) (any, bool) { return cell, true }},
	},
	Boolean: {
		all: []notation{boolean},
		fix: "write true or false, yes or no, or 1 or 0",
	},
	Number: {
		all: []notation{number(".", ","), number(",", ".")},
		fix: "write the column one way, with two decimals as in 1234.50 or 1.234,50, and with no unit but one currency sign throughout",
	},
	Date: {
		all: []notation{date("2 1 2006"), date("1 2 2006")},
		fix: "write it as YYYY-MM-DD",
	},
}

// convert reads one column. All its cells must be in one notation, so that a
// plain cell such as 12,50 settles a doubtful one such as 1.234.
func convert(body []record, column int, t Type) ([]any, error) {
	values := make([]any, len(body))
	if t == "" {
		for i, r := range body {
			values[i] = r.cells[column]
		}
		return values, nil
	}
	fail := func(r record, problem string) error {
		return fmt.Errorf("line %d: %s %s; %s", r.line, value.Brief(r.cells[column]), problem, notations[t].fix)
	}
	cells := make([]string, len(body))
	for i, r := range body {
		cells[i] = r.cells[column]
	}
	if t == Number {
		cells = withoutCurrency(cells)
	}
	possible := notations[t].all
	settledOn := 0 // The line that last ruled out a notation.
	for i, r := range body {
		fits := fitting(possible, cells[i])
		switch {
		case len(fits) == len(possible):
		case len(fits) > 0:
			possible = fits
			settledOn = r.line
		case len(fitting(notations[t].all, cells[i])) > 0:
			return nil, fail(r, fmt.Sprintf("is not written like the %s on line %d", t, settledOn))
		default:
			return nil, fail(r, "is not a "+string(t))
		}
	}
	for i, r := range body {
		cell := cells[i]
		if cell == "" {
			continue
		}
		values[i], _ = possible[0](cell)
		for _, read := range possible[1:] {
			if other, _ := read(cell); other != values[i] {
				return nil, fail(r, fmt.Sprintf("could be %v or %v", values[i], other))
			}
		}
	}
	return values, nil
}

var signedAmount = regexp.MustCompile(`^([-−+]?)(?:(\p{Sc})\p{Zs}?(.*\d)|(.*\d)\p{Zs}?(\p{Sc}))$`)

// withoutCurrency takes the sign off a column that a spreadsheet has formatted as money.
// It leaves one alone unless every amount has the same sign.
func withoutCurrency(cells []string) []string {
	amounts := make([]string, len(cells))
	var currency string
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		match := signedAmount.FindStringSubmatch(cell)
		if match == nil {
			return cells
		}
		sign := match[2] + match[5]
		if currency != "" && sign != currency {
			return cells
		}
		currency = sign
		amounts[i] = match[1] + match[3] + match[4]
	}
	return amounts
}

func fitting(all []notation, cell string) []notation {
	if cell == "" {
		return all
	}
	var fits []notation
	for _, read := range all {
		if _, ok := read(cell); ok {
			fits = append(fits, read)
		}
	}
	return fits
}

func boolean(cell string) (any, bool) {
	v, ok := booleans[strings.ToLower(cell)]
	return v, ok
}

var booleans = map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}

// number reads decimals with this point. Thousands may be set off by the
// given mark, a space or an apostrophe, in threes or in India's twos. An
// exponent is refused, since a spreadsheet that writes one has dropped digits.
func number(point, thousands string) notation {
	mark := `[` + thousands + `'’\p{Zs}]`
	grouped := `[1-9]\d{0,2}(?:` + mark + `\d{3})+|[1-9]\d?(?:` + mark + `\d\d)+` + mark + `\d{3}`
	syntax := regexp.MustCompile(`^(?:\+|([-−]))?(\d*|` + grouped + `)(?:[` + point + `](\d+))?$`)
	marks := regexp.MustCompile(mark)
	return func(cell string) (any, bool) {
		match := syntax.FindStringSubmatch(cell)
		if match == nil || match[2]+match[3] == "" {
			return nil, false
		}
		text := cmp.Or(strings.TrimLeft(marks.ReplaceAllString(match[2], ""), "0"), "0")
		if match[1] != "" {
			text = "-" + text
		}
		if match[3] != "" {
			text += "." + match[3]
		}
		_, err := value.ParseDecimal(text)
		return value.Number(text), err == nil
	}
}

var (
	midnight  = regexp.MustCompile(`[ T]0?0:00(:00(\.0+)?)?$`)
	dateMarks = regexp.MustCompile(`[-/., ]+`)
)

// date reads dates in the given order, and in the orders that cannot be
// mistaken. A year needs four digits, and a time other than midnight is refused.
func date(order string) notation {
	return func(cell string) (any, bool) {
		words := dateMarks.ReplaceAllString(midnight.ReplaceAllString(cell, ""), " ")
		for _, layout := range []string{"2006 1 2", order, "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"} {
			if day, err := time.Parse(layout, words); err == nil {
				return day.Format(time.DateOnly), true
			}
		}
		return nil, false
	}
}
