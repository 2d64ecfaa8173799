//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"behest/internal/panics"
)

// cannotStart is the exit code of a command that could not be started, as in a shell.
const cannotStart = 127

// Run runs the command and returns once its whole process tree and its files are gone. A command
// that a signal ended exits with 128 plus the signal's number. The tree also dies with this
// process, however that ends.
//
// With an error the code is -1. The error is [ErrTime], [ErrOutput], [ErrTotal], ctx's, an [*Unavailable],
// or says what is wrong with spec; in the last two cases nothing ran.
func Run(ctx context.Context, spec Spec) (exitCode int, err error) {
	defer closeAll(spec.Inherit)
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	if err := spec.check(); err != nil {
		return -1, err
	}
	spec.Limits = spec.withDefaults()

	if len(spec.Ports) > 0 {
		relayed, err := openPorts(spec.Ports)
		if err != nil {
			return -1, err
		}
		defer relayed.close()
		spec.Inherit = append(slices.Clone(spec.Inherit), relayed.inner)
	}

	limited, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if spec.Time > 0 {
		timer := time.AfterFunc(spec.Time, func() { stop(ErrTime) })
		defer timer.Stop()
	}
	var watcher *watcher
	if spec.Reach == Enclosed {
		watcher, err = newWatcher(limited, spec, stop)
		if err != nil {
			return -1, err
		}
		defer watcher.close()
	}
	s, err := connect(spec, stop)
	if err != nil {
		return -1, err
	}
	var ran bool
	onOwnThread(func() {
		defer panics.Into(&err)
		exitCode, ran, err = supervise(limited, spec, s, watcher)
	})
	stderr := s.finish()
	if watcher != nil && limited.Err() == nil {
		if passed := watcher.verdict(limited); passed != nil {
			stop(passed)
		}
	}

	switch cause := context.Cause(limited); {
	case err != nil:
		return -1, err
	case errors.Is(cause, ErrTotal):
		return -1, cause
	case ran && !s.output.exceeded:
		return exitCode, nil
	case ctx.Err() != nil:
		return -1, ctx.Err()
	case cause != nil:
		return -1, cause
	case exitCode > 128: // Something outside killed bubblewrap, and the command with it.
		return exitCode, nil
	case strings.HasPrefix(stderr, "bwrap: execvp "):
		return cannotStart, nil
	case strings.HasPrefix(stderr, "bwrap: Can't chdir "):
		return -1, fmt.Errorf("%s is not a folder that the sandbox can see", spec.Dir)
	}
	return -1, diagnose(stderr, os.DirFS("/"))
}

// onOwnThread runs f on a thread that lives exactly as long as f. A child's death signal follows
// the thread that started it, and a stage must never be seen by another goroutine.
func onOwnThread(f func()) {
	done := make(chan struct{})
	panics.Go(func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The runtime cannot end the main thread. While it is held here, f gets another.
		defer runtime.UnlockOSThread()
		onOwnThread(f)
	})
	<-done
}
