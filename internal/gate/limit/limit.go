// Package limit holds the limits that runs share: a record's lock, a connector's `parallel` and `rate`, the lines in
// which runs wait for those, and the meters of roles. Each is rows in the database, but for the lines.
//
// A call that has to wait its turn waits before its intent, and is decided afresh when the turn comes.
// So a crash leaves no doubt about it, and an ended grant stops it. Start at [Limiter.Queue].
package limit

import (
	"context"
	"errors"
	"sync"
	"time"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
	"behest/internal/upstream"
)

// MaxQueue is how long an agent or an approver waits for a turn.
const MaxQueue = 45 * time.Second

// LongWait is the longest that a queued run still counts as running.
const LongWait = 5 * time.Second

// Busy is the error of a call that would be allowed, and has to wait for others.
type Busy struct {
	Why string
	// For is the longest that it need wait before trying again.
	For time.Duration
	// Lasting has Codes if the wait is long enough for its run to count as waiting.
	Lasting entry.Subject
	// Pause is what is left of a wait that the upstream has asked for, or 0.
	Pause time.Duration
}

func (b *Busy) Error() string { return b.Why }

// AsBusy reports whether an error only asks for another try: it is a [*Busy], or [upstream.ErrOutdated], which needs no wait.
func AsBusy(err error) (*Busy, bool) {
	if errors.Is(err, upstream.ErrOutdated) {
		return &Busy{Why: upstream.ErrOutdated.Error()}, true
	}
	return errors.AsType[*Busy](err)
}

// Parts is what a limiter needs.
type Parts struct {
	// Store carries word of released holds between nodes.
	Store *store.Store
	// Now is the ledger's clock.
	Now func() time.Time
	// GaveWay is told when a run leaves a free turn at a connector to others.
	GaveWay func(connector, run string)
	// Life ends when the server stops, and every wait with it.
	Life context.Context
}

// Limiter gives out the turns at what runs share, and tells those who wait when one may have come free.
type Limiter struct {
	parts Parts
	// wanted holds, by name, a *wantedHold for each hold for which a call on this node waits.
	wanted sync.Map

	mu    sync.Mutex
	lines map[string]*line
	// freed is closed, and replaced, whenever a call gives up what it held.
	freed chan struct{}
}

// New makes a limiter.
func New(parts Parts) *Limiter {
	return &Limiter{parts: parts, lines: map[string]*line{}, freed: make(chan struct{})}
}

func (l *Limiter) free() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.freed)
	l.freed = make(chan struct{})
}

// Freed is closed when some call next gives up what it held. Take it before trying.
func (l *Limiter) Freed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.freed
}

// Retry calls try again, for up to [MaxQueue], as long as [AsBusy] holds for its error.
func (l *Limiter) Retry(ctx context.Context, try func() error) error {
	var end time.Time
	for {
		freed := l.Freed()
		err := try()
		busy, waits := AsBusy(err)
		if !waits {
			return err
		}
		if end.IsZero() {
			end = time.Now().Add(MaxQueue)
		}
		if left := time.Until(end); left > 0 {
			select {
			case <-freed:
				continue
			case <-time.After(min(busy.For, left)):
				continue
			case <-ctx.Done():
			case <-l.parts.Life.Done():
			}
		}
		return problem.Unavailable.Errorf("%s", busy.Why)
	}
}
