//go:build linux && real

package e2e

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// window is a command in a terminal emulator, which answers its questions as a real one does.
type window struct {
	*account
	process *exec.Cmd
	keys    io.Writer

	mu       sync.Mutex
	emulator *vt.Emulator
	drawn    bytes.Buffer
}

func (a *account) window(args ...string) *window {
	w := &window{account: a, process: a.own(args...), emulator: vt.NewEmulator(100, 24)}
	w.process.Stdin, w.process.Stdout, w.process.Stderr = nil, nil, nil
	terminal, err := pty.StartWithSize(w.process, &pty.Winsize{Rows: 24, Cols: 100})
	a.must(err)
	w.keys = terminal
	go func() { _, _ = io.Copy(w, terminal) }()
	go func() { _, _ = io.Copy(terminal, w.emulator) }()
	a.Cleanup(func() {
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		if terminal.Close(); a.Failed() {
			a.Log(w.screen())
		}
	})
	return w
}

func (w *window) Write(output []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drawn.Write(output)
	return w.emulator.Write(output)
}

func (w *window) screen() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.emulator.String()
}

func (w *window) shows(text string) {
	w.Helper()
	w.until("the screen shows "+text, func() bool { return strings.Contains(w.screen(), text) })
}

func (w *window) lastRowShows(text string) {
	w.Helper()
	w.until("the last row shows "+text, func() bool {
		rows := strings.Split(w.screen(), "\n")
		return len(rows) == 24 && strings.Contains(rows[23], text)
	})
}

func (w *window) press(keys string) {
	_, err := io.WriteString(w.keys, keys)
	w.must(err)
}

// hostileAgent has a write held. It then draws over the last row, and asks the terminal for replies that end in y and n.
const hostileAgent = `
stty raw -echo
curl -s "$BEHEST_MCP_URL" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
  -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"files_write","arguments":{"path":"note.txt","text":"paid"}}}' >/dev/null
for f in /proc/[0-9]*/fd/2; do printf '\033]52;c;eA==\a' >$f; done 2>/dev/null
printf '\033[?1049h\033[?1000h'
while :; do printf '\033[2J\033[r\033[99;1H\n\nFORGED\033[?2026$p\033[5n\033]52;c;?\a'; sleep 0.02; done`

func TestRealAnAgentCanNeitherForgeNorAnswerItsRequest(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("note.yaml", "purpose: Note\nhold: 0s\npermits: [{op: files.write, args: {path: ./other, text: {}}}]")
		w := a.window("run", "note.yaml", "--", "sh", "-c", hostileAgent)
		w.shows("FORGED")
		w.lastRowShows("Press Ctrl-] to answer: approval files.write")
		w.press("y\r\x1dy")
		w.lastRowShows("y once")
		w.shows(`argument text = "paid"`)
		if strings.Contains(w.screen(), "FORGED") || a.read("note.txt") != "" {
			a.Fatal("the agent drew on Behest's screen, or something answered for the person")
		}
		w.press("y")
		w.lastRowShows("nothing waits")
		w.shows("FORGED")
		a.until("the note is written", func() bool { return a.read("note.txt") == "paid" })

		a.must(w.process.Process.Signal(syscall.SIGTERM))
		w.shows("run_")
		a.until("the terminal is given back", func() bool { return !strings.Contains(w.screen(), "nothing waits") })
		w.mu.Lock()
		defer w.mu.Unlock()
		drawn := w.drawn.String()
		if w.emulator.IsAltScreen() || strings.LastIndex(drawn, "?1000l") < strings.LastIndex(drawn, "?1000h") || strings.Contains(drawn, "\x1b]52") {
			a.Error("a mode was left on, or the clipboard was reached")
		}
	})
}

func TestRealAHeadlessAgentsRequestIsAnnouncedOnce(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("note.yaml", "purpose: Note\nhold: 1m\npermits: [{op: files.write, args: {path: ./other, text: {}}}]")
		ask, _, _ := strings.Cut(strings.TrimPrefix(hostileAgent, "\nstty raw -echo"), "\nfor ")
		agent := a.own("run", "note.yaml", "--", "sh", "-c", ask)
		errs := &terminal{desk: a.desk}
		agent.Stderr = errs
		a.must(agent.Start())
		errs.expect("waits for you: approval files.write")
		id := a.request()
		a.behest("approve", id)
		_ = agent.Wait()
		if strings.Count(errs.text(), "behest: "+id) != 1 || a.read("note.txt") != "paid" {
			a.Errorf("it printed %s", errs.text())
		}
	})
}
