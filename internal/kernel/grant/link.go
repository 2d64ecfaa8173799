package grant

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/kernel/value"
)

// Level is a link's place in a chain.
type Level uint8

// What lies outside a role or a capability is denied. What lies outside a task may be asked.
const (
	Role Level = iota
	Task
	Capability
)

// Link is a grant in force.
type Link struct {
	// ID is "role:NAME", a run's id, or "act:STEP".
	ID    string
	Level Level
	Grant *Grant
	Usage *Usage
	Since time.Time
	// Ended is set once the run or invocation that holds the grant is over, and Revoked if it was revoked.
	Ended, Revoked bool
	// Happened holds when each step first succeeded, and each [Signal] first came.
	Happened map[string]time.Time
	// AsOf, if set, is the time by which permits are judged to have expired or ended.
	AsOf time.Time
	// HeldAt, if set, is the time by which `expires` and `idle` alone are judged.
	HeldAt time.Time
	// Shared, if not nil, holds what all trees have spent of each limit, in place of Usage.
	Shared map[string]value.Decimal
}

// State is a permit's condition at some time.
type State string

// The states. Only an active permit allows a call.
const (
	Active    State = "active"
	Pending   State = "pending" // its starts_on has not happened
	Spent     State = "spent"   // it has no uses left
	Suspended State = "suspended"
	Expired   State = "expired"
	Completed State = "completed"
	Revoked   State = "revoked"
)

// State computes a permit's state from the clock, so that no timer has to be on time.
func (l *Link) State(p *Permit, now time.Time) State { return l.StateFor(p, p.Writes, now) }

// StateFor is State for a read or a write, which differ under a permit that has both.
func (l *Link) StateFor(p *Permit, write bool, now time.Time) State {
	use := l.Usage.Of(p.Name)
	now = l.clock(now)
	switch {
	case l.RevokedByName(p) || (l.Revoked && !l.Over(p)):
		return Revoked
	case l.Ended || l.Over(p):
		return Completed
	case p.StartsOn != "" && l.Happened[p.StartsOn].IsZero():
		return Pending
	case p.Times > 0 && use.Count >= p.Times:
		return Spent
	case use.Suspension != nil:
		return Suspended
	case reached(l.Expiry(p), now):
		return Expired
	case reached(l.IdleAt(p, write), now):
		return Suspended
	}
	return Active
}

// clock is the time by which `expires` and `idle` are judged.
func (l *Link) clock(now time.Time) time.Time { return cmp.Or(l.AsOf, l.HeldAt, now) }

// TimedOut reports whether a permit is past its `expires` or its `idle`, whatever else has become of it.
func (l *Link) TimedOut(p *Permit, write bool, now time.Time) bool {
	now = l.clock(now)
	return reached(l.Expiry(p), now) || reached(l.IdleAt(p, write), now)
}

// Term is when any of the grant was last renewed, or zero.
func (l *Link) Term() (latest time.Time) {
	for _, use := range l.Usage.Permits {
		if use.Renewed.After(latest) {
			latest = use.Renewed
		}
	}
	return latest
}

// Expired reports whether the grant's own `expires` has passed, for all of its permits.
func (l *Link) Expired(now time.Time) bool {
	return reached(l.Grant.End(l.Term(), l.Since), l.clock(now))
}

// Lapsed names the permits that only their clocks have stopped, so that a renewal would bring them back.
func (l *Link) Lapsed(now time.Time) (names []string) {
	for _, p := range l.Grant.Permits {
		stopped := l.Usage.Of(p.Name).Suspension != nil
		state := l.State(p, now)
		if !stopped && !state.Final() && state != Spent && l.TimedOut(p, p.Writes, now) {
			names = append(names, p.Name)
		}
	}
	return names
}

// RevokedByName reports whether a permit was revoked by name. From then on it denies whatever fits it.
func (l *Link) RevokedByName(p *Permit) bool { return !l.Usage.Revoked[p.Name].IsZero() }

// SuspensionOf gives the latest suspension of the whole grant, or of a permit on one of these connectors. It is nil if there is none.
func (l *Link) SuspensionOf(now time.Time, connectors ...string) *Suspension {
	latest := l.Usage.Suspension
	among := func(name string) bool { return slices.Contains(connectors, name) }
	for _, p := range l.Grant.Permits {
		own := l.Usage.Of(p.Name).Suspension
		if own == nil || (latest != nil && own.Entry <= latest.Entry) {
			continue
		}
		if !l.State(p, now).Final() && slices.ContainsFunc(p.Connectors(), among) {
			latest = own
		}
	}
	return latest
}

// Final reports whether no renewal can bring a permit in this state back.
func (s State) Final() bool { return s == Completed || s == Revoked }

// Signal is how starts_on and ends_on name a signal, apart from any step.
func Signal(name string) string { return "signal " + name }

// Over reports whether a permit's ends_on has happened.
func (l *Link) Over(p *Permit) bool {
	at, happened := l.Happened[p.EndsOn]
	return happened && (l.AsOf.IsZero() || !at.After(l.AsOf))
}

// Expiry is when a permit expires, or zero.
func (l *Link) Expiry(p *Permit) time.Time {
	use := l.Usage.Of(p.Name)
	return Earliest(l.Grant.End(use.Renewed, l.Since), p.End(use.Renewed, l.Since, use.Added))
}

// End is when the clocks run out, counted from the latest of starts or from a renewal. It is zero if they never do.
func (c *Clocks) End(renewed time.Time, starts ...time.Time) time.Time {
	end := after(c.Expires, starts...)
	if c.Dated && renewed.Before(end) {
		return end
	}
	return after(c.Expires, renewed, end.Add(-c.Expires))
}

// IdleAt is when a permit is suspended, for reads or for writes, unless it is used first. It is zero if that is never.
// Only a write restarts the idle time of writes.
func (l *Link) IdleAt(p *Permit, write bool) time.Time {
	use := l.Usage.Of(p.Name)
	activity := l.Usage.Calls
	last := use.Last
	if write {
		activity = l.Usage.Writes
		last = use.LastWrite
	}
	if activity.WentIdle.After(use.Renewed) && activity.WentIdle.After(use.Added) {
		return activity.WentIdle
	}
	ofGrant := after(l.Grant.Idle, l.Since, activity.Last)
	ofPermit := after(p.Idle, l.Since, use.Renewed, use.Added, last, l.Happened[p.StartsOn])
	return Earliest(ofGrant, ofPermit)
}

// Dormant is when the last permit has stopped or will by itself, or zero if one never does.
func (l *Link) Dormant() (last time.Time) {
	for _, p := range l.Grant.Permits {
		stops := Earliest(l.Expiry(p), l.IdleAt(p, p.Writes))
		stops = Earliest(stops, l.Usage.Revoked[p.Name])
		if suspension := l.Usage.Of(p.Name).Suspension; suspension != nil {
			stops = Earliest(stops, suspension.Since)
		}
		if stops.IsZero() {
			return stops
		}
		if stops.After(last) && !l.Over(p) {
			last = stops
		}
	}
	return cmp.Or(last, after(l.Grant.Expires, l.Since))
}

// Touch notes activity. If the grant had gone idle, its other permits stay suspended.
func (l *Link) Touch(now time.Time, write bool) {
	for _, activity := range []*Activity{&l.Usage.Calls, &l.Usage.Writes} {
		if idle := after(l.Grant.Idle, l.Since, activity.Last); reached(idle, now) {
			activity.WentIdle = idle
		}
	}
	l.Usage.Calls.Last = now
	if write {
		l.Usage.Writes.Last = now
	}
}

// Spent is how much of a limit is used.
func (l *Link) Spent(meter string, limit Limit, now time.Time) value.Decimal {
	if l.Shared != nil {
		return l.Shared[meter]
	}
	return l.Usage.Meters[meter].Since(limit.Since(now))
}

// after is d past the latest of starts, or zero if d is.
func after(d time.Duration, starts ...time.Time) (end time.Time) {
	if d == 0 {
		return end
	}
	for _, start := range starts {
		if start.After(end) {
			end = start
		}
	}
	return end.Add(d)
}

func reached(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// Earliest is the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
