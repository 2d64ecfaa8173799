package why

import (
	"strconv"
	"strings"
	"unicode"
)

// The size of a label, in characters a line and lines. Graphviz refuses a string of over 16 KiB.
const (
	labelWidth  = 60
	labelHeight = 25
)

// Graphviz reads backslash escapes and HTML entities even in a plain label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// label quotes lines so that they show as the text they are.
// An indent marks a line that was wrapped, so no text passes for a line of its own.
func label(lines []string) string {
	var wrapped []string
	for _, line := range lines {
		for rest := []rune(visible(line)); len(rest) > 0; {
			end := min(len(rest), labelWidth)
			if space := strings.LastIndex(string(rest[:end]), " "); end < len(rest) && space > labelWidth/2 {
				end = len([]rune(string(rest[:end])[:space]))
			}
			wrapped = append(wrapped, string(rest[:end]))
			rest = rest[end:]
			if len(rest) > 0 {
				rest = append([]rune("   "), rest...)
			}
		}
	}
	if len(wrapped) > labelHeight {
		wrapped = append(wrapped[:labelHeight], "…")
	}
	text := `"`
	for _, line := range wrapped {
		text += dotEscapes.Replace(line) + `\l`
	}
	return text + `"`
}

// visible writes as an escape each character that would break a line, reorder it or hide in it.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
