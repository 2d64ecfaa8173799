//go:build unix

package mcp

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// witness makes a named pipe. Each watch of it ends when all who opened it have died.
func witness(t *testing.T) (path string, watch func() <-chan error) {
	path = filepath.Join(t.TempDir(), "witness")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path, func() <-chan error {
		gone := make(chan error, 1)
		go func() {
			pipe, err := os.Open(path)
			if err == nil {
				_, err = io.Copy(io.Discard, pipe)
				pipe.Close()
			}
			gone <- err
		}()
		return gone
	}
}

func TestRestartsLeaveNoProcess(t *testing.T) {
	path, watch := witness(t)
	s := connect(t, wrapped(path))
	for restarts := 10; restarts >= 0; restarts-- {
		gone := watch()
		pid, _ := strconv.Atoi(s.text("pid", `{}`))
		keeper, err := syscall.Getpgid(pid)
		equal(t, "finding the keeper", err, nil)
		if restarts > 0 {
			equal(t, "outcome", outcome(s.do("die", `{}`)), "in doubt")
		} else {
			s.Close()
		}
		equal(t, "the witness", receive(t, gone), nil)
		equal(t, "the keeper", syscall.Kill(keeper, 0), error(syscall.ESRCH))
	}
}

func TestKilledBehestLeavesNoProcess(t *testing.T) {
	path, watch := witness(t)
	gone := watch()
	behest := exec.CommandContext(t.Context(), os.Args[0])
	behest.Env = environment(map[string]string{"PART": "behest", "WITNESS": path})
	stdout, _ := behest.StdoutPipe()
	if err := behest.Start(); err != nil {
		t.Fatal(err)
	}
	connected, _ := bufio.NewReader(stdout).ReadString('\n')
	equal(t, "connecting", connected, "<nil>\n")
	equal(t, "killing", behest.Process.Kill(), nil)
	_ = behest.Wait()
	equal(t, "the witness", receive(t, gone), nil)
}
