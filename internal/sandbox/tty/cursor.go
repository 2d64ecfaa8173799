package tty

import (
	"strings"
)

// One rule keeps a child out of the last row: the cursor is always inside the terminal's scrolling region, and that
// never includes the row. No text, line feed or relative move leaves a region, an absolute move is clamped, and a
// restored cursor is pushed back in. An erasure does reach the row, which is drawn again in the same write.
//
// A child may set a smaller region and then put its cursor outside it. The terminal then has all the child's rows as
// its region, until the cursor is back. The rule does not rest on knowing where the cursor is.

const (
	saveCursor    = "\x1b7"
	restoreCursor = "\x1b8"
	noRegion      = "\x1b[r"
)

type cursor struct {
	// size is that of the whole terminal.
	size Size
	// top and bottom are the region that the child asked for, and outside says that its cursor is not in that.
	top, bottom int
	outside     bool
	// line is where the cursor is believed to be, and savedLine where the child saved it. Both miss lines that wrap.
	line, savedLine int
	// saved says that the child has saved the cursor, and has yet to restore it.
	saved bool
}

// last is the child's last row.
func (c *cursor) last() int { return c.size.Rows - 1 }

// region is the one that the terminal has.
func (c *cursor) region() (top, bottom int) {
	if c.outside {
		return 1, c.last()
	}
	return c.top, c.bottom
}

// believe notes where the cursor is, and reports whether that calls for the other region.
func (c *cursor) believe(line int) (crossed bool) {
	was := c.outside
	c.line = min(max(line, 1), c.last())
	c.outside = c.line < c.top || c.line > c.bottom
	return c.outside != was
}

func (f *filter) sendRegion() {
	top, bottom := f.region()
	f.emit("\x1b[%d;%dr", top, bottom)
}

// settle sets the region, and puts the cursor at the place in it that is nearest to the saved one.
// With no region, a move down and as far up again stops at the screen's edge, which shifts only a cursor that was too low.
func (f *filter) settle() {
	top, bottom := f.region()
	f.emit(noRegion+restoreCursor+"\x1b[%dB\x1b[%[1]dA", f.size.Rows-bottom)
	if top > 1 {
		f.emit("\x1b[%dA\x1b[%[1]dB", top-1)
	}
	f.emit(saveCursor)
	f.sendRegion()
	f.emit(restoreCursor)
}

// fit takes the last row of a terminal that is new or has a new size. It scrolls if the cursor is there,
// and erases the lines below the cursor, where the row may have been.
func (f *filter) fit(size Size) {
	f.cursor = cursor{size: size, top: 1, bottom: size.Rows - 1, line: size.Rows - 1, savedLine: 1}
	f.emit(saveCursor + noRegion + restoreCursor + "\x1bD" + saveCursor + "\r\x1b[m\x1b[J" + restoreCursor + "\x1b[A" + saveCursor)
	f.settle()
	f.erased = true
}

// arrive follows a move that has been written.
func (f *filter) arrive(line int) {
	if f.believe(line) {
		f.emit(saveCursor)
		f.settle()
	}
}

// index moves by one line, and scrolls at the edge of the child's region.
func (f *filter) index(sequence string, by int) {
	if f.outside {
		f.move(by)
		return
	}
	f.out.WriteString(sequence)
	f.printed = false
	f.line = min(max(f.line+by, f.top), f.bottom)
}

func (f *filter) move(by int) {
	if by > 0 {
		f.emit("\x1b[%dB", by)
	} else {
		f.emit("\x1b[%dA", -by)
	}
	top, bottom := f.region()
	f.arrive(min(max(f.line+by, top), bottom))
}

func (f *filter) place(line, column int) {
	if f.believe(line) {
		f.sendRegion()
	}
	f.emit("\x1b[%d;%dH", f.line, min(column, f.size.Cols))
}

func (f *filter) placeOnLine(line int) {
	f.emit("\x1b[%dd", min(line, f.last()))
	f.arrive(line)
}

// setRegion ignores what a terminal would: a region of less than two lines. A bottom of zero is the last row.
func (f *filter) setRegion(top, bottom int) {
	if bottom == 0 || bottom > f.last() {
		bottom = f.last()
	}
	if top >= bottom {
		return
	}
	f.top = top
	f.bottom = bottom
	f.believe(1)
	f.sendRegion()
	f.emit("\x1b[H")
}

func (f *filter) save() {
	f.emit(saveCursor)
	f.savedLine = f.line
	f.saved = true
}

func (f *filter) restore() {
	f.believe(f.savedLine)
	f.settle()
	f.saved = false
}

// shiftLines inserts or deletes lines, which does nothing outside the region.
func (f *filter) shiftLines(count int, sequence string) {
	if !f.outside {
		f.emit("\x1b[%d%s", min(count, f.last()), sequence)
	}
}

// scroll moves the child's region, wherever its cursor is.
func (f *filter) scroll(count int, sequence string) {
	if !f.outside {
		f.emit("\x1b[%d%s", min(count, f.last()), sequence)
		return
	}
	f.emit(saveCursor+"\x1b[%d;%dr\x1b[%d%s", f.top, f.bottom, min(count, f.last()), sequence)
	f.settle()
}

func (f *filter) eraseDisplay(how int) {
	if how > 3 {
		return
	}
	// Some terminals keep a cleared screen in their scrollback, where the row would stay for good.
	if how == 2 && !f.saved {
		f.drawRow("")
	}
	f.emit("\x1b[%dJ", how)
	f.erased = f.erased || how != 1
}

// mend draws Behest's row, if that is due.
func (f *filter) mend() {
	if !f.erased {
		return
	}
	f.erased = false
	text := strings.Map(printableASCII, f.row.Text)
	text = text[:min(len(text), f.size.Cols-1)]
	if f.row.Urgent {
		f.drawRow("\x1b[1;30;43m" + text + strings.Repeat(" ", f.size.Cols-1-len(text)))
	} else {
		f.drawRow("\x1b[2m" + text)
	}
}

func (f *filter) drawRow(text string) {
	f.emit(saveCursor+"\x1b[%d;1H\x1b[m\x1b[2K%s\x1b[m"+restoreCursor, f.size.Rows, text)
}

// printableASCII leaves only characters whose width is known.
func printableASCII(r rune) rune {
	if r < ' ' || r > '~' {
		return '?'
	}
	return r
}

// reassert sets the region and draws the row, in case the terminal has lost them.
func (f *filter) reassert() {
	f.emit(saveCursor)
	f.settle()
	f.erased = true
}
