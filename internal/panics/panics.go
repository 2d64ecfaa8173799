// Package panics keeps a panic to the work that met it, where it would otherwise end the process and every run in it.
// Each is logged with its stack, and becomes an error that proves nothing about what the work had done by then.
//
// A goroutine that somebody waits for defers [Recover] or [Into]. One that nobody waits for is started with [Go] or
// wrapped in [Guard], and one that must keep running in [Restart]. A test in e2e/structure holds the server to that.
package panics

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// The pause before a restart doubles from the first to the longest, so that work which always panics cannot fill the log.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = time.Minute
)

// Error is a panic that was stopped. It wraps nothing, even if the panic's value was an error.
type Error struct {
	value string
	// where is a function and a line. A broker has no log, so this is all that is known of a panic there.
	where string
}

func (e *Error) Error() string {
	return fmt.Sprintf("Behest met a bug of its own (panic in %s: %s)", e.where, e.value)
}

// Recover stops a panic and gives it to failed. It must itself be deferred.
func Recover(failed func(error)) {
	if value := recover(); value != nil {
		failed(report(value))
	}
}

// Into stops a panic and stores it in err. It must itself be deferred.
func Into(err *error) {
	if value := recover(); value != nil {
		*err = report(value)
	}
}

// Catch calls f, and gives its panic as an error.
func Catch(f func()) (err error) {
	defer Into(&err)
	f()
	return nil
}

// Guard gives a function that calls f, and only logs its panic.
func Guard(f func()) func() {
	return func() { _ = Catch(f) }
}

// Go runs f on a goroutine of its own, and only logs its panic.
func Go(f func()) { go Guard(f)() }

// Restart gives a function that calls f again after each panic, until f returns or ctx ends.
func Restart(ctx context.Context, f func(context.Context)) func() {
	return func() {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			if err := Catch(func() { f(ctx) }); err == nil {
				return
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	}
}

func report(value any) error {
	err := &Error{value: fmt.Sprintf("%.200s", fmt.Sprint(value)), where: origin()}
	slog.Error("a panic was stopped; please report it", "error", err, "stack", string(debug.Stack()))
	return err
}

// origin names the innermost function on the stack that is neither the runtime's nor one that handles the panic.
func origin() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	raised := false
	for {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if raised && !inRuntime || !more {
			return fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line)
		}
		raised = raised || frame.Function == "runtime.gopanic"
	}
}
