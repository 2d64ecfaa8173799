package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"behest/internal/kernel/value"
)

// normal is a column's name as rows are keyed by it.
func normal(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || unicode.IsSpace(r) })
	return strings.Join(words, "_")
}

// names reads r as a header. A column with no name gives "", except at the end.
func (r record) names() ([]string, error) {
	var names []string
	seen := map[string]bool{}
	named := 0 // How many columns there are up to the last that has a name.
	for i, cell := range r.cells {
		name := normal(cell)
		if seen[name] {
			return nil, fmt.Errorf("line %d: the header has %s twice; give each column its own name", r.line, value.Brief(name))
		}
		names = append(names, name)
		if name != "" {
			seen[name] = true
			named = i + 1
		}
	}
	if named == 0 {
		return nil, fmt.Errorf("line %d: %s names no column; put a header row first", r.line, value.Brief(r.cells))
	}
	return names[:named], nil
}

func findHeader(records []record, required []string) (int, error) {
	if len(required) == 0 {
		at, err := skipNotes(records)
		if err != nil {
			return 0, err
		}
		return at, checkTitle(records[at:])
	}
	at, missing := closest(records, required)
	if len(missing) > 0 {
		return 0, fmt.Errorf("line %d: the header %s lacks %s; rename the file's columns, or correct columns",
			records[at].line, value.Brief(records[at].filled()), value.Brief(missing))
	}
	return at, nil
}

// closest finds the first record with the most of the required names, which are sorted.
func closest(records []record, required []string) (at int, missing []string) {
	var most map[string]bool
	for i := 0; i < len(records) && len(most) < len(required); i++ {
		found := map[string]bool{}
		for _, cell := range records[i].cells {
			if j, ok := slices.BinarySearch(required, normal(cell)); ok {
				found[required[j]] = true
			}
		}
		if len(found) > len(most) {
			at = i
			most = found
		}
	}
	return at, slices.DeleteFunc(slices.Clone(required), func(name string) bool { return most[name] })
}

// skipNotes finds a header by its shape: the first row that is as full as any.
// A row with a cell too many has that shape too, so rows above it are passed
// over only if it reads as names, and they as notes or as a block set apart.
func skipNotes(records []record) (int, error) {
	most := 0
	for _, r := range records {
		most = max(most, len(r.filled()))
	}
	at := slices.IndexFunc(records, func(r record) bool { return len(r.filled()) == most && !r.isNote() })
	if at <= 0 {
		return 0, nil
	}
	full := records[at]
	first := slices.IndexFunc(records, func(r record) bool { return !r.isNote() })
	if (first == at || full.afterGap) && at+1 < len(records) && !slices.ContainsFunc(full.filled(), isData) {
		return at, nil
	}
	if first == at {
		first = 0
	}
	return 0, fmt.Errorf("line %d: %s does not fit under %s on line %d; "+
		"if that is the header, name every column and quote any cell that holds the separator; if not, remove it or declare columns",
		full.line, value.Brief(full.cells), value.Brief(records[first].cells), records[first].line)
}

// isNote reports whether r reads as a title, or as a label with its value.
func (r record) isNote() bool {
	cells := r.filled()
	if len(cells) != 2 {
		return len(cells) == 1
	}
	_, dayFirst := date("2 1 2006")(cells[1])
	_, monthFirst := date("1 2 2006")(cells[1])
	return dayFirst || monthFirst || strings.HasSuffix(cells[0], ":") && !strings.HasSuffix(cells[1], ":")
}

// isData reports whether cell has more digits than letters, as a name rarely does.
func isData(cell string) bool {
	balance := 0
	for _, r := range cell {
		if unicode.IsDigit(r) {
			balance++
		} else if unicode.IsLetter(r) {
			balance--
		}
	}
	return balance > 0
}
