package gate

import (
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/pace"
	"behest/internal/record/entry"
)

// What Behest does by itself, as the state of a home.repair entry.
const (
	opened  = "opened"
	closed  = "closed"
	lowered = "lowered"
	raised  = "raised"
	lifted  = "lifted"
	paused  = "paused"
	shared  = "shared"
)

// noteEvery parts two entries of one action on one connector.
const noteEvery = time.Minute

// upstream is what this node has learnt of a connector. As with TCP, each node adapts to what it meets itself.
type upstream struct {
	// suspect means that it may have a row in outages.
	suspect  atomic.Bool
	listed   atomic.Pointer[listed]
	probing  singleflight.Group
	inFlight atomic.Int32

	mu    sync.Mutex
	limit pace.Limit
	// why is the cause of the limit's last fall, and pause the end of the wait that the upstream asked for.
	why   string
	pause time.Time
	notes map[string]*note
}

// note is when an action last had an entry, and how often it has been taken since.
type note struct {
	at    time.Time
	times int
}

func (g *Gate) upstream(name string) *upstream {
	u, known := g.upstreams.Load(name)
	if !known {
		u, _ = g.upstreams.LoadOrStore(name, &upstream{notes: map[string]*note{}})
	}
	return u.(*upstream)
}

func (u *upstream) with(f func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f()
}

// bounds gives the limit on calls at once, or 0, and when the next call may be sent.
func (u *upstream) bounds(now time.Time) (most int, pause time.Time) {
	u.with(func() { most, pause = u.limit.Most(now), u.pause })
	return most, pause
}

func repair(action, connector string) entry.Subject {
	return entry.Subject{Kind: entry.HomeRepair, State: action, Op: connector}
}

// note records an action in the background, unless the same has just been. The next entry counts those left out.
func (g *Gate) note(subject entry.Subject, details map[string]any) {
	u, now, due := g.upstream(subject.Op), g.ledger.Now(), false
	u.with(func() {
		if u.notes[subject.State] == nil {
			u.notes[subject.State] = &note{}
		}
		n := u.notes[subject.State]
		n.times++
		if due = now.Sub(n.at) >= noteEvery; due {
			details["times"], n.at, n.times = n.times, now, 0
		}
	})
	if !due {
		return
	}
	g.spawn(func() {
		err := g.ledger.Update(g.ctx, entry.HomeTree, func(tx *ledger.Tx) error { tx.Append(subject, details); return nil })
		if err != nil && g.ctx.Err() == nil {
			slog.Error("a repair could not be recorded", "connector", subject.Op, "action", subject.State, "error", err)
		}
	})
}

// heed learns from how a call ended.
func (g *Gate) heed(f *flight, err error) {
	if _, remote := f.via.(connector.Prober); !remote {
		return
	}
	name, _ := operation.Split(f.op.Name)
	away, isAway := errors.AsType[*connector.Away](err)
	switch {
	case err == nil:
		g.answered(name, f)
	case !isAway:
	case away.Status == 0:
		_ = g.trip(name, away, false) // If that is lost, the call backs off by itself.
	case away.Busy() || away.Asked:
		g.refused(name, f, away)
	default:
		g.suspect(name)
	}
}

func (g *Gate) answered(name string, f *flight) {
	u, now, action, most := g.upstream(name), g.ledger.Now(), "", 0
	u.with(func() {
		// A model's time follows the length of its answer, and says nothing of load.
		if f.op.Price == nil && u.limit.Took(f.op.Name, f.effect.Sent, now, f.among) {
			action, u.why = lowered, f.op.Name+" has become slow"
		} else if u.limit.Answered(now, f.parallel) {
			action = raised
		}
		most = u.limit.Most(now)
	})
	if action != "" {
		g.note(repair(action, name), map[string]any{"limit": most, "why": map[string]string{lowered: "latency", raised: "good answers"}[action]})
	}
}

func (g *Gate) refused(name string, f *flight, away *connector.Away) {
	u, now, fell, most := g.upstream(name), g.ledger.Now(), false, 0
	u.with(func() {
		if until := now.Add(min(away.After, maxOutage)); until.After(u.pause) {
			u.pause = until
		}
		fell, u.why = u.limit.Refused(f.effect.Sent, now, max(f.among, int(u.inFlight.Load()))), answers(away)
		most = u.limit.Most(now)
	})
	if fell {
		g.note(repair(lowered, name), map[string]any{"limit": most, "why": answers(away)})
	}
	if away.After > 0 {
		g.note(repair(paused, name), map[string]any{"for": min(away.After, maxOutage).Round(time.Second).String(), "why": answers(away)})
	}
}

// relax lifts the limits whose upstreams have been calm, and forgets the lines in which nobody waits any more.
func (g *Gate) relax() {
	g.mu.Lock()
	maps.DeleteFunc(g.lines, func(_ string, l *pace.Line) bool { return l.Deserted(time.Now()) })
	g.mu.Unlock()
	for name, kept := range g.upstreams.Range {
		u, over := kept.(*upstream), false
		if u.with(func() { over = u.limit.Lift(g.ledger.Now()) }); over {
			g.note(repair(lifted, name.(string)), map[string]any{})
		}
	}
}
