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
	"slices"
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
// command ran to its end; if not, the code is bubblewrap's. The watcher is nil for a child that has no totals.
func supervise(ctx context.Context, spec Spec, s *streams, watcher *watcher) (code int, ran bool, err error) {
	program, err := findBwrap(ctx)
	if err != nil && ctx.Err() != nil {
		return 0, false, nil //nolint:nilerr // The caller says why ctx has ended.
	}
	if err != nil {
		return 0, false, err
	}
	h := &handover{bwrap: program, user: childUser(spec.Reach), files: slices.Clone(spec.Inherit)}
	defer h.close()
	status, statusEnd, err := os.Pipe()
	if err != nil {
		return 0, false, err
	}
	defer status.Close()
	args := []string{"--json-status-fd", h.add(statusEnd, nil)}
	latch, err := newLatch()
	if err != nil {
		return 0, false, err
	}
	args = append(args, "--block-fd", h.add(latch, nil))
	bwrap, err := bubblewrap(spec, h, args)
	if err != nil {
		return 0, false, err
	}
	w, err := startWatchdog()
	if err != nil {
		return 0, false, err
	}
	defer w.stop()
	bwrap.Stdin, bwrap.Stdout, bwrap.Stderr = s.child[0], s.child[1], s.child[2]
	bwrap.SysProcAttr = &syscall.SysProcAttr{Credential: h.user.credential(), Setpgid: true, Pgid: w.group()}
	if watcher != nil && watcher.group != nil {
		bwrap.SysProcAttr.UseCgroupFD = true
		bwrap.SysProcAttr.CgroupFD = int(watcher.group.dir.Fd())
	}
	if err := bwrap.Start(); err != nil {
		return 0, false, &Unavailable{Reason: err.Error(), Fix: fixInstall + ", where every user can run it"}
	}
	// Whoever has the other end of one of these then sees its end as soon as the child has gone.
	statusEnd.Close()
	closeAll(spec.Inherit)
	keepReading := context.AfterFunc(ctx, func() { _ = status.SetReadDeadline(time.Now()) })
	defer keepReading()

	exited, err := follow(json.NewDecoder(status), watcher, func(t processTree) error {
		if err := t.limit(spec, h.user); err != nil {
			return err
		}
		if err := w.watch(t.pid); err != nil {
			return err
		}
		if err := complete(ctx, t, h, watcher); err != nil {
			return err
		}
		_, err := latch.Write([]byte{1})
		return err
	})
	if err != nil || ctx.Err() != nil {
		w.killGroup()
	}
	_ = bwrap.Wait() // The status says more.
	_, misplaced := errors.AsType[mountError](err)
	switch {
	case exited != nil:
		return *exited, true, nil
	case misplaced:
		return 0, false, err
	case err != nil && ctx.Err() == nil && !errors.Is(err, unix.ESRCH): // A first process that is gone has said why.
		return 0, false, &Unavailable{Reason: err.Error(), Fix: fixUnknown}
	case err != nil:
		return 1, false, nil
	}
	return exitCode(bwrap.ProcessState), false, nil
}

// complete waits for the sandbox to be built, finishes it, and starts its watcher if it has one.
func complete(ctx context.Context, t processTree, h *handover, watcher *watcher) error {
	if watcher == nil && !h.finish.needed() {
		return nil
	}
	if err := t.awaitBuilt(ctx, h.user); err != nil {
		return err
	}
	err := h.user.asOwner(func() error { return h.finish.do(child("/proc", t.pid)) })
	if err == nil && watcher != nil {
		err = watcher.start(ctx, t, h.user)
	}
	if err != nil && t.endsWithin(shortestPause) { // Bubblewrap has failed at its last steps, and says why.
		return unix.ESRCH
	}
	return err
}

// follow reads bubblewrap's reports: it has the first process released, and ends the tree once the reports
// end. It gives the command's exit code, or nil if none was reported.
func follow(reports *json.Decoder, watcher *watcher, release func(processTree) error) (*int, error) {
	var r report
	if reports.Decode(&r) != nil {
		return nil, nil //nolint:nilerr // Bubblewrap has failed, and its own words say why.
	}
	t, err := adopt(r.Init)
	if err != nil {
		return nil, err
	}
	defer t.end()
	if watcher != nil {
		defer watcher.halt()
	}
	defer t.kill() // It does not wait for a look that is under way.
	if err := release(t); err != nil {
		return nil, err
	}
	for r.ExitCode == nil {
		if reports.Decode(&r) != nil {
			break
		}
	}
	return r.ExitCode, nil
}

// bubblewrap prepares the command. Its options travel in a file, out of other users' sight.
func bubblewrap(spec Spec, h *handover, args []string) (*exec.Cmd, error) {
	more, err := optionsFor(spec, h)
	if err != nil {
		return nil, err
	}
	// Descriptors that this process inherited would pass through to the child.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, diagnose("close_range: "+err.Error(), os.DirFS("/"))
	}
	command := spec.inside()
	if spec.Self {
		command = append([]string{"/proc/self/fd/" + h.add(h.user.program())}, command...)
	}
	all := h.data([]byte(strings.Join(append(args, more...), "\x00") + "\x00"))
	cmd := exec.Command(h.bwrap.path, append([]string{"--args", all, "--"}, command...)...)
	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.ExtraFiles = h.files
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
