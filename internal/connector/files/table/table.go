// Package table reads CSV as people and spreadsheets save it. Where a file
// could mean two things, it names the line and the fix instead of guessing.
// Start at [Parse].
package table

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Parse gives one object a row, keyed by the header's names in normal form:
// lower case, with _ for each run of spaces and hyphens. The declared columns
// must be there, and are converted; an empty cell in one is nil. Every other
// cell is a trimmed string. The text must be UTF-8 without a byte-order mark.
func Parse(text string, columns map[string]Type, totals Totals) ([]any, error) {
	types := map[string]Type{}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		if _, known := notations[columns[name]]; !known {
			return nil, fmt.Errorf("%q is not a type; use text, number, boolean or date", columns[name])
		}
		if normal(name) == "" || types[normal(name)] != "" {
			return nil, fmt.Errorf("the name %s in columns is empty or repeats another; name each column once", value.Brief(name))
		}
		types[normal(name)] = columns[name]
	}
	required := slices.Sorted(maps.Keys(types))
	records, err := split(text, required)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, errors.New("the file is empty; give it a header row that names the columns")
	}
	at, err := findHeader(records, required)
	if err != nil {
		return nil, err
	}
	return build(records[at], records[at+1:], types, totals)
}

func build(header record, body []record, types map[string]Type, totals Totals) ([]any, error) {
	names, err := header.names()
	if err != nil {
		return nil, err
	}
	body, err = totals.apply(names, body)
	if err != nil {
		return nil, err
	}
	if err := checkShape(header.line, names, body); err != nil {
		return nil, err
	}
	if err := checkUnits(body); err != nil {
		return nil, err
	}
	// Every row repeats the names, so a small file can make a vast result.
	if len(strings.Join(names, "")) > operation.MaxResult/max(len(body), 1) {
		return nil, errors.New("the rows are too many for names this long; shorten the header's names, or split the file")
	}
	rows := make([]any, len(body))
	for i := range rows {
		rows[i] = map[string]any{}
	}
	for column, name := range names {
		if name == "" {
			continue
		}
		values, err := convert(body, column, types[name])
		if err != nil {
			return nil, fmt.Errorf("column %s, %w", name, err)
		}
		for i, v := range values {
			rows[i].(map[string]any)[name] = v
		}
	}
	return rows, nil
}

// checkShape makes sure that each row has a cell for every name, and a name for every value.
func checkShape(headerLine int, names []string, body []record) error {
	// A trailing separator is harmless, unless it may be an empty last cell
	// that an unquoted separator pushed along.
	mayShift := slices.ContainsFunc(body, func(r record) bool {
		return len(r.cells) == len(names) && r.cells[len(names)-1] == ""
	})
	for _, r := range body {
		if len(r.cells) < len(names) || mayShift && len(r.cells) > len(names) {
			return ragged(r, headerLine, len(names))
		}
		for i, cell := range r.cells {
			switch {
			case cell == "":
			case i >= len(names):
				return ragged(r, headerLine, len(names))
			case names[i] == "":
				return fmt.Errorf("line %d: %s is in column %d, which has no name on line %d; name the column",
					r.line, value.Brief(cell), i+1, headerLine)
			}
		}
	}
	return nil
}

func ragged(r record, headerLine, width int) error {
	return fmt.Errorf("line %d: %s has %d cells, but the header on line %d has %d; "+
		"give each row one cell a column, and quote any cell that holds the separator",
		r.line, value.Brief(r.cells), len(r.cells), headerLine, width)
}

// Footprint estimates the bytes of memory that the rows of a text take, without parsing it.
func Footprint(text string) int {
	// cellBytes is a field with its name and a short value.
	const cellBytes = 100
	rows := strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
	cells := 0
	for _, separator := range separators {
		cells = max(cells, strings.Count(text, string(separator)))
	}
	return len(text) + min(rows, maxCells)*value.FootprintOfObject(1) + min(cells, maxCells)*cellBytes
}
