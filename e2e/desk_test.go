//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// patience bounds every wait. Only a test that is about to fail uses it up.
const patience = 90 * time.Second

const anyPort = "listen: 127.0.0.1:0\n"

// comesTrue polls a condition.
func comesTrue(condition func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

// signalServer ends the home's server, if it has one, and waits until it has let go of the home.
func signalServer(h home.Home, signal syscall.Signal) error {
	var pid int
	if !comesTrue(func() bool { pid = h.Address().PID; return pid != 0 || !h.Taken() }) {
		return errors.New("the server never announced itself")
	}
	if !h.Taken() {
		return nil
	}
	if err := syscall.Kill(pid, signal); err != nil {
		return err
	}
	// A command that follows a run starts the next server at once.
	if !comesTrue(func() bool { now := h.Address().PID; return !h.Taken() || now != 0 && now != pid }) {
		return errors.New("the server did not end")
	}
	return nil
}

// desk is a copy of the invoices example, with a home of its own.
type desk struct {
	*testing.T
	dir  string
	home home.Home
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	return newSerialDesk(t)
}

// newSerialDesk is for a test whose result another needs.
func newSerialDesk(t *testing.T) *desk {
	root, err := filepath.EvalSymlinks(t.TempDir())
	d := &desk{t, filepath.Join(root, "work"), home.Home(filepath.Join(root, "home"))}
	d.must(errors.Join(err, furnish(d.dir, d.home)))
	t.Cleanup(func() { d.must(closeHome(d.home, t.Failed())) })
	return d
}

// furnish copies the example without the orders of anyone's earlier run, and keeps the server off the usual port.
func furnish(dir string, h home.Home) error {
	return errors.Join(os.CopyFS(dir, os.DirFS("../examples/invoices")), os.RemoveAll(filepath.Join(dir, "outbox")),
		h.Create(), h.Write(home.Config, anyPort))
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) until(what string, condition func() bool) {
	d.Helper()
	if !comesTrue(condition) {
		d.Fatalf("gave up waiting until %s", what)
	}
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, text string) {
	d.Helper()
	d.must(os.WriteFile(d.path(name), []byte(text), 0o600))
}

// read gives nothing for a file that is missing.
func (d *desk) read(name string) string {
	text, _ := os.ReadFile(d.path(name))
	return string(text)
}

// command dies with the test.
func (d *desk) command(program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(d.Context(), program, args...)
	c.Dir, c.WaitDelay = d.dir, time.Second
	c.Env = append(os.Environ(), "BEHEST_HOME="+string(d.home), "BEHEST_URL=", "BEHEST_TOKEN=")
	return c
}

func (d *desk) output(program string, args ...string) string {
	d.Helper()
	var errs bytes.Buffer
	c := d.command(program, args...)
	c.Stderr = &errs
	out, err := c.Output()
	if err != nil {
		d.Fatalf("%s: %v\n%s%s", c, err, out, &errs)
	}
	return string(out)
}

// behest runs a command that must succeed, and gives its JSON.
func (d *desk) behest(args ...string) gjson.Result {
	d.Helper()
	return gjson.Parse(d.output(binary, append(args, "--json")...))
}

// outcome gives the JSON of a command that may fail.
func (d *desk) outcome(args ...string) gjson.Result {
	out, _ := d.command(binary, append(args, "--json")...).Output()
	return gjson.ParseBytes(out)
}

// request waits for an open request, and gives its id.
func (d *desk) request() (id string) {
	d.Helper()
	d.until("a request is open", func() bool { id = d.behest("requests").Get("0.id").Str; return id != "" })
	return id
}

func (d *desk) crash() {
	d.Helper()
	if !d.home.Taken() {
		d.Fatal("there is no server to kill")
	}
	d.must(signalServer(d.home, syscall.SIGKILL))
}

// want checks pairs of a gjson path and its text.
func (d *desk) want(in gjson.Result, pairs ...string) {
	d.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := in.Get(pairs[i]).String(); got != pairs[i+1] {
			d.Fatalf("%s is %q, want %q, in\n%s", pairs[i], got, pairs[i+1], in.Raw)
		}
	}
}

// sentOnce checks that the ledger has one intent of a run for an operation.
func (d *desk) sentOnce(run, op string) {
	d.Helper()
	d.want(d.behest("log", run), `#(kind=="call.intent")#|#(op=="`+op+`")#|#`, "1")
}
