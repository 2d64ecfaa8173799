package syntax

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// source finds the text at which the YAML parser says that a node stands. The parser counts columns in characters.
type source struct {
	text string
	// offsets holds the byte at which each character begins, and starts the character at which each line does.
	offsets, starts []int
	// brokenComments are the lines on which a # is followed by a line break that most editors do not show.
	brokenComments []int
}

func newSource(text string) source {
	s := source{text: text, starts: []int{0}}
	afterHash := false
	for at, r := range text {
		s.offsets = append(s.offsets, at)
		invisible := r == '\u0085' || r == '\u2028' || r == '\u2029'
		if invisible && afterHash {
			s.brokenComments = append(s.brokenComments, len(s.starts))
		}
		if invisible || r == '\n' || r == '\r' && !strings.HasPrefix(text[at:], "\r\n") {
			s.starts = append(s.starts, len(s.offsets))
			afterHash = false
		} else if r == '#' {
			afterHash = true
		}
	}
	return s
}

// offset gives the byte at a line and a column, which count from 1, or the end of the text.
func (s source) offset(line, column int) int {
	if line < 1 || column < 1 || line > len(s.starts) || s.starts[line-1]+column > len(s.offsets) {
		return len(s.text)
	}
	return s.offsets[s.starts[line-1]+column-1]
}

func (s source) line(number int) string { return s.text[s.offset(number, 1):s.offset(number+1, 1)] }

// from gives all the text from the start of a node, where its tag and anchor are.
func (s source) from(y *yaml.Node) string { return s.text[s.offset(y.Line, y.Column):] }

func (s source) restOfLine(y *yaml.Node) string {
	start := s.offset(y.Line, y.Column)
	return s.text[start:max(start, s.offset(y.Line+1, 1))]
}

// after gives all the text that follows an unquoted value, and nothing for any other node.
func (s source) after(y *yaml.Node) string {
	if !isPlain(y) {
		return ""
	}
	text := s.from(y)
	if y.Anchor != "" {
		text = strings.TrimPrefix(text, "&"+y.Anchor)
	}
	// The value may have been folded from several lines.
	for word := range strings.FieldsFuncSeq(y.Value, isBlank) {
		rest, found := strings.CutPrefix(skipBlanks(text), word)
		if !found {
			return ""
		}
		text = rest
	}
	return text
}

func isBlank(r rune) bool { return strings.ContainsRune(" \t\r\n\u0085\u2028\u2029", r) }

// skipBlanks drops the white space and the comments at the start of text.
func skipBlanks(text string) string {
	for {
		text = strings.TrimLeftFunc(text, isBlank)
		if !strings.HasPrefix(text, "#") {
			return text
		}
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			return ""
		}
		text = text[end:]
	}
}
