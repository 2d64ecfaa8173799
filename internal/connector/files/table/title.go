package table

import (
	"fmt"
	"regexp"
	"slices"

	"behest/internal/kernel/value"
)

// maxTitleRows is how far below its first choice a likelier header is looked for.
const maxTitleRows = 10

// checkTitle refuses a header that may be a title as wide as the table. Shape cannot tell
// the two apart, so it looks for a row below that reads more like a header than like data.
func checkTitle(records []record) error {
	for at := 1; at < min(len(records)-1, maxTitleRows+1); at++ {
		if !records[at].readsAsNames(len(records[0].filled())) {
			continue
		}
		if headsFigures(records, at) || at == 1 && isSetApart(records) {
			return fmt.Errorf("line %d: %s may be a title above the header %s on line %d; "+
				"declare columns, naming one of the true header's, or remove the title",
				records[0].line, value.Brief(records[0].filled()), value.Brief(records[at].filled()), records[at].line)
		}
	}
	return nil
}

// placeholder is what people write where they have no figure, or only a rough one.
var placeholder = regexp.MustCompile(`^(?i)(\PL*|#?n[/.]?a\.?|k\. ?a\.|nan|-?inf(inity)?|.*\d[.,]\d\d.*` +
	`|null|none|nil|tb[acd]|unknown|pending|free|#.*[!?])$`)

func (r record) readsAsNames(width int) bool {
	cells := r.filled()
	if _, err := r.names(); err != nil || len(cells) < width {
		return false
	}
	return !slices.ContainsFunc(cells, func(cell string) bool { return isValue(cell) || placeholder.MatchString(cell) })
}

// isValue reports whether a cell is a number, a date, a yes or a no, or a code that is mostly digits.
func isValue(cell string) bool {
	_, isBoolean := boolean(cell)
	return isBoolean || isData(cell)
}

// headsFigures reports whether a column's values begin just below a row, and are no fewer than the rows that would be titles.
func headsFigures(records []record, at int) bool {
	var between []record
	if !records[at].afterGap {
		between = slices.DeleteFunc(slices.Clone(records[1:at]), record.isNote)
	}
	for column, name := range records[at].cells {
		beginsEarlier := slices.ContainsFunc(between, func(r record) bool { return column < len(r.cells) && isValue(r.cells[column]) })
		if name != "" && !beginsEarlier && countValues(records[at+1:], column) >= at {
			return true
		}
	}
	return false
}

// countValues counts those in a column, or gives 0 if it holds words too.
func countValues(rows []record, column int) int {
	count := 0
	for _, r := range rows {
		switch {
		case column >= len(r.cells):
			return count
		case isValue(r.cells[column]):
			count++
		case !placeholder.MatchString(r.cells[column]):
			return 0
		}
	}
	return count
}

var unit = regexp.MustCompile(`^(\p{Sc}|%|°[CF]|[(\[][^\d\s]{1,8}[)\]]|(in )?[A-Z]{3}|k?g|[kcm]?m|k?Wh?|h|pcs)$`)

// checkUnits refuses a first row that only gives the units of columns of figures.
func checkUnits(body []record) error {
	if len(body) < 2 {
		return nil
	}
	for column, cell := range body[0].cells {
		if cell != "" && (!unit.MatchString(cell) || countValues(body[1:], column) == 0) {
			return nil
		}
	}
	return fmt.Errorf("line %d: %s looks like a row of units; remove it, or move each unit into its column's name",
		body[0].line, value.Brief(body[0].cells))
}

var yearInWords = regexp.MustCompile(`\pL.* (19|20)\d\d$|\d[-./]\d\d?[-./]\d\d`)

// isSetApart reports whether the first row differs from a table of words in the way that a title does:
// it alone has an empty row below it or a space after its separator, or it names a date.
func isSetApart(records []record) bool {
	title := records[0]
	rest := records[1:]
	switch {
	case rest[0].afterGap && !slices.ContainsFunc(rest[1:], func(r record) bool { return r.afterGap }):
		return true
	case title.spaced && !slices.ContainsFunc(rest, func(r record) bool { return r.spaced }):
		return true
	}
	return slices.ContainsFunc(title.cells, yearInWords.MatchString)
}
