// Package styled puts text that others wrote on a terminal. A [Line] is Behest's own lead followed by such text, which
// is escaped so that it cannot move the cursor, hide itself or start a line. Start at [Print] and [Diff].
package styled

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is how a line looks, as the parameters of an SGR sequence.
type Style string

// The styles.
const (
	Plain   Style = ""
	Strong  Style = "1"
	Faint   Style = "2"
	Bar     Style = "1;7"
	Removed Style = "31"
	Added   Style = "32"
	Place   Style = "36"
)

// Paint gives text, which must be safe already, in the style.
func (s Style) Paint(text string) string {
	if s == Plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// Line is one line of output.
type Line struct {
	// Lead is Behest's own, such as a label or a margin.
	Lead string
	// Hang is the lead of the further rows of a line that is wrapped. Without one, they are indented, and break between words.
	Hang string
	// Text may hold anything.
	Text  string
	Style Style
}

// Visible reports whether a character shows as itself, and changes nothing around it.
func Visible(r rune) bool {
	return unicode.IsGraphic(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Escape writes as an escape each character that is not [Visible], but for tabs.
func Escape(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case r == '\t' || Visible(r):
			safe.WriteRune(r)
		case r == '\n':
			safe.WriteString(`\n`)
		case r == '\r':
			safe.WriteString(`\r`)
		default:
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&safe, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return safe.String()
}

// Diff gives the lines of one or more unified diffs.
func Diff(unified string) []Line {
	var lines []Line
	// left counts what remains of a hunk, in which a line that begins with "---" is content.
	left := 0
	for text := range strings.Lines(unified) {
		line := Line{Text: strings.TrimSuffix(text, "\n")}
		switch {
		case left <= 0 && strings.HasPrefix(text, "@@ "):
			line.Style = Place
			left = hunkSize(text)
		case strings.HasPrefix(text, `\`):
		case left <= 0:
			line.Style = Strong
		case strings.HasPrefix(text, "+"):
			line.Style = Added
			left--
		case strings.HasPrefix(text, "-"):
			line.Style = Removed
			left--
		default:
			left -= 2
		}
		lines = append(lines, line)
	}
	return lines
}

// hunkSize gives the lines of both sides that a hunk's header announces.
func hunkSize(header string) int {
	var oldStart, oldLines, newStart, newLines int
	if _, err := fmt.Sscanf(header, "@@ -%d,%d +%d,%d @@", &oldStart, &oldLines, &newStart, &newLines); err != nil {
		return 0
	}
	return oldLines + newLines
}

// Print writes lines, in colour if that is to a terminal and NO_COLOR is not set.
func Print(to io.Writer, lines []Line) error {
	file, isFile := to.(*os.File)
	colour := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
	var all strings.Builder
	for _, line := range lines {
		text := Escape(line.Text)
		if colour {
			text = line.Style.Paint(text)
		}
		all.WriteString(line.Lead + text + "\n")
	}
	_, err := io.WriteString(to, all.String())
	return err
}
