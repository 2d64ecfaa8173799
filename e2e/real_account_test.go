//go:build linux && real

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// ordinaryID is the user and group that root's tests change to.
const ordinaryID = 65534

// account is a desk whose server and agents belong to one user. That user's HOME and TMPDIR are beside the desk.
type account struct {
	*desk
	root string
	// credential is nil for the user who runs the tests.
	credential *syscall.Credential
}

// eachAccount runs a test as the current user and, if that is root, as an ordinary user too.
func eachAccount(t *testing.T, test func(*account)) {
	t.Parallel()
	t.Run("self", func(t *testing.T) { test(newAccount(t, nil)) })
	if os.Geteuid() == 0 {
		t.Run("ordinary", func(t *testing.T) { test(newAccount(t, &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID})) })
	}
}

func newAccount(t *testing.T, credential *syscall.Credential) *account {
	t.Parallel()
	// A test's own folder is closed to other users, and too deep for a socket's name.
	root, err := os.MkdirTemp("", "behest-e2e-")
	if err != nil {
		t.Fatal(err)
	}
	a := &account{&desk{t, filepath.Join(root, "work"), home.Home(filepath.Join(root, "home"))}, root, credential}
	t.Cleanup(func() { a.must(errors.Join(closeHome(a.home, t.Failed()), os.RemoveAll(root))) })
	a.must(errors.Join(furnish(a.dir, a.home), os.Mkdir(a.path("../user"), 0o700), os.Mkdir(a.path("../tmp"), 0o700), os.Chmod(filepath.Dir(binary), 0o755)))
	if credential != nil {
		a.output("chown", "-R", fmt.Sprintf("%d:%d", credential.Uid, credential.Gid), root)
	}
	// Whoever starts the server owns it. The desk's own commands then only talk to it.
	a.exits(0, "runs")
	return a
}

// put writes a file that the account can read.
func (a *account) put(name, format string, values ...any) {
	a.Helper()
	a.must(os.WriteFile(a.path(name), fmt.Appendf(nil, format, values...), 0o644))
}

// own prepares one of the account's commands.
func (a *account) own(args ...string) *exec.Cmd {
	c := a.command(binary, args...)
	c.Env = append(c.Env, "HOME="+a.path("../user"), "TMPDIR="+a.path("../tmp"), "INHERITED_SECRET=set")
	c.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return c
}

// exits runs a command of the account's, and gives its JSON.
func (a *account) exits(code int, command string, args ...string) gjson.Result {
	a.Helper()
	c := a.own(append([]string{command, "--json"}, args...)...)
	// A file, unlike a pipe, is not waited for when a process that outlives the command holds it.
	errs, err := os.CreateTemp(a.root, "errors")
	a.must(err)
	defer errs.Close()
	c.Stderr = errs
	out, _ := c.Output()
	if c.ProcessState.ExitCode() != code {
		a.Fatalf("%s: %s, want %d\n%s%s", c, c.ProcessState, code, out, a.read("../"+filepath.Base(errs.Name())))
	}
	return gjson.ParseBytes(out)
}
