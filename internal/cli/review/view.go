package review

import (
	"slices"
	"time"

	"behest/internal/cli/styled"
)

// view is a request on the screen.
type view struct {
	id   string
	page Page
	// whole says that the page's Whole is shown in place of its Body.
	whole bool
	// rows is the page at a width of cols. The first summaryRows are its summary.
	rows              []styled.Line
	cols, summaryRows int
	// top is the first row that is shown, and height how many are.
	top, height int
	summarySeen bool

	// quietSince is when the pause began. It is zero until the page has been drawn since the last input.
	quietSince time.Time
	// ready says that the pause is over, and that the screen shows the choices.
	ready  bool
	typing *typing
}

func (v *view) startPause() {
	v.ready = false
	v.quietSince = time.Time{}
}

// visible gives the rows to draw, and takes them to be on the screen from now on.
func (v *view) visible(height, cols int) []styled.Line {
	if cols != v.cols {
		body := v.page.Body
		if v.whole {
			body = v.page.Whole
		}
		summary := styled.Wrap(v.page.Summary, cols)
		v.rows = slices.Concat(summary, styled.Wrap(body, cols))
		v.summaryRows = len(summary)
		v.cols = cols
	}
	v.height = height
	v.top = max(0, min(v.top, len(v.rows)-height))
	v.summarySeen = v.summarySeen || v.top+height >= v.summaryRows
	if v.quietSince.IsZero() {
		v.quietSince = time.Now()
	}
	v.ready = time.Since(v.quietSince) >= Pause
	return v.rows[v.top:min(v.top+height, len(v.rows))]
}

// move reports whether a key is one that moves within the page.
func (v *view) move(k key) bool {
	switch k {
	case keyDown, "j":
		v.top++
	case keyUp, "k":
		v.top--
	case keyPageDown, " ":
		v.top += v.height
	case keyPageUp, "b":
		v.top -= v.height
	case keyHome, "g":
		v.top = 0
	case keyEnd, "G":
		v.top = len(v.rows)
	case "w":
		v.whole = !v.whole && v.page.Whole != nil
		v.cols = 0
	default:
		return false
	}
	return true
}

// typing is an answer that is being typed.
type typing struct {
	choice Choice
	done   []string
	line   []rune
}

func (t *typing) edit(k key) {
	if k == keyBackspace {
		t.line = t.line[:max(0, len(t.line)-1)]
		return
	}
	t.line = append(t.line, k.text()...)
}
