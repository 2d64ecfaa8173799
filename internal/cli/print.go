package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"

	"behest/internal/kernel/value"
)

// tame writes as an escape each character that could move a terminal's cursor,
// reorder a line or hide in one. The escapes are JSON's, so JSON stays valid.
type tame struct{ to io.Writer }

func (t tame) Write(text []byte) (int, error) {
	var safe bytes.Buffer
	for _, r := range string(text) {
		if r == '\n' || unicode.IsGraphic(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := t.to.Write(safe.Bytes())
	return len(text), err
}

// watched remembers a write that failed.
type watched struct {
	to  io.Writer
	err error
}

func (w *watched) Write(text []byte) (int, error) {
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

// nearby shortens the paths below the working folder. It is not for what a person approves.
func nearby(text string) string {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || dir == filepath.Dir(dir) {
		return text
	}
	dir += string(filepath.Separator)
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

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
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
