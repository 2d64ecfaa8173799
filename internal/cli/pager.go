package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"behest/internal/cli/styled"
	"behest/internal/sandbox/tty"
)

// terminalBehind gives the terminal that one of an app's writers leads to, or nil.
func terminalBehind(to io.Writer) *os.File {
	switch w := to.(type) {
	case safeWriter:
		return terminalBehind(w.to)
	case *errorKeeper:
		return terminalBehind(w.to)
	case *os.File:
		if isTerminal(w) {
			return w
		}
	}
	return nil
}

// printLines prints to one of an app's writers. On a terminal the lines are wrapped, and in colour.
func printLines(to io.Writer, lines []styled.Line) {
	if terminal := terminalBehind(to); terminal != nil {
		to = terminal
		lines = styled.Wrap(lines, tty.SizeOf(terminal).Cols)
	} else if safe, ok := to.(safeWriter); ok {
		to = safe.to // The lines are escaped as they are printed, and keep their tabs.
	}
	_ = styled.Print(to, lines) // An errorKeeper has what matters of that.
}

// pagerAll is what a person types for all the remaining pages.
const pagerAll = "a"

// A pager prints lines that are longer than a terminal a page at a time, and leaves them in its scrollback.
type pager struct {
	to   io.Writer
	rest []styled.Line
	// height is the lines of the next page.
	height int
}

func newPager(to io.Writer, lines []styled.Line) *pager {
	terminal := terminalBehind(to)
	if terminal == nil {
		return &pager{to: to, rest: lines, height: len(lines)}
	}
	size := tty.SizeOf(terminal)
	return &pager{to: terminal, rest: styled.Wrap(lines, size.Cols), height: size.Rows - 1}
}

// next prints a page, and reports whether there is another. A few last lines do not get one to themselves.
func (p *pager) next() bool {
	const few = 5
	count := p.height
	if len(p.rest) <= count+few {
		count = len(p.rest)
	}
	printLines(p.to, p.rest[:count])
	p.rest = p.rest[count:]
	return len(p.rest) > 0
}

func (p *pager) prompt() {
	fmt.Fprintf(p.to, "%d more lines. Enter shows the next page, %s all, and s skips them: ", len(p.rest), pagerAll)
}

// turn takes what was typed at the prompt.
func (p *pager) turn(typed string) {
	switch strings.TrimSpace(typed) {
	case pagerAll:
		p.height = len(p.rest)
	case "s", "q":
		p.rest = []styled.Line{row("", fmt.Sprintf("(%d lines were skipped)", len(p.rest)))}
	}
}
