package styled

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// tabWidth is the columns between two tab stops.
const tabWidth = 4

// Wrap gives lines that fit a terminal's width, with their text escaped. Left to the terminal, a long text would go on
// in the first column, where it could pass for a line of Behest's own.
func Wrap(lines []Line, cols int) []Line {
	var rows []Line
	for _, line := range lines {
		hang := line.Hang
		if hang == "" {
			hang = strings.Repeat(" ", utf8.RuneCountInString(line.Lead))
		}
		room := max(cols-utf8.RuneCountInString(line.Lead), tabWidth)
		lead := line.Lead
		text := Escape(line.Text)
		for first := true; first || text != ""; first = false {
			var row string
			row, text = cutRow(text, room, line.Hang == "")
			rows = append(rows, Line{Lead: lead, Text: row, Style: line.Style})
			lead = hang
		}
	}
	return rows
}

// cutRow gives as much of a text as fits, with its tabs as spaces. With atSpace it ends after a word, if that wastes little.
func cutRow(text string, room int, atSpace bool) (row, rest string) {
	var fitted strings.Builder
	used := 0
	wordEnd, fittedAtWordEnd := 0, 0
	for i, r := range text {
		cells := mostCells(r)
		if r == '\t' {
			cells = tabWidth - used%tabWidth
		}
		if used+cells > room {
			if wordEnd > 0 {
				return fitted.String()[:fittedAtWordEnd], text[wordEnd:]
			}
			return fitted.String(), text[i:]
		}
		used += cells
		if r == '\t' {
			fitted.WriteString(strings.Repeat(" ", cells))
		} else {
			fitted.WriteRune(r)
		}
		if atSpace && r == ' ' && used > room/2 {
			wordEnd = i + 1
			fittedAtWordEnd = fitted.Len()
		}
	}
	return fitted.String(), ""
}

// mostCells is the most columns that a terminal gives a character. Terminals disagree on many.
func mostCells(r rune) int {
	kind := width.LookupRune(r).Kind()
	narrow := kind == width.Neutral || kind == width.EastAsianNarrow || kind == width.EastAsianHalfwidth
	if r < utf8.RuneSelf || narrow && !unicode.Is(unicode.So, r) {
		return 1
	}
	return 2
}
