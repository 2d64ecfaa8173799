//go:build real && linux && (amd64 || arm64)

package connectors

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"behest/internal/connector/broker"
	"behest/internal/server/home"
)

// replaceBubblewrap puts a script in its place, until restore is called. The script's folder is open to every user.
func replaceBubblewrap(t *testing.T, script string) (restore func()) {
	dir, err := os.MkdirTemp("/tmp", "probe")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	program := filepath.Join(dir, "bwrap")
	if err := os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if os.Chmod(program, 0o755) != nil || os.Chmod(dir, 0o777) != nil {
		t.Fatal("the script could not be opened to other users")
	}
	path := os.Getenv("PATH")
	t.Setenv("PATH", dir)
	return func() { t.Setenv("PATH", path) }
}

func TestRealOnlyAMachineWithNoSandboxRunsConnectorsInTheCore(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		inCore bool
	}{
		"too old":          {`echo 'bwrap: Unknown option --bind-fd' >&2; exit 1`, true},
		"no namespaces":    {`echo 'bwrap: No permissions to create new namespace' >&2; exit 1`, true},
		"killed":           {`kill -KILL $$`, false},
		"no word":          {`exit 1`, false},
		"out of processes": {`echo 'bwrap: Creating new namespace failed: Resource temporarily unavailable' >&2; exit 1`, false},
		"out of memory":    {`echo 'bwrap: Out of memory' >&2; exit 1`, false},
		"out of files":     {`echo 'bwrap: eventfd(): Too many open files' >&2; exit 1`, false},
	} {
		t.Run(name, func(t *testing.T) {
			restore := replaceBubblewrap(t, c.script)
			b := &Builder{confinement: newConfinement(home.Home(t.TempDir()))}
			conn, _, err := b.confinement.launcher("web", broker.Settings{Web: true})(t.Context())
			if err == nil {
				conn.Close()
			}
			if started := err == nil; started != c.inCore {
				t.Errorf("with no working sandbox, started is %t (%v)", started, err)
			}

			restore()
			if err := b.Unconfined(); (err != nil) != c.inCore {
				t.Errorf("once bubblewrap works, Unconfined gives %v", err)
			}
		})
	}
}

func TestRealOneOddFailureLeavesConnectorsConfined(t *testing.T) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Fatal(err)
	}
	replaceBubblewrap(t, `[ -e "$0.tried" ] && exec '`+bwrap+`' "$@"; : >"$0.tried"; echo 'bwrap: Broken pipe' >&2; exit 1`)
	b := &Builder{confinement: newConfinement(home.Home(t.TempDir()))}
	if err := b.Unconfined(); err != nil {
		t.Error(err)
	}
}
