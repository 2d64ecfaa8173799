package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"behest/internal/cli/styled"
	"behest/internal/kernel/value"
)

// safeWriter writes as an escape each character that could move a terminal's cursor,
// reorder a line or hide in one. The escapes are JSON's, so JSON stays valid.
type safeWriter struct{ to io.Writer }

func (w safeWriter) Write(text []byte) (int, error) {
	var safe bytes.Buffer
	for _, r := range string(text) {
		if r == '\n' || styled.Visible(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := w.to.Write(safe.Bytes())
	return len(text), err
}

// verbatim is standard output with no escapes, unless that is a terminal.
func (a *app) verbatim() io.Writer {
	if isTerminal(os.Stdout) {
		return a.out
	}
	return a.raw
}

// errorKeeper remembers the first write that failed.
type errorKeeper struct {
	to  io.Writer
	err error
}

func (w *errorKeeper) Write(text []byte) (int, error) {
	n, err := w.to.Write(text)
	w.err = cmp.Or(w.err, err)
	return n, err
}

var lineEscapes = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\f", `\f`, "\v", `\v`)

// oneLine keeps another's text from passing for a line or a column of Behest's own.
func oneLine(text string) string { return lineEscapes.Replace(text) }

// linef prints one line, whatever its arguments hold.
func linef(to io.Writer, format string, args ...any) {
	fmt.Fprintln(to, strings.TrimRight(oneLine(fmt.Sprintf(format, args...)), " "))
}

// shortPaths shortens the paths below the working folder. It is not for what a person approves.
func shortPaths(text string) string {
	dir, err := os.Getwd()
	if err != nil {
		return text
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil || dir == filepath.Dir(dir) {
		return text
	}
	dir += string(filepath.Separator)
	// A path begins after a space or a quote, so a space is put before the text, and taken off again.
	return strings.NewReplacer(` `+dir, ` `, `"`+dir, `"`).Replace(" " + text)[1:]
}

func indented(v any) string {
	var text bytes.Buffer
	_ = json.Indent(&text, []byte(value.Text(v)), "", "  ")
	return text.String()
}

func (a *app) printJSON(v any) { fmt.Fprintln(a.out, indented(v)) }

// present prints v as JSON, or has it put into words.
func (a *app) present(v any, words func()) {
	if a.json {
		a.printJSON(v)
	} else {
		words()
	}
}

// presentf prints v as JSON, or else one line.
func (a *app) presentf(v any, format string, args ...any) {
	a.present(v, func() { linef(a.out, format, args...) })
}

// presentOnlyJSON prints v as JSON, or else nothing.
func (a *app) presentOnlyJSON(v any) {
	if a.json {
		a.printJSON(v)
	}
}

// withoutBlank drops the rows whose last cell is empty.
func withoutBlank(rows [][]string) [][]string {
	return slices.DeleteFunc(rows, func(row []string) bool { return row[len(row)-1] == "" })
}

// table prints rows in columns.
func table(to io.Writer, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, oneLine(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(to, strings.TrimRight(line, " \n"))
	}
}

// localTime is empty for the zero time.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string { return strings.Join(nonEmpty(parts), separator) }

func nonEmpty(parts []string) []string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return kept
}

// prefixed is empty if text is.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// lineWidth is the length, in characters, to which a line of a summary is clipped.
const lineWidth = 110

// clip shortens a text to a number of characters, and marks that. It is not for what a person approves.
func clip(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}
