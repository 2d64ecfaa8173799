//go:build unix

package tty

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/creack/pty"
	"golang.org/x/term"
)

type recorder struct {
	sync.Mutex
	bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.Buffer.Write(p)
}

// take gives what has been written since it was last called, once all else waits.
func (r *recorder) take() string {
	synctest.Wait()
	r.Lock()
	defer r.Unlock()
	defer r.Reset()
	return r.String()
}

// desk is a started terminal, whose visitor leaves at a q.
type desk struct {
	*Terminal
	screen, visitor recorder
	keys            *io.PipeWriter
}

func atDesk(t *testing.T, test func(*testing.T, *desk)) {
	outer, inner, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer outer.Close()
	defer inner.Close()
	before, _ := term.GetState(int(inner.Fd()))
	synctest.Test(t, func(t *testing.T) {
		d := &desk{}
		d.Terminal = New(inner, &d.screen, func(ctx context.Context, input <-chan []byte, _ io.Writer) {
			for {
				select {
				case keys := <-input:
					if _, _ = d.visitor.Write(keys); string(keys) == "q" {
						return
					}
				case <-ctx.Done():
					return
				}
			}
		})
		if err := d.Start(func(Size) {}); err != nil {
			t.Fatal(err)
		}
		keyboard, keys := io.Pipe()
		d.keys = keys
		go d.Relay(keyboard)
		defer keys.Close()
		test(t, d)
	})
	if after, _ := term.GetState(int(inner.Fd())); *after != *before {
		t.Error("the terminal is still raw")
	}
}

func (d *desk) press(reads ...string) {
	for _, keys := range reads {
		_, _ = io.WriteString(d.keys, keys)
		synctest.Wait()
	}
}

func (d *desk) childsInput() string {
	d.keys.Close()
	input, _ := io.ReadAll(d.Terminal)
	return string(input)
}

func TestAVisitorGetsNothingThatTheChildProvoked(t *testing.T) {
	for _, key := range []string{"\x1d", "\x1b[93;5u", "\x1b[93;133:1u", "\x1b[27;5;93~"} {
		atDesk(t, func(t *testing.T, d *desk) {
			d.press("a\x1d")
			d.Show(waiting, true)
			_, _ = io.WriteString(d, "\x1b[5n\x1b[?2026$p")
			d.press("b"+key+"y", "y", "\x1b[0", "n", "\x1b[?2026;2$", "y", statusReply)
			go func() { _, _ = io.WriteString(d, "PAUSED") }()
			d.press("r")
			if got := d.visitor.take(); got != "r" || strings.Contains(d.screen.take(), "PAUSED") {
				t.Errorf("the visitor got %q, or the child drew over it", got)
			}
			d.press("q", "c")
			if !strings.Contains(d.screen.take(), "PAUSED") {
				t.Error("the child's output was lost")
			}
			d.Close()
			if got := d.childsInput(); got != "a\x1dbc" {
				t.Errorf("the child got %q", got)
			}
		})
	}
}

func TestAChildThatReadsNothingCannotKeepTheKey(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		d.Show(waiting, false)
		for range maxUnread + 1 {
			d.route([]byte("x"))
		}
		d.press("\x1d", statusReply, "y")
		if got := d.visitor.take(); got != "y" {
			t.Errorf("the visitor got %q", got)
		}
		d.Close()
		if got := len(d.childsInput()); got != maxUnread {
			t.Errorf("%d reads were kept for the child", got)
		}
	})
}

func TestEveryModeIsTakenBackEvenDuringAVisit(t *testing.T) {
	atDesk(t, func(t *testing.T, d *desk) {
		d.Show(waiting, false)
		_, _ = io.WriteString(d, "\x1b[?1049;1000;2004h\x1b[?25l\x1b[>1u\x1b[>4;2m\x1b=\x1b[4h\x1b[5 q\x1b[2;5r\x1b[c")
		d.press("\x1d", statusReply)
		d.screen.take()
		d.Close()
		d.press("\x1b[?62c")
		drawn := d.screen.take()
		for on, off := range map[string]string{
			"?1049h": "?1049l", "?1000h": "?1000l", "?2004h": "?2004l", "?25l": "?25h", "=1;1u": ";1u", ">4;2m": ">4;0m",
			"\x1b=": "\x1b>", "[4h": "[4l", "5 q": "0 q", "1;23r": "[r",
		} {
			if strings.LastIndex(drawn, off) <= strings.LastIndex(drawn, on)+len(on)-1 {
				t.Errorf("%q is not taken back in %q", on, drawn)
			}
		}
		if got := d.childsInput(); got != "" {
			t.Errorf("the child got %q", got)
		}
	})
}
