//go:build unix

package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// terminal is a command on a real pseudo-terminal.
type terminal struct {
	*desk
	process *exec.Cmd
	keys    *os.File
	closed  chan struct{}

	mu     sync.Mutex
	screen bytes.Buffer
	// seen is how much of the screen has been matched.
	seen int
}

func (d *desk) terminal(args ...string) *terminal { return d.terminalOf(d.command(binary, args...)) }

func (d *desk) terminalOf(process *exec.Cmd) *terminal {
	t := &terminal{desk: d, process: process, closed: make(chan struct{})}
	var err error
	t.keys, err = pty.StartWithSize(t.process, &pty.Winsize{Rows: 50, Cols: 200})
	d.must(err)
	go func() { _, _ = io.Copy(t, t.keys); close(t.closed) }()
	d.Cleanup(func() {
		if _, _ = t.process.Wait(), t.keys.Close(); d.Failed() {
			d.Log(t.text())
		}
	})
	return t
}

func (t *terminal) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(text)
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(t.screen.String(), "\r\n", "\n")
}

// expect waits for text that comes after all that was expected before.
func (t *terminal) expect(text string) {
	t.Helper()
	t.until("the terminal shows "+text, func() bool { return strings.Contains(t.text()[t.seen:], text) })
	t.seen += strings.Index(t.text()[t.seen:], text) + len(text)
}

func (t *terminal) press(keys string) {
	t.Helper()
	_, err := t.keys.WriteString(keys)
	t.must(err)
}

func (t *terminal) exits(code int) {
	t.Helper()
	t.until("the command ends", func() bool {
		select {
		case <-t.closed:
			return true
		default:
			return false
		}
	})
	if _ = t.process.Wait(); t.process.ProcessState.ExitCode() != code {
		t.Fatalf("%s, want %d", t.process.ProcessState, code)
	}
}

func (d *desk) ordered(want bool) {
	d.Helper()
	if order := d.read("outbox/advance.json"); strings.Contains(order, "2500") != want {
		d.Fatalf("an order is wanted: %t; the outbox has %q", want, order)
	}
}

const prompt = "Approve? [y/n] "

func TestRunAsksAtTheTerminal(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(*terminal)
		exit   int
	}{
		"yes": {func(t *terminal) { t.press("y\n") }, 0},
		"no":  {func(t *terminal) { t.press("n\n") }, 1},
		"nothing else is an answer": {func(t *terminal) {
			for _, keys := range []string{"\n", "yes, but\n"} {
				t.press(keys)
				t.expect(prompt)
			}
			t.press("No\n")
		}, 1},
		"yes from elsewhere": {func(t *terminal) { id := t.request(); t.behest("approve", id); t.expect(id + " was ") }, 0},
		"no from elsewhere":  {func(t *terminal) { t.behest("deny", t.request()) }, 1},
		"end of input is no answer": {func(t *terminal) {
			t.press("\x04")
			t.expect("Waiting for an answer from elsewhere")
			t.behest("approve", t.request())
		}, 0},
		"yes after the server is killed": {func(t *terminal) {
			t.crash()
			t.expect("starting it again")
			t.expect(prompt)
			t.press("y\n")
		}, 0},
		"an interrupt leaves the run waiting": {func(t *terminal) {
			t.press("\x03")
			t.expect("behest cancel run_")
			t.want(t.behest("runs"), "0.state", "waiting")
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			run := newDesk(t).terminal("run", "approval.yaml")
			run.expect(`"amount":2500`)
			run.expect(prompt)
			run.ordered(false)
			c.answer(run)
			run.exits(c.exit)
			run.ordered(c.exit == 0)
		})
	}
}

func TestAYesTypedBeforeTheQuestionApprovesNothing(t *testing.T) {
	d := newDesk(t)
	d.behest("runs")
	// The stopped server holds the question back until the keys are in.
	pid := d.home.Address().PID
	d.must(syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	run := d.terminal("run", "approval.yaml")
	run.press("y\n")
	run.expect("y\n")
	d.must(syscall.Kill(pid, syscall.SIGCONT))
	run.expect(prompt)
	run.press("n\n")
	run.exits(1)
	d.ordered(false)
}

func TestRunDoesNotUndoAStop(t *testing.T) {
	run := newDesk(t).terminal("run", "approval.yaml")
	run.expect(prompt)
	run.behest("stop")
	run.expect("goes on when the server does")
	if run.exits(1); run.home.Taken() {
		t.Fatal("the server was started again")
	}
}

func TestAnExportToTheTerminalIsEscaped(t *testing.T) {
	d := newDesk(t)
	d.write("inbox/INV-2000.json", `{"number": "\u009b2J\u202e", "supplier": "", "iban": "", "total": 1, "currency": "EUR"}`)
	d.behest("run", "task.yaml")
	export := d.terminal("export", "-")
	if export.exits(0); unsafeText.MatchString(export.text()) || !strings.Contains(export.text(), `\u009b2J\u202e`) {
		t.Fatal("the invoice's number is not shown as escapes")
	}
}

func TestCommandsRaceToStartOneServer(t *testing.T) {
	d := newDesk(t)
	// First in a new home, then where a killed server has left its address.
	for _, servers := range []string{"1", "2", "3"} {
		var racers []*terminal
		for range 8 {
			racers = append(racers, d.terminal("run", "task.yaml", "--key", "same"))
		}
		for _, racer := range racers {
			racer.exits(0)
		}
		d.want(d.behest("runs"), "#", "1")
		d.want(d.behest("log", "home"), `#(kind=="home.served")#|#`, servers)
		d.crash()
	}
}
