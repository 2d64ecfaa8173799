//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"behest/internal/sandbox/sandboxtest"

	"github.com/creack/pty"
	"golang.org/x/term"
)

func TestRealATerminalIsPassedOnAndRestored(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		person, tty, err := pty.Open()
		check(t, err, pty.Setsize(person, &pty.Winsize{Rows: 24, Cols: 80}))
		defer person.Close()
		before := *must(term.GetState(int(tty.Fd())))

		spec := sh(`trap 'stty size' WINCH; trap 'echo interrupted >&2; exit 7' INT
			trap 'echo continued' CONT
			stty size >/dev/tty; read word; echo "got $word"; kill -TSTP 0; while :; do sleep .05; done`)
		spec.Stdin, spec.Stdout, spec.Terminal, spec.Time = tty, tty, true, 20*time.Second
		ended := make(chan string, 1)
		go func() { ended <- fmt.Sprint(Run(t.Context(), spec)) }()
		defer time.AfterFunc(30*time.Second, func() { tty.Close() }).Stop()
		screen := bufio.NewScanner(person)
		expect := func(words string) {
			t.Helper()
			for screen.Scan() {
				if strings.Contains(screen.Text(), words) {
					return
				}
			}
			t.Fatalf("the screen never showed %q; the run gave %s", words, <-ended)
		}

		expect("23 80") // The last row is Behest's.
		fmt.Fprint(person, "hello\r")
		expect("got hello")
		expect("continued") // It suspended itself, as Claude Code does at Ctrl-Z.
		check(t, pty.Setsize(person, &pty.Winsize{Rows: 30, Cols: 100}), syscall.Kill(os.Getpid(), syscall.SIGWINCH))
		expect("29 100")
		fmt.Fprint(person, "\x03")
		expect("interrupted")
		if got := <-ended; got != "7 <nil>" {
			t.Errorf("the run gave %s", got)
		}
		if *must(term.GetState(int(tty.Fd()))) != before {
			t.Error("the terminal was not restored")
		}
		fmt.Fprint(person, "next\n")
		if line, _ := bufio.NewReader(tty).ReadString('\n'); line != "next\n" {
			t.Errorf("the next program read %q", line)
		}
		tty.Close()
	})
}
