package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/entry"
)

// The codes of a call that waits for its upstream: that is down, or wants fewer calls.
const (
	Outage    = "outage"
	Throttled = "throttled"
)

// The codes of a run that waits its turn for long: behind a lock whose holder is in doubt, or for its connector's rate.
const (
	Locked = "lock"
	Rated  = "rate"
)

// Queued is the entry by which a run waits its turn, or nil if it does not.
func (r *Run) Queued() *entry.Subject {
	if r.parked && r.End == nil && len(r.parking.Codes) > 0 {
		return &r.parking
	}
	return nil
}

// applyDeferral keeps [Tree.Deferred] true. It comes before the rest of a call's entry is folded.
func (t *Tree) applyDeferral(effect *Effect, e *entry.Entry) {
	waits := e.Kind == entry.CallDeferred || e.Kind == entry.CallDoubt && slices.Contains(e.Codes, Outage)
	if e.Kind != entry.CallDelivered && e.Kind != entry.CallLate {
		t.setDeferred(effect, waits)
	}
	if e.Kind == entry.CallHeld {
		effect.Stalled = time.Time{}
	}
	if !waits {
		return
	}
	if effect.Stalled.IsZero() {
		effect.Stalled = e.At
	}
	if effect.Spared = effect.Sends; effect.State == InFlight {
		effect.Rebuffs++
	}
	if e.Kind == entry.CallDeferred && effect.Intent != nil {
		t.refund(effect, &entry.Outcome{Void: true})
		effect.Intent, effect.Sends, effect.Spared = nil, 0, 0
		delete(t.Unsettled, effect.ID)
		t.history.unknown--
	}
}

func (t *Tree) setDeferred(effect *Effect, waits bool) {
	if was := t.Deferred[effect.ID] != nil; waits && !was {
		t.Deferred[effect.ID] = effect
		t.Runs[effect.Run].deferred++
	} else if was && !waits {
		delete(t.Deferred, effect.ID)
		t.Runs[effect.Run].deferred--
	}
}
