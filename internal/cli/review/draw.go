package review

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"behest/internal/cli/styled"
)

const (
	// The cursor is hidden, no line wraps by itself, and a paste is marked as one.
	enterModes = "\x1b[?25l\x1b[?7l\x1b[?2004h"
	leaveModes = "\x1b[?2004l\x1b[?7h\x1b[?25h"

	// ownRows are the title and the two rows of keys.
	ownRows = 3
)

func (r *review) draw() {
	switch {
	case r.notice != nil:
		r.drawText(r.notice.lines, "Enter go on   q leave")
	case r.current != nil:
		r.drawView(r.current)
	case r.listError != nil:
		r.drawText([]string{"The requests cannot be listed: " + r.listError.Error()}, "q leave")
	case !r.listed:
		r.drawText([]string{"Looking for requests…"}, "q leave")
	default:
		r.drawText(append(slices.Clip(r.last), "Nothing waits for you. A new request will appear here."), "q leave")
	}
}

func (r *review) drawText(texts []string, keys string) {
	lines := []styled.Line{{}}
	for _, text := range texts {
		lines = append(lines, styled.Line{Lead: "  ", Text: text, Hang: "    "})
	}
	r.drawFrame("Requests", styled.Wrap(lines, r.Size().Cols-2), "", keys)
}

func (r *review) drawView(v *view) {
	size := r.Size()
	rows := v.visible(max(size.Rows-ownRows, 1), size.Cols)
	title := fmt.Sprintf("%d of %d   %s", slices.Index(r.open, v.id)+1, len(r.open), v.page.Title)
	if t := v.typing; t != nil {
		// The end of a long line is what stays in view.
		line := styled.Wrap([]styled.Line{{Text: string(t.line) + "_", Hang: " "}}, size.Cols-4)
		r.drawFrame(title, rows, t.choice.Prompts[len(t.done)]+"   (Enter takes it, Esc goes back)", "> "+line[len(line)-1].Text)
		return
	}
	r.drawFrame(title, rows, r.hints(v), choices(v))
}

func (r *review) hints(v *view) string {
	var hints []string
	if below := len(v.rows) - v.top - v.height; below > 0 {
		hints = append(hints, fmt.Sprintf("%d more lines below: space, b, arrows", below))
	} else if v.top > 0 {
		hints = append(hints, "The end: b, arrows")
	}
	if v.whole {
		hints = append(hints, "w diff")
	} else if v.page.Whole != nil {
		hints = append(hints, "w whole text")
	}
	if len(r.open) > 1 {
		hints = append(hints, "tab next")
	}
	hints = append(hints, "q leave")
	if r.listError != nil {
		hints = append(hints, "the server does not answer")
	}
	return strings.Join(hints, "   ")
}

func choices(v *view) string {
	if !v.ready {
		return "…"
	}
	var all []string
	if !v.summarySeen {
		all = append(all, "Read on before a yes.")
	}
	for _, c := range v.page.Choices {
		if c.Label != "" && (c.Refuses || v.summarySeen) {
			all = append(all, c.Key+" "+c.Label)
		}
	}
	return strings.Join(all, "   ")
}

// drawFrame fills the screen, unless it shows this already.
func (r *review) drawFrame(title string, rows []styled.Line, hints, keys string) {
	size := r.Size()
	var frame strings.Builder
	put := func(row int, text string) { fmt.Fprintf(&frame, "\x1b[%d;1H\x1b[2K%s", row, text) }
	bar := func(style styled.Style, text string) string {
		return style.Paint(fmt.Sprintf(" %-*.*s", size.Cols-1, size.Cols-1, styled.Escape(text)))
	}
	put(1, bar(styled.Bar, "Behest   "+title))
	for i := range max(size.Rows-ownRows, 0) {
		text := ""
		if i < len(rows) {
			text = rows[i].Lead + rows[i].Style.Paint(rows[i].Text)
		}
		put(i+2, text)
	}
	put(size.Rows-1, bar(styled.Faint, hints))
	put(size.Rows, bar(styled.Bar, keys))
	if frame.String() != r.frame {
		r.frame = frame.String()
		_, _ = io.WriteString(r.Screen, r.frame) // A terminal that has gone ends the input too.
	}
}
