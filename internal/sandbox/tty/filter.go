package tty

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// A filter parses a child's output, and writes anew the part that it knows to be harmless. No byte is copied through,
// so the terminal cannot read a sequence in another way than the filter did, and out never ends inside one.
type filter struct {
	parser *ansi.Parser
	out    bytes.Buffer
	cursor
	modes

	// row is what Behest's row shows, and erased says that it must be drawn again.
	row    Row
	erased bool
	// printed says that the last thing written was a character, which REP may repeat.
	printed bool
	// graphics says which of G0 and G1 is the DEC line-drawing set, and shifted that G1 is in use.
	graphics [2]bool
	shifted  bool
	// queries counts all that the terminal has been asked, and statusQueries those that it answers with statusReply.
	queries, statusQueries int
}

// maxParameter is more than any count, position or mode that is passed on.
const maxParameter = 9999

func newFilter(size Size) *filter {
	f := &filter{parser: ansi.NewParser(), modes: newModes()}
	f.parser.SetDataSize(64)
	f.parser.SetHandler(ansi.Handler{Print: f.print, Execute: f.control, HandleCsi: f.csi, HandleEsc: f.esc, HandleOsc: f.osc})
	f.fit(size)
	return f
}

func (f *filter) emit(format string, args ...any) {
	fmt.Fprintf(&f.out, format, args...)
	f.printed = false
}

// feed parses some output. The parser takes bytes above 127 for 8-bit controls, which UTF-8 has none of.
func (f *filter) feed(output []byte) {
	for _, b := range output {
		if f.parser.State() == parser.Utf8State && utf8.RuneStart(b) {
			f.parser.Reset()
			f.print(utf8.RuneError)
		}
		switch state := f.parser.State(); {
		case b < utf8.RuneSelf, state == parser.Utf8State:
			f.parser.Advance(b)
		case state != parser.GroundState:
		case b >= 0xc2 && b <= 0xf4:
			f.parser.Advance(b)
		default:
			f.print(utf8.RuneError)
		}
	}
}

// take gives what is to be written to the terminal. Behest's row is whole at the end of it.
func (f *filter) take() []byte {
	f.mend()
	defer f.out.Reset()
	return f.out.Bytes()
}

// lineDrawing is the DEC special graphics from '_' to '~'. The terminal's own character sets stay as they are.
var lineDrawing = []rune(" ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

func (f *filter) print(r rune) {
	if unicode.IsControl(r) {
		return
	}
	set := 0
	if f.shifted {
		set = 1
	}
	if f.graphics[set] && r >= '_' && r <= '~' {
		r = lineDrawing[r-'_']
	}
	f.out.WriteRune(r)
	f.printed = true
}

func (f *filter) control(b byte) {
	switch b {
	case ansi.BEL, ansi.BS, ansi.HT, ansi.CR:
		f.out.WriteByte(b)
		f.printed = false
	case ansi.LF, ansi.VT, ansi.FF:
		f.index("\n", 1)
	case ansi.SO:
		f.shifted = true
	case ansi.SI:
		f.shifted = false
	}
}

// name gives a sequence without its parameters, such as "?h".
func name(cmd ansi.Cmd) string {
	var letters []byte
	for _, b := range []byte{cmd.Prefix(), cmd.Intermediate(), cmd.Final()} {
		if b != 0 {
			letters = append(letters, b)
		}
	}
	return string(letters)
}

func (f *filter) esc(cmd ansi.Cmd) {
	switch name(cmd) {
	case "7":
		f.save()
	case "8":
		f.restore()
	case "D":
		f.index("\x1bD", 1)
	case "E":
		f.emit("\r")
		f.index("\x1bD", 1)
	case "M":
		f.index("\x1bM", -1)
	case "=", ">":
		f.setKeypad(cmd.Final() == '=')
	case "c":
		f.reset()
		f.place(1, 1)
		f.eraseDisplay(2)
	}
	if set := cmd.Intermediate(); set == '(' || set == ')' {
		f.graphics[set-'('] = cmd.Final() == '0'
	}
}

// parameter gives one in range, or zero if it was left out.
func parameter(params ansi.Params, i int) int {
	n, _, _ := params.Param(i, 0)
	return min(max(n, 0), maxParameter)
}

func (f *filter) csi(cmd ansi.Cmd, params ansi.Params) {
	first := parameter(params, 0)
	count := max(first, 1)
	switch sequence := name(cmd); sequence {
	case "m":
		f.style(params)
	case "@", "C", "D", "G", "I", "P", "X", "Z", "`", "a":
		// These stay within the cursor's line.
		f.emit("\x1b[%d%s", min(count, f.size.Cols), sequence)
	case "K":
		f.emit("\x1b[%dK", min(first, 2))
	case "b":
		if f.printed {
			f.emit("\x1b[%db", min(count, f.size.Cols))
		}
	case "A":
		f.move(-count)
	case "B", "e":
		f.move(count)
	case "E":
		f.emit("\r")
		f.move(count)
	case "F":
		f.emit("\r")
		f.move(-count)
	case "H", "f":
		f.place(count, max(parameter(params, 1), 1))
	case "d":
		f.placeOnLine(count)
	case "J":
		f.eraseDisplay(first)
	case "L", "M":
		f.shiftLines(count, sequence)
	case "S", "T":
		f.scroll(count, sequence)
	case "r":
		f.setRegion(count, parameter(params, 1))
	case "s":
		f.save()
	case "u":
		f.restore()
	case "!p":
		f.reset()
	default:
		f.setting(sequence, params)
		f.query(sequence, first)
	}
}

func (f *filter) style(params ansi.Params) {
	sequence := append(f.out.AvailableBuffer(), "\x1b["...)
	for i, p := range params {
		if p.Param(-1) >= 0 {
			sequence = strconv.AppendInt(sequence, int64(parameter(params, i)), 10)
		}
		switch {
		case i == len(params)-1:
		case p.HasMore():
			sequence = append(sequence, ':')
		default:
			sequence = append(sequence, ';')
		}
	}
	f.out.Write(append(sequence, 'm'))
	f.printed = false
}

// query passes on the questions whose answers hold only numbers, and nothing of the screen or the clipboard.
func (f *filter) query(sequence string, first int) {
	switch {
	case sequence == "c" && first == 0:
		f.emit("\x1b[c")
	case sequence == ">c" && first == 0:
		f.emit("\x1b[>c")
	case sequence == "n" && first == 5:
		f.askStatus()
	case sequence == "n" && first == 6:
		f.emit("\x1b[6n")
	case sequence == "?$p" && isPassed(first):
		f.emit("\x1b[?%d$p", first)
	case sequence == "?u":
		f.emitEndingInU("\x1b[?u")
	default:
		return
	}
	f.queries++
}

func (f *filter) askStatus() {
	f.emit("\x1b[5n")
	f.statusQueries++
}

// osc passes on only the questions for the terminal's two colours, by which programs choose their theme.
func (f *filter) osc(_ int, data []byte) {
	if query := string(data); query == "10;?" || query == "11;?" {
		f.emit("\x1b]%s\x1b\\", query)
		f.queries++
	}
}

// say writes lines of plain text where the cursor is.
func (f *filter) say(text string) {
	for _, r := range text {
		switch {
		case r == '\n':
			f.emit("\r")
			f.index("\n", 1)
		case !unicode.IsControl(r):
			f.emit("%c", r)
		}
	}
}
