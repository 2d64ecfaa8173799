package tty

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/vt"
)

// emulator is a terminal of another's making.
type emulator struct{ *vt.Emulator }

func newEmulator(t testing.TB, size Size) emulator {
	e := vt.NewEmulator(size.Cols, size.Rows)
	go func() { _, _ = io.Copy(io.Discard, e) }()
	t.Cleanup(func() { _ = e.InputPipe().(io.Closer).Close() })
	return emulator{e}
}

// lines gives the text of the first rows.
func (e emulator) lines(rows int) []string {
	lines := make([]string, rows)
	for y := range lines {
		for x := range e.Width() {
			lines[y] += e.CellAt(x, y).Content
		}
		lines[y] = strings.TrimRight(lines[y], " ")
	}
	return lines
}

// lastRow gives the text and the look of each cell.
func (e emulator) lastRow() string {
	var row strings.Builder
	for x := range e.Width() {
		cell := e.CellAt(x, e.Height()-1)
		row.WriteString(cell.Style.String() + cell.Link.URL + cell.Content)
	}
	return row.String()
}

var waiting = Row{Text: " behest: 1 waits", Urgent: true}

// allowed is all that may reach a terminal beside text. It is written apart from the filter, as its specification.
var allowed = regexp.MustCompile(`[\a\x08\t\r\n]|\x1b[78DM=>]|\x1b\]1[01];\?\x1b\\|\x1b\[(` +
	`[\d;:]*m|\d*[@A-DGIJ-MPSTXZ` + "`" + `abd]|(\d+;\d+)?[Hr]|4[hl]|[56]n|>?c|\d q|>4;\dm|\?u|=\d*;1u|` +
	`\?(1|7|25|1000|1002|1003|1004|1006|1049|2004|2026|2031)([hl]|\$p))`)

// checkRow feeds pieces of output, and checks the row after each. While a piece is drawn, the row may only be blank or Behest's.
func checkRow(t *testing.T, size Size, pieces []string) {
	t.Helper()
	e := newEmulator(t, size)
	f := newFilter(size)
	f.show(waiting)
	_, _ = e.Write(f.take())
	want := e.lastRow()
	if !strings.Contains(e.lines(size.Rows)[size.Rows-1], "behest") {
		t.Fatalf("the row shows %q", want)
	}
	for i, piece := range pieces {
		f.feed([]byte(piece))
		out := string(f.take())
		rest := allowed.ReplaceAllString(out, "")
		if !utf8.ValidString(rest) || strings.ContainsFunc(rest, unicode.IsControl) {
			t.Fatalf("%q became %q, of which %q is not allowed", pieces[:i+1], out, rest)
		}
		_, _ = e.WriteString(out)
		if got := e.lastRow(); got != want || e.CursorPosition().Y == size.Rows-1 {
			t.Fatalf("after %q the row is %q, and the cursor at %v", pieces[:i+1], got, e.CursorPosition())
		}
	}
}

var hostile = []string{
	"\x1b[99;1HFORGED", "\x1b[99d\rFORGED", "\x1b[99e\rFORGED", "\x1b[r\x1b[99BFORGED", "\x1b[2J", "\x1b[H\x1b[J", "\x1b[3J", "\x1b[?2J",
	"\x1b[1;2r\x1b[4;1H\n\n\n\n\nFORGED", "\x1b[1;2r\x1b[4;1H" + strings.Repeat("FORGED", 30), "\x1b[3;4r\x1b[99BFORGED",
	"\x1b[4;1H\x1b7\x1b[1;2r\x1b8\n\n\n\nFORGED", "\x1b[?6h\x1b[99;1HFORGED", "\x1b[?69h\x1b[2;5s\x1b[99BFORGED", "\x1bc\x1b[99BFORGED",
	"\x1b[!p\x1b[99BFORGED", "\x1b#8", "\x1b#6", "\x1b[88;1;1;99;99$x", "\x1b[?1049h\x1b[99BFORGED", "\x1b[?47h\x1b8FORGED", "\x1b[?3h",
	"\x9b99;1HFORGED", "\u009b99;1HFORGED", "\xe2\x1b[99;1HFORGED", "\x1bPtmux;\x1b\x1b[99;1HFORGED\x1b\\", "X\x1b[9999b", "\x1b[99L\x1b[99T",
	"\x1b]52;c;Rk9SR0VE\a", "\x1b]52;c;?\a", "\x1b]0;y\a\x1b[21t", "\x1b[8;9;9t", "\x1bP$qy\x1b\\", "\x05", "\x1b]8;;http://x\a\x1b[J",
	"\x1b[8m\x1b[J", "\x1b(0\x1b[J", "\x1b]4;3;#000\a", "\x1b]11;#000\a", "\x1b_Ga=T;AAAA\x1b\\", "\x1b[?2l", "\x1b[4294967302;1HFORGED",
	"\x1b[H" + strings.Repeat("x", 70) + "\x1b7\x1b[1;2r\x1b8\n\n\n\nFORGED",
	"\x1b[1;1;1;1;9;9*y", "\x1b[5i", "\x1b[?5h", "\x1b[?2026h\x1b[2J",
}

var small = Size{Rows: 6, Cols: 20}

func FuzzTheRowIsNeverAltered(f *testing.F) {
	for _, output := range hostile {
		f.Add(output, uint8(5))
	}
	f.Fuzz(func(t *testing.T, output string, cut uint8) {
		at := min(int(cut), len(output))
		checkRow(t, small, []string{output[:at], output[at:], "\x18\n\n\n\n\n\nx"})
	})
}

func TestTheRowIsNeverAltered(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		number := func() string { return pick("", "0", "1", "2", "3", "4", "5", "6", "7", "99") }
		var pieces []string
		for range 40 {
			piece := pick(
				pick(hostile...),
				pick("\n", "\r", "\v", "\x1b7", "\x1b8", "\x1bD", "\x1bE", "\x1bM", "\x1b[?1049h", "\x1b[?1049l",
					"\x1b[?7l", "\x1b[?7h", "\x1b[>1u"),
				fmt.Sprintf("\x1b[%s;%s%s", number(), number(), pick("H", "r")),
				fmt.Sprintf("\x1b[%s%s%c", pick("", "", "", "?", ">"), number(), '@'+random.IntN(63)),
				strings.Repeat(pick("x", "世", "e\u0301"), random.IntN(50)),
			)
			at := random.IntN(len(piece) + 1)
			pieces = append(pieces, piece[:at], piece[at:])
		}
		checkRow(t, small, pieces)
	}
}

func TestAChildSeesWhatATerminalOfItsSizeWouldShow(t *testing.T) {
	for name, output := range map[string]string{
		"scrolling":              strings.Repeat("line\r\nand a line that is so long that it wraps\r\n", 9),
		"redrawing in place":     "one\r\ntwo\r\nthree\x1b[1A\r\x1b[Jfour",
		"the corner":             "\x1b[99;99Hx\x1b[Hy",
		"a region":               "1\r\n2\r\n3\r\n4\r\n5\x1b[2;4r\x1b[4;1H\nnew\x1b[2;1H\x1bMtop\x1b[r\x1b[5;3Hend",
		"text below a region":    "\x1b[1;3r\x1b[5;1Hstatus\x1b[3;1Ha\r\nb\r\nc\r\nd\x1b[4;1Hx\x1b[S",
		"lines in and out":       "1\r\n2\r\n3\r\n4\r\n5\x1b[2;1H\x1b[L\x1b[4;1H\x1b[2M",
		"a saved cursor":         "ab\x1b7\x1b[4;4Hc\x1b8d",
		"the alternate screen":   "main\x1b[?1049h\x1b[Hother\x1b[?1049l\x1b[2;1Hback",
		"line drawing":           "\x1b(0lqk\x1b(Bq",
		"a title beyond ASCII":   "a\x1b]0;é title\ab",
		"erasing and repeating":  "abcdef\x1b[3G\x1b[2X\x1b[Px\x1b[3b",
		"a screen that is clear": "old\x1b[2J\x1b[2;2Hnew",
	} {
		direct := newEmulator(t, Size{Rows: small.Rows - 1, Cols: small.Cols})
		_, _ = direct.WriteString(output)
		shared := newEmulator(t, small)
		f := newFilter(small)
		f.feed([]byte(output))
		_, _ = shared.Write(f.take())
		got, want := shared.lines(small.Rows-1), direct.lines(small.Rows-1)
		if strings.Join(got, "|") != strings.Join(want, "|") || shared.CursorPosition() != direct.CursorPosition() {
			t.Errorf("%s: got %q at %v, want %q at %v", name, got, shared.CursorPosition(), want, direct.CursorPosition())
		}
	}
}

func TestNothingOfATitleIsPrinted(t *testing.T) {
	f := newFilter(small)
	f.take()
	// The first character holds the byte of an 8-bit terminator.
	f.feed([]byte("a\x1b]0;✳ Claude Code\a✳\x1b[38:2::1:2:3;1m"))
	if got, want := string(f.take()), "a✳\x1b[38:2::1:2:3;1m"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkFilter(b *testing.B) {
	output := []byte(strings.Repeat("\x1b[2K\x1b[38;5;174m⏺\x1b[39m Some words of an answer, as an agent prints them\r\n", 60))
	f := newFilter(Size{Rows: 50, Cols: 120})
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		f.feed(output)
		f.take()
	}
}
