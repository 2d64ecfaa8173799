package importer

import (
	"cmp"
	"regexp"
	"strings"
)

// held is a part of a setting that is set aside, and stands there as a placeholder.
type held struct {
	// label ends the name of its credential.
	label, value string
	// wanted says what the value should be, if it is not known.
	wanted string
	// literal marks one that is no secret, and is put back as it was.
	literal bool
}

// A placeholder is an index between NULs, which no setting may hold. Its digits are
// Arabic-Indic, so that no search for a secret takes them for part of one.
var placeholder = regexp.MustCompile("\x00[\u0660-\u0669]+\x00")

// hold sets a part aside, and gives the placeholder that stands for it.
func (s *server) hold(h held) string {
	digits := ""
	for i := len(s.held); i > 0 || digits == ""; i /= 10 {
		digits = string(rune('\u0660'+i%10)) + digits
	}
	s.held = append(s.held, h)
	return "\x00" + digits + "\x00"
}

// heldBy gives the part that a placeholder stands for.
func (s *server) heldBy(m string) held {
	i := 0
	for _, digit := range strings.Trim(m, "\x00") {
		i = i*10 + int(digit-'\u0660')
	}
	return s.held[i]
}

// flatten gives a text as the server must see it, if all of it is known.
func (s *server) flatten(text string) (flat string, complete bool) {
	wanted := ""
	flat = placeholder.ReplaceAllStringFunc(text, func(m string) string {
		wanted = cmp.Or(wanted, s.heldBy(m).wanted)
		return s.heldBy(m).value
	})
	return flat, wanted == ""
}
