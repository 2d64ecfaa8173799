//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A report is one line of bubblewrap's status. It gives an exit code only if the command started.
type report struct {
	Init     int  `json:"child-pid"`
	ExitCode *int `json:"exit-code"`
}

// supervise takes one sandbox from start to end, on a thread of its own. It says whether the
// command ran to its end; if not, the code is bubblewrap's.
func supervise(ctx context.Context, spec Spec, v view, s *streams) (code int, ran bool, err error) {
	h := &handover{user: childUser()}
	defer h.close()
	status, statusEnd, err := os.Pipe()
	if err != nil {
		return 0, false, err
	}
	defer status.Close()
	args := []string{"--json-status-fd", h.add(statusEnd, nil)}
	release, err := newLatch()
	if err != nil {
		return 0, false, err
	}
	args = append(args, "--block-fd", h.add(release, nil))
	bwrap, err := bubblewrap(spec, v, h, args)
	if err != nil {
		return 0, false, err
	}
	w, err := startWarden()
	if err != nil {
		return 0, false, err
	}
	defer w.dismiss()
	bwrap.Stdin, bwrap.Stdout, bwrap.Stderr = s.child[0], s.child[1], s.child[2]
	bwrap.SysProcAttr = &syscall.SysProcAttr{Credential: h.user.credential(), Setpgid: true, Pgid: w.group()}
	if err := bwrap.Start(); err != nil {
		return 0, false, &Unavailable{Reason: err.Error(), Fix: fixInstall + ", where every user can run it"}
	}
	statusEnd.Close()
	defer context.AfterFunc(ctx, func() { _ = status.SetReadDeadline(time.Now()) })()

	var r report
	reports := json.NewDecoder(status)
	if reports.Decode(&r) == nil {
		var t tree
		if t, err = adopt(r.Init); err == nil {
			defer t.end()
			if err = t.limit(spec, h.user); err == nil {
				err = w.watch(r.Init)
			}
		}
		if err == nil {
			_, err = release.Write([]byte{1})
		}
		for err == nil && r.ExitCode == nil && reports.Decode(&r) == nil {
			continue
		}
	}
	if err != nil || ctx.Err() != nil {
		w.killGroup()
	}
	_ = bwrap.Wait() // The status says more.
	switch {
	case r.ExitCode != nil:
		return *r.ExitCode, true, nil
	case err != nil && !errors.Is(err, unix.ESRCH): // A first process that is gone has said why.
		return 0, false, &Unavailable{Reason: err.Error(), Fix: fixUnknown}
	case err != nil:
		return 1, false, nil
	}
	return exitCode(bwrap.ProcessState), false, nil
}

// bubblewrap prepares the command. Its options travel in a file, out of other users' sight.
func bubblewrap(spec Spec, v view, h *handover, args []string) (*exec.Cmd, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, &Unavailable{Reason: "bubblewrap (bwrap) is not on the PATH", Fix: fixInstall}
	}
	// Descriptors that this process inherited would pass through to the child.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, diagnose("close_range: "+err.Error(), os.DirFS("/"))
	}
	rules, err := encode(filter(h.user.standIn))
	if err != nil {
		return nil, fmt.Errorf("assembling the seccomp filter: %w", err)
	}
	args = append(args, "--seccomp", h.data(rules))
	args = append(args, options(spec, v, h)...)
	all := h.data([]byte(strings.Join(args, "\x00") + "\x00"))
	cmd := exec.Command(path, append([]string{"--args", all, "--"}, spec.inside()...)...)
	cmd.Env, cmd.Dir, cmd.ExtraFiles = []string{}, "/", h.files
	return cmd, h.err
}

// newLatch gives both ends of a pipe as one file. Bubblewrap holds the command back until a read
// of it returns, and would take the end of an ordinary pipe, at Behest's death, for a release.
func newLatch() (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	defer w.Close()
	return os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", r.Fd()), os.O_RDWR, 0)
}

func exitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
