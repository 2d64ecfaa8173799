package gate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
)

// backlog is how many reports of progress wait for a caller. Later ones are dropped.
const backlog = 16

// line joins a flight's upstream with those who wait for it. It is the flight's [connector.Caller].
type line struct {
	gate     *Gate
	flight   *flight
	progress chan Progress
	waiters  atomic.Int32

	asking sync.Mutex
	// asked is closed once the call has put a question to a person.
	asked     chan struct{}
	noteAsked func()

	// overdue puts the call in doubt at due, and cutOff stops listening for it. Both stand still while a person is asked.
	overdue, cutOff *time.Timer
	due             time.Time
}

func (g *Gate) newLine(f *flight) *line {
	l := &line{gate: g, flight: f, progress: make(chan Progress, backlog), asked: make(chan struct{})}
	l.noteAsked = sync.OnceFunc(func() { close(l.asked) })
	return l
}

// start runs the flight's clock.
func (l *line) start() (stop func()) {
	g, f := l.gate, l.flight
	l.due = time.Now().Add(f.timeout)
	l.overdue = time.AfterFunc(f.timeout, func() {
		g.spawn(func() { g.conclude(f, nil, fmt.Errorf("no answer came within %s", f.timeout.Round(time.Millisecond))) })
	})
	l.cutOff = time.AfterFunc(f.timeout+lateGrace, func() { f.cancel(context.DeadlineExceeded) })
	return func() { l.overdue.Stop(); l.cutOff.Stop() }
}

func (l *line) pause() (resume func()) {
	if !l.overdue.Stop() {
		return func() {}
	}
	l.cutOff.Stop()
	left := time.Until(l.due)
	return func() {
		l.due = time.Now().Add(left)
		l.overdue.Reset(left)
		l.cutOff.Reset(left + lateGrace)
	}
}

// Report passes progress on to whoever waits.
func (l *line) Report(p Progress) {
	p.Message = fmt.Sprintf("%.500s", l.gate.scrub(p.Message))
	select {
	case l.progress <- p:
	default:
	}
}

// wait stays until the flight is over or stop is ready, and reports which.
func (l *line) wait(ctx context.Context, stop <-chan struct{}) (over bool, _ error) {
	listener, _ := ctx.Value(listenerKey{}).(Listener)
	progress := l.progress
	if listener.Progress == nil {
		progress = nil
	}
	l.waiters.Add(1)
	defer l.waiters.Add(-1)
	for cancelled := listener.Cancelled; ; {
		select {
		case p := <-progress:
			listener.Progress(p)
		case <-cancelled:
			cancelled = nil
			l.cancel()
		case <-stop:
			return false, nil
		case <-ctx.Done():
			if listener.LeavingCancels {
				l.cancel()
			}
			return false, ctx.Err()
		case <-l.flight.over:
			for {
				select {
				case p := <-progress:
					listener.Progress(p)
				default:
					return true, nil
				}
			}
		}
	}
}

// cancel stops a read that nothing hangs on. A write goes on to a known outcome, and so does a read whose
// answer may be asked for again: one with a key, another waiter, or a person's approval or answer behind it.
func (l *line) cancel() {
	f := l.flight
	select {
	case <-l.asked:
	default:
		if f.op.Effect == operation.Read && f.op.Price == nil && f.effect.Request == nil && f.effect.Call.Key == "" && l.waiters.Load() == 1 {
			f.cancel(connector.ErrCancelled)
		}
	}
}
