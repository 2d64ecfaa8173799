package review

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// key is a character, the name of another key, or a pasted character after [pasted].
type key string

const (
	keyUp        key = "up"
	keyDown      key = "down"
	keyLeft      key = "left"
	keyRight     key = "right"
	keyPageUp    key = "page up"
	keyPageDown  key = "page down"
	keyHome      key = "home"
	keyEnd       key = "end"
	keyTab       key = "tab"
	keyEnter     key = "enter"
	keyBackspace key = "backspace"
	keyEscape    key = "escape"
	keyInterrupt key = "interrupt"
	keyBehest    key = "behest"
	// keyOther is any other input, such as a terminal's reply.
	keyOther key = "other"

	pasted = "pasted "
)

// text gives what a key adds to a line that is being typed.
func (k key) text() []rune {
	character := strings.TrimPrefix(string(k), pasted)
	if utf8.RuneCountInString(character) != 1 {
		return nil
	}
	return []rune(character)
}

var (
	controlKeys = map[byte]key{'\t': keyTab, '\r': keyEnter, '\n': keyEnter, '\b': keyBackspace, 0x7f: keyBackspace, 0x1d: keyBehest}
	letterKeys  = map[ansi.Cmd]key{'A': keyUp, 'B': keyDown, 'C': keyRight, 'D': keyLeft, 'H': keyHome, 'F': keyEnd}
	tildeKeys   = map[int]key{1: keyHome, 4: keyEnd, 5: keyPageUp, 6: keyPageDown}
)

const (
	pasteStart = 200
	pasteEnd   = 201
	// sequenceTime is how long the rest of a sequence is awaited. Alt with some keys looks like the start of one.
	sequenceTime = 5 * time.Second
)

// decoder tells keys from pastes and replies, also where one of those is spread over several reads.
type decoder struct {
	parser   *ansi.Parser
	pasting  bool
	lastRead time.Time
}

func newDecoder() decoder { return decoder{parser: ansi.NewParser()} }

// decode gives the keys of one read. One that ends inside a sequence ends with [keyOther].
func (d *decoder) decode(input []byte) []key {
	if time.Since(d.lastRead) > sequenceTime {
		d.parser.Reset()
	}
	d.lastRead = time.Now()
	switch {
	case string(input) == "\x03":
		return []key{keyInterrupt}
	case string(input) == "\x1b" && !d.pasting && d.parser.State() == parser.GroundState:
		return []key{keyEscape}
	}
	var keys []key
	for _, b := range input {
		switch action := d.parser.Advance(b); {
		case action == parser.PrintAction && d.pasting:
			keys = append(keys, key(pasted+string(d.parser.Rune())))
		case action == parser.PrintAction:
			keys = append(keys, key(d.parser.Rune()))
		case action == parser.ExecuteAction && d.pasting:
			keys = append(keys, pasted+" ")
		case action == parser.ExecuteAction:
			keys = append(keys, orOther(controlKeys[b]))
		case action == parser.DispatchAction:
			keys = append(keys, d.sequence())
		}
	}
	if d.parser.State() != parser.GroundState {
		keys = append(keys, keyOther)
	}
	return keys
}

func (d *decoder) sequence() key {
	command := ansi.Cmd(d.parser.Command())
	number, _ := d.parser.Param(0, 0)
	switch {
	case command == '~' && (number == pasteStart || number == pasteEnd):
		d.pasting = number == pasteStart
		return keyOther
	case d.pasting:
		return keyOther
	case command == '~':
		return orOther(tildeKeys[number])
	}
	return orOther(letterKeys[command])
}

func orOther(k key) key {
	if k == "" {
		return keyOther
	}
	return k
}
