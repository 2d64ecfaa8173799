package tty

import (
	"slices"

	"github.com/charmbracelet/x/ansi"
)

// The private modes that have a part here.
const (
	autoWrap       = 7
	showCursor     = 25
	bracketedPaste = 2004
	holdFrame      = 2026
)

// passedModes are the private modes that a child may set: cursor keys, wrapping, the cursor, the mouse,
// focus, pastes, whole frames and news of the colour scheme. None of them changes where text can go.
var passedModes = []int{1, autoWrap, showCursor, 1000, 1002, 1003, 1004, 1006, bracketedPaste, holdFrame, 2031}

func isPassed(mode int) bool { return slices.Contains(passedModes, mode) }

func isOnAtStart(mode int) bool { return mode == autoWrap || mode == showCursor }

// maxKeyFlags bounds a stack of the kitty keyboard protocol. As in a terminal, the oldest entry gives way.
const maxKeyFlags = 16

// modes are the settings that a child has made. They are taken back for Behest's screen, and at the end.
type modes struct {
	// changed holds the private modes that are not as they were at the start.
	changed               map[int]bool
	insert, keypad        bool
	cursorShape, modified int
	alternate             bool
	// mainLine and mainSize are the believed line and the size when the alternate screen was entered.
	mainLine int
	mainSize Size
	// keyFlags is the kitty keyboard stack of the screen in use, and otherKeyFlags that of the other.
	// The terminal is told only the top of it, so that a child cannot pop what was there before.
	keyFlags, otherKeyFlags []int
}

func newModes() modes { return modes{changed: map[int]bool{}} }

func (f *filter) setting(sequence string, params ansi.Params) {
	first := parameter(params, 0)
	switch sequence {
	case "?h", "?l":
		for i := range params {
			f.setPrivate(parameter(params, i), sequence == "?h")
		}
	case "h", "l":
		if first == 4 {
			f.insert = sequence == "h"
			f.emit("\x1b[4%s", sequence)
		}
	case " q":
		f.cursorShape = min(first, 6)
		f.emit("\x1b[%d q", f.cursorShape)
	case ">m":
		if first == 4 {
			f.modified = min(parameter(params, 1), 2)
			f.emit("\x1b[>4;%dm", f.modified)
		}
	case ">u", "<u", "=u":
		f.changeKeyFlags(sequence, first, parameter(params, 1))
	}
}

func (f *filter) setPrivate(mode int, on bool) {
	switch {
	case mode == 47 || mode == 1047 || mode == 1049:
		f.switchScreen(on)
	case mode == 1048 && on:
		f.save()
	case mode == 1048:
		f.restore()
	case isPassed(mode):
		// No frame is shown without the row.
		if mode == holdFrame && !on {
			f.mend()
		}
		f.changed[mode] = on != isOnAtStart(mode)
		f.sendPrivate(mode, on)
	}
}

func (f *filter) sendPrivate(mode int, on bool) {
	if on {
		f.emit("\x1b[?%dh", mode)
	} else {
		f.emit("\x1b[?%dl", mode)
	}
}

func (f *filter) setKeypad(application bool) {
	f.keypad = application
	f.sendKeypad(application)
}

func (f *filter) sendKeypad(application bool) {
	if application {
		f.emit("\x1b=")
	} else {
		f.emit("\x1b>")
	}
}

func (f *filter) switchScreen(alternate bool) {
	if alternate == f.alternate {
		return
	}
	if f.topKeyFlags() != 0 {
		f.sendKeyFlags(0)
	}
	f.alternate = alternate
	f.keyFlags, f.otherKeyFlags = f.otherKeyFlags, f.keyFlags
	f.sendPrivate(1049, alternate)
	switch {
	case alternate:
		f.mainLine = f.line
		f.mainSize = f.size
	case f.size != f.mainSize:
		f.fit(f.size)
	default:
		f.believe(f.mainLine)
	}
	// Each screen may have its own region and saved cursor.
	f.reassert()
	if f.topKeyFlags() != 0 {
		f.sendKeyFlags(f.topKeyFlags())
	}
}

func (m *modes) topKeyFlags() int {
	if len(m.keyFlags) == 0 {
		return 0
	}
	return m.keyFlags[len(m.keyFlags)-1]
}

func (f *filter) changeKeyFlags(sequence string, first, how int) {
	const known = 0b11111
	was := f.topKeyFlags()
	switch sequence {
	case ">u":
		f.keyFlags = append(f.keyFlags[max(0, len(f.keyFlags)+1-maxKeyFlags):], first&known)
	case "<u":
		f.keyFlags = f.keyFlags[:max(0, len(f.keyFlags)-max(first, 1))]
	default:
		flags := first
		switch how {
		case 2:
			flags = was | first
		case 3:
			flags = was &^ first
		}
		f.keyFlags = append(f.keyFlags[:max(0, len(f.keyFlags)-1)], flags&known)
	}
	if f.topKeyFlags() != was {
		f.sendKeyFlags(f.topKeyFlags())
	}
}

func (f *filter) sendKeyFlags(flags int) { f.emitEndingInU(ansi.KittyKeyboard(flags, 1)) }

// emitEndingInU writes a sequence that a terminal which does not know it may take for "restore the cursor".
func (f *filter) emitEndingInU(sequence string) { f.emit(saveCursor+"%s"+restoreCursor, sequence) }

// sendModes gives the terminal the child's settings, or else takes them back.
func (f *filter) sendModes(childs bool) {
	for _, mode := range passedModes {
		if f.changed[mode] {
			f.sendPrivate(mode, childs != isOnAtStart(mode))
		}
	}
	if f.keypad {
		f.sendKeypad(childs)
	}
	send := func(format string, value int) {
		switch {
		case value != 0 && childs:
			f.emit(format, value)
		case value != 0:
			f.emit(format, 0)
		}
	}
	send("\x1b[%d q", f.cursorShape)
	send("\x1b[>4;%dm", f.modified)
	send(saveCursor+"\x1b[=%d;1u"+restoreCursor, f.topKeyFlags())
	switch {
	case f.insert && childs:
		f.emit("\x1b[4h")
	case f.insert:
		f.emit("\x1b[4l")
	}
}

// reset takes back all the child's settings but its choice of screen.
func (f *filter) reset() {
	f.sendModes(false)
	f.modes = modes{changed: map[int]bool{}, alternate: f.alternate, mainLine: f.mainLine, mainSize: f.mainSize}
	f.graphics = [2]bool{}
	f.shifted = false
	f.top = 1
	f.bottom = f.last()
	f.believe(f.line)
	f.emit("\x1b[m" + saveCursor)
	f.settle()
}

// suspend leaves the terminal with plain settings and an empty alternate screen.
func (f *filter) suspend() {
	f.sendModes(false)
	f.emit(saveCursor + noRegion + restoreCursor)
	if !f.alternate {
		f.sendPrivate(1049, true)
	}
	f.emit("\x1b[m\x1b[2J")
}

// resume undoes suspend, but for what a child had on the alternate screen. The terminal may have been resized meanwhile.
func (f *filter) resume(size Size) {
	if f.alternate {
		f.emit("\x1b[m\x1b[2J")
	} else {
		f.sendPrivate(1049, false)
	}
	if size == f.size {
		f.settle()
	} else {
		f.emit(restoreCursor)
		f.fit(size)
	}
	f.sendModes(true)
	f.erased = true
}

// release gives the whole terminal back, as it was but for what has been written on it.
func (f *filter) release() {
	f.switchScreen(false)
	f.reset()
	f.drawRow("")
	f.erased = false
	f.emit(noRegion + restoreCursor)
}

// show changes Behest's row. It also ends a frame that the child holds back, behind which the row would stay as it was.
func (f *filter) show(row Row) {
	f.row = row
	f.erased = true
	f.mend()
	if f.changed[holdFrame] {
		f.setPrivate(holdFrame, false)
	}
}
