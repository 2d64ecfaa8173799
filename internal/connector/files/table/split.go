package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

const (
	maxCells   = 500_000
	separators = ",;\t|"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// sepLine is how a file tells Excel its separator.
	sepLine = regexp.MustCompile(`^(?i)"?sep=([,;\t|])"?[,;\t| ]*(?m:$)`)
)

// record is a row in which something is written. Its cells are trimmed.
type record struct {
	line  int
	cells []string
	// afterGap means that an empty row comes just before it.
	afterGap bool
	// spaced means that a space follows one of its separators, as one does a comma in a sentence.
	spaced bool
}

// split cuts text into records with the separator that fits it best.
func split(text string, required []string) ([]record, error) {
	text = lineEnds.Replace(text)
	if before, _, found := strings.Cut(text, "\x00"); found {
		return nil, fmt.Errorf("line %d holds a NUL, which text does not; save the file as CSV in UTF-8", 1+strings.Count(before, "\n"))
	}
	candidates := separators
	if match := sepLine.FindStringSubmatch(text); match != nil {
		candidates = match[1]
		text = text[len(match[0]):]
	}
	text = unpad(text)
	var best, rival *attempt
	for i, separator := range candidates {
		count := strings.Count(text, string(separator))
		if count+strings.Count(text, "\n") > maxCells {
			return nil, fmt.Errorf("the file has more than %d cells; split it into smaller files", maxCells)
		}
		if i > 0 && count == 0 {
			continue
		}
		a := &attempt{separator: separator}
		a.records, a.err = cut(text, separator)
		a.rate(required)
		if best == nil || slices.Compare(a.fit[:], best.fit[:]) > 0 {
			best = a
			rival = nil
		} else if a.fit == best.fit && a.fit[width] > 1 && a.err == nil {
			rival = a
		}
	}
	if rival != nil && best.err == nil {
		first := best.records[0]
		return nil, fmt.Errorf("line %d: %s may be separated by %q or by %q; add a first line such as sep=%[4]c, or declare columns",
			first.line, value.Brief(strings.Join(first.cells, string(best.separator))), best.separator, rival.separator)
	}
	return best.records, best.err
}

// attempt is the text as one separator cuts it, up to any error.
type attempt struct {
	separator rune
	records   []record
	err       error
	fit       [3]int
}

// The measures of fit, weightiest first.
const (
	hasRequired = iota // 1 if a row has all the required names
	agreeing           // else, the most rows that have one width above 1
	width              // the width of that row, or of those
)

func (a *attempt) rate(required []string) {
	at, missing := closest(a.records, required)
	if len(required) > 0 && len(missing) == 0 {
		a.fit = [3]int{hasRequired: 1, width: len(a.records[at].filled())}
		return
	}
	rows := map[int]int{}
	for _, r := range a.records {
		n := len(r.cells)
		rows[n]++
		fit := [3]int{agreeing: rows[n], width: n}
		if n > 1 && slices.Compare(fit[:], a.fit[:]) > 0 {
			a.fit = fit
		}
	}
}

// unpad drops the spaces around quoted cells, which encoding/csv refuses. Its
// LazyQuotes would accept them, but also lets one stray quote swallow whole rows.
func unpad(text string) string {
	parts := strings.Split(text, `"`)
	for i := 0; i < len(parts); i += 2 {
		// Two quoted pieces must not close up into an escaped quote.
		outside := strings.Trim(parts[i], " ")
		if outside != "" || i == 0 || i == len(parts)-1 {
			parts[i] = outside
		}
	}
	return strings.Join(parts, `"`)
}

// cut gives the records of text. With an error, it gives those that came before.
func cut(text string, separator rune) ([]record, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	var records []record
	end := 0 // The line on which the last record ends.
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			err = fmt.Errorf(`line %d: %s has a stray or unclosed quote; put the whole cell in quotes, and write a quote inside it as ""`,
				bad.StartLine, value.Brief(strings.Split(text, "\n")[bad.StartLine-1]))
		}
		if err != nil {
			return records, err
		}
		line, _ := reader.FieldPos(0)
		r := record{line: line, cells: cells, afterGap: line > end+1}
		last := line
		for i, cell := range cells {
			last += strings.Count(cell, "\n")
			r.spaced = r.spaced || i > 0 && strings.HasPrefix(cell, " ")
			cells[i] = strings.TrimSpace(cell)
		}
		if len(r.filled()) > 0 {
			records = append(records, r)
			end = last
		}
	}
}

// filled gives the cells that are not empty.
func (r record) filled() []string {
	return slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return cell == "" })
}
