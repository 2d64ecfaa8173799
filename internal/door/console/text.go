package console

import (
	"bytes"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"behest/internal/kernel/value"
)

// hidden reports whether a character shows nothing, passes for a space, moves a cursor or reorders a line.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const brailleBlank, objectMark = 0x2800, 0xfffc
	if !unicode.IsGraphic(r) || r == brailleBlank || r == objectMark {
		return true
	}
	return unicode.In(r, unicode.Zs, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

var runeNames = map[rune]string{
	0:      "null",
	7:      "bell",
	8:      "backspace",
	'\t':   "tab",
	'\n':   "line feed",
	'\r':   "carriage return",
	0x1b:   "escape",
	0x7f:   "delete",
	0x9b:   "control sequence",
	0xa0:   "no-break space",
	0xad:   "soft hyphen",
	0x61c:  "Arabic letter mark",
	0x200b: "zero-width space",
	0x200c: "zero-width non-joiner",
	0x200d: "zero-width joiner",
	0x200e: "left-to-right mark",
	0x200f: "right-to-left mark",
	0x2028: "line separator",
	0x2029: "paragraph separator",
	0x202a: "left-to-right embedding",
	0x202b: "right-to-left embedding",
	0x202c: "end of direction",
	0x202d: "left-to-right override",
	0x202e: "right-to-left override",
	0x2060: "word joiner",
	0x2066: "left-to-right isolate",
	0x2067: "right-to-left isolate",
	0x2068: "first-strong isolate",
	0x2069: "end of isolate",
	0xfeff: "byte order mark",
}

// isTag reports whether a character is an invisible tag, which a model reads as the ASCII character that untag gives.
func isTag(r rune) bool { return r >= 0xe0020 && r <= 0xe007e }

func untag(r rune) rune { return r - 0xe0000 }

// mostMarks is how many characters of one text are marked with their names. The rest get their numbers alone.
const mostMarks = 200

// exact shows text with every character told for what it is. The marks are elements, so no text can pass for one.
func exact(text string) template.HTML {
	var out strings.Builder
	marks := 0
	rest := []rune(text)
	for len(rest) > 0 {
		first := rest[0]
		length := 1
		switch {
		case first == '\n':
			out.WriteString("<span class=\"break\"></span>\n")
		case !hidden(first):
			length = leading(rest, func(r rune) bool { return !hidden(r) })
			writeWords(&out, rest[:length])
		case isTag(first):
			length = leading(rest, isTag)
			writeMark(&out, "invisible tags: "+strings.Map(untag, string(rest[:length])))
		default:
			length = leading(rest, func(r rune) bool { return r == first })
			marks++
			writeMark(&out, hiddenWords(first, length, marks <= mostMarks))
		}
		rest = rest[length:]
	}
	return template.HTML(out.String())
}

// leading counts the characters at the start that are of a sort.
func leading(runes []rune, ofSort func(rune) bool) int {
	n := 0
	for n < len(runes) && ofSort(runes[n]) {
		n++
	}
	return n
}

// hiddenWords tells of a hidden character that stands some times in a row.
func hiddenWords(r rune, times int, withName bool) string {
	words := fmt.Sprintf("U+%04X", r)
	if withName {
		words += prefixed(" ", runeNames[r])
	}
	if times > 1 {
		words += fmt.Sprintf(" ×%d", times)
	}
	return words
}

func writeMark(out *strings.Builder, words string) {
	out.WriteString("<mark>" + template.HTMLEscapeString(words) + "</mark>")
}

// writeWords underlines each letter that could pass for a Latin one among Latin ones.
func writeWords(out *strings.Builder, runes []rune) {
	for word := range strings.SplitAfterSeq(string(runes), " ") {
		if !mixed(word) {
			out.WriteString(template.HTMLEscapeString(word))
			continue
		}
		for _, r := range word {
			if lookalike(r) {
				fmt.Fprintf(out, `<u title="U+%04X is not a Latin letter">%c</u>`, r, r)
			} else {
				out.WriteString(template.HTMLEscapeString(string(r)))
			}
		}
	}
}

func lookalike(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cyrillic, unicode.Greek, unicode.Armenian, unicode.Cherokee)
}

func mixed(word string) bool {
	return strings.ContainsFunc(word, lookalike) && strings.ContainsFunc(word, func(r rune) bool { return unicode.Is(unicode.Latin, r) })
}

// prose is another's text within a sentence, whose direction it cannot change.
func prose(text string) template.HTML { return `<bdi>` + exact(text) + `</bdi>` }

// literal shows a value whole, and with its type: "5" is not 5.
func literal(v any) template.HTML {
	var out strings.Builder
	writeLiteral(&out, v, "\n")
	return template.HTML(`<code class="value">` + out.String() + `</code>`)
}

// deepestMargin is the length of a line break with its margin, past which a value is indented no further.
const deepestMargin = 20

// writeLiteral writes a value whose own lines begin with newline: a line break and a margin.
func writeLiteral(out *strings.Builder, v any, newline string) {
	switch v := v.(type) {
	case string:
		out.WriteString(`<span class="string">` + string(exact(v)) + `</span>`)
	case []any:
		out.WriteString("[")
		writeMembers(out, len(v), newline, func(i int, inner string) { writeLiteral(out, v[i], inner) })
		out.WriteString("]")
	case map[string]any:
		keys := slices.Sorted(maps.Keys(v))
		out.WriteString("{")
		writeMembers(out, len(keys), newline, func(i int, inner string) {
			out.WriteString(`<span class="string key">` + string(exact(keys[i])) + `</span>: `)
			writeLiteral(out, v[keys[i]], inner)
		})
		out.WriteString("}")
	default:
		out.WriteString(`<span class="scalar">` + template.HTMLEscapeString(value.Text(v)) + `</span>`)
	}
}

// writeMembers puts each of n members on a line of its own.
func writeMembers(out *strings.Builder, n int, newline string, write func(i int, inner string)) {
	inner := newline
	if len(newline) <= deepestMargin {
		inner += "  "
	}
	for i := range n {
		out.WriteString(inner)
		write(i, inner)
		if i < n-1 {
			out.WriteString(",")
		} else {
			out.WriteString(newline)
		}
	}
}

// tricks names what a value holds that a reader could miss.
func tricks(v any) string {
	var unseen, alike bool
	var walk func(any)
	walk = func(v any) {
		switch v := v.(type) {
		case string:
			unseen = unseen || strings.ContainsFunc(v, func(r rune) bool { return hidden(r) && r != '\n' && r != '\t' && r != '\r' })
			alike = alike || slices.ContainsFunc(strings.Split(v, " "), mixed)
		case []any:
			for _, item := range v {
				walk(item)
			}
		case map[string]any:
			for key, item := range v {
				walk(key)
				walk(item)
			}
		}
	}
	walk(v)
	switch {
	case unseen && alike:
		return "hidden characters and look-alike letters"
	case unseen:
		return "hidden characters"
	case alike:
		return "look-alike letters"
	}
	return ""
}

// unhide spells out each hidden character that is left in a page: those in a title, an attribute or a drawing, where no mark can stand.
func unhide(page []byte) []byte {
	spelt := func(r rune) bool { return r != '\n' && r != '\t' && hidden(r) }
	if !bytes.ContainsFunc(page, spelt) {
		return page
	}
	out := make([]byte, 0, len(page)+64)
	for _, r := range string(page) {
		if spelt(r) {
			out = fmt.Appendf(out, "⟨U+%04X⟩", r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
