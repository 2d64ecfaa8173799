package process

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"behest/internal/panics"
)

const (
	// Silence is how long an agent goes on while its supervisor cannot learn whether it may.
	Silence = time.Minute
	// askEvery is how often a supervisor asks, and askSoonest the least time between two questions.
	askEvery   = time.Second
	askSoonest = 100 * time.Millisecond
)

// Stop is why a supervisor ends its process.
type Stop struct{ Why string }

func (s *Stop) Error() string { return s.Why }

// Supervise gives a context for a process, which can use its folders without passing the gate and so must be stopped
// from outside. The context ends with a [*Stop] as its cause once ask gives one, or has given nothing but other
// errors for [Silence], even if it hangs. Ask is called every second, and sooner on news.
func Supervise(ctx context.Context, news <-chan struct{}, ask func(context.Context) error) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	var failure atomic.Pointer[error]
	silence := time.AfterFunc(Silence, func() {
		defer panics.Recover(end)
		why := "Behest has not said for a minute whether it may go on"
		if err := failure.Load(); err != nil {
			why = fmt.Sprintf("%s (%v)", why, *err)
		}
		end(&Stop{why})
	})
	context.AfterFunc(ctx, func() { silence.Stop() })
	go func() {
		defer panics.Recover(func(err error) { end(&Stop{err.Error()}) })
		// Most programs end before the first question.
		for wait(ctx, askSoonest, nil) {
			err := ask(ctx)
			if stop, ok := errors.AsType[*Stop](err); ok {
				end(stop)
				return
			}
			if err != nil {
				failure.Store(&err)
			} else {
				failure.Store(nil)
				silence.Reset(Silence)
			}
			wait(ctx, askEvery-askSoonest, news)
		}
	}()
	return ctx, end
}

// wait returns after d or on news, and reports whether ctx is still live.
func wait(ctx context.Context, d time.Duration, news <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-news:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Stopped says why a supervisor has ended a context. It is empty if none has.
func Stopped(ctx context.Context) string {
	if stop, ok := errors.AsType[*Stop](context.Cause(ctx)); ok {
		return stop.Why
	}
	return ""
}
