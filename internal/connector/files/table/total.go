package table

import (
	"fmt"
	"regexp"
	"slices"

	"behest/internal/kernel/value"
)

// Totals says what becomes of a row that looks like a total of others. Read as data, one would count every amount twice.
type Totals string

// The choices.
const (
	RefuseTotals Totals = ""
	DropTotals   Totals = "drop"
	KeepTotals   Totals = "keep"
)

func (t Totals) apply(names []string, body []record) ([]record, error) {
	if t == KeepTotals {
		return body, nil
	}
	above := newRowsAbove(names)
	var data []record
	for i, r := range body {
		leads := i == 0 && leadsItsTerms(names, body)
		switch {
		case !leads && !above.totalledBy(r, i == len(body)-1):
			above.add(r)
			data = append(data, r)
		case t != DropTotals:
			return nil, fmt.Errorf("line %d: %s looks like a total of other rows; "+
				"read the file with totals: drop to leave such rows out, or totals: keep if it is data",
				r.line, value.Brief(r.cells))
		case !leads && above.termsOf(r) == 0:
			// Total is also the name of a company, and a sum that is off may mean that rows are missing.
			return nil, mayBeData(r, "it does not add up the rows above")
		case !slices.Contains(r.cells, "") && !slices.ContainsFunc(r.cells, mentionsTotal.MatchString):
			return nil, mayBeData(r, "only its amount speaks for a total")
		default:
			above.endGroup()
		}
	}
	return data, nil
}

func mayBeData(r record, why string) error {
	return fmt.Errorf("line %d: %s may be data, since %s; remove or mend it, or read the file with totals: keep",
		r.line, value.Brief(r.cells), why)
}

// leadsItsTerms reports whether the first row is labelled as a total, and adds up all the others.
func leadsItsTerms(names []string, body []record) bool {
	if !slices.ContainsFunc(body[0].cells, totalLabel.MatchString) {
		return false
	}
	others := newRowsAbove(names)
	for _, r := range body[1:] {
		others.add(r)
	}
	return others.termsOf(body[0]) > 1
}

const totalWords = `(grand |sub[- ]?|sous[- ])?(totals?|totale|totaal|totalt|totales)|sum|summa|suma|somma|somme|soma|` +
	`(zwischen|gesamt|end)?summe|gesamt|gesamtbetrag|insgesamt|(gesamt)?ergebnis|` +
	`razem|celkem|összesen|yhteensä|i alt|toplam|итого|всего|合計|合计|总计|小計|합계`

var (
	totalLabel    = regexp.MustCompile(`^(?i)(` + totalWords + `) ?:?$`)
	mentionsTotal = regexp.MustCompile(`(?i)(^|\PL)(` + totalWords + `)($|\PL)`)
)

// rowsAbove is what is known of the data so far.
type rowsAbove struct {
	names   []string
	columns []columnSums
	rows    int
}

func newRowsAbove(names []string) *rowsAbove {
	return &rowsAbove{names: names, columns: make([]columnSums, len(names))}
}

type columnSums struct {
	// all sums every row, and group those since the last total.
	all, group sum
	hasGaps    bool
}

// terms gives the most figures of which f is the total, or 0.
func (c columnSums) terms(f figure) int { return max(c.all.terms(f), c.group.terms(f)) }

// termsOf gives the most rows that the longest figure of r adds up, or 0. A shorter one, such as a row's number or
// a quantity, is too often a sum by chance.
func (a *rowsAbove) termsOf(r record) int {
	var most, longest int
	for i, cell := range r.cells[:min(len(r.cells), len(a.columns))] {
		f, ok := readFigure(cell)
		if !ok {
			continue
		}
		switch digits := len(digitsOf(cell)); {
		case digits > longest:
			longest = digits
			most = a.columns[i].terms(f)
		case digits == longest:
			most = max(most, a.columns[i].terms(f))
		}
	}
	return most
}

func (a *rowsAbove) add(r record) {
	a.rows++
	for i, cell := range r.cells[:min(len(r.cells), len(a.columns))] {
		column := &a.columns[i]
		if cell == "" {
			column.hasGaps = true
			continue
		}
		if f, ok := readFigure(cell); ok {
			column.all.add(f)
			column.group.add(f)
		}
	}
}

func (a *rowsAbove) endGroup() {
	for i := range a.columns {
		a.columns[i].group = sum{}
	}
}

// A row of data is seldom by chance the sum of this many others, in a figure of this many digits.
const (
	tellingTerms  = 3
	tellingDigits = 3
)

// signs are what a row shows of being a total of the rows above.
type signs struct {
	// words are its cells that are neither empty nor figures.
	words []string
	// gap means that it has an empty cell, and newGap one in a column that had none.
	gap, newGap bool
	hasFigure   bool
	// summed is the most rows that one of its figures adds up, and telling means a sum that chance seldom gives.
	summed  int
	telling bool
	// ownFigure is one that is no sum, or that stands before the first word as a row's number does. A date or a code is one too.
	ownFigure bool
}

func (a *rowsAbove) signsOf(r record) signs {
	s := signs{summed: a.termsOf(r)}
	// Looking past a short row's end would make the work grow with the header's width.
	for i, cell := range r.cells[:min(len(r.cells), len(a.columns))] {
		column := a.columns[i]
		f, readsAsFigure := readFigure(cell)
		switch {
		case a.names[i] == "":
		case cell == "":
			s.gap = true
			s.newGap = s.newGap || !column.hasGaps
		case readsAsFigure:
			s.hasFigure = true
			terms := column.terms(f)
			if len(digitsOf(cell)) >= tellingDigits {
				s.summed = max(s.summed, terms)
				s.telling = s.telling || terms >= tellingTerms
			}
			s.ownFigure = s.ownFigure || terms == 0 || len(s.words) == 0
		default:
			s.words = append(s.words, cell)
			s.ownFigure = s.ownFigure || isData(cell)
		}
	}
	return s
}

// totalledBy reports whether r looks like a total. Its adding up is not enough, since a row of data may do so by chance:
// it must also say that it is one, lack something that every row above has, or come last with a sum that chance seldom gives.
func (a *rowsAbove) totalledBy(r record, isLast bool) bool {
	s := a.signsOf(r)
	switch {
	case !s.hasFigure:
		return false
	case len(s.words) == 1 && totalLabel.MatchString(s.words[0]) && (s.gap || isLast && a.rows > 0):
		return true
	case s.summed == 0:
		return false
	case isLast && s.telling && !s.ownFigure:
		return true
	case slices.ContainsFunc(s.words, totalLabel.MatchString):
		return s.summed > 1 || isLast
	case slices.ContainsFunc(s.words, mentionsTotal.MatchString):
		return s.summed > 1 || s.gap
	case len(s.words) == 0 && r.cells[0] == "":
		return (s.newGap || isLast) && s.summed > 1 || s.newGap && isLast
	}
	return s.newGap && isLast && s.summed > 1 && (len(s.words) == 0 || !s.ownFigure)
}
