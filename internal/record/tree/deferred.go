package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
)

// The codes of a call that waits for its upstream: that is down, or wants fewer calls.
const (
	Outage    = "outage"
	Throttled = "throttled"
)

// The codes of a run that is queued for long: behind a lock whose holder is in doubt, or for its connector's rate.
const (
	Locked      = "lock"
	RateLimited = "rate"
)

// BehindRequest reports whether a deferred call with these reasons waits for an answer to another request:
// for more of the `requests` budget, or for the renewal of its whole run.
func BehindRequest(reasons []decision.Reason) bool {
	return len(reasons) > 0 && (reasons[0].Code == decision.CodeAttention || reasons[0].Renews())
}

// Queued is the entry by which a run waits for a lock or a rate, or nil if it does not.
func (r *Run) Queued() *entry.Subject {
	if r.waiting && r.End == nil && len(r.waitingFor.Codes) > 0 {
		return &r.waitingFor
	}
	return nil
}

// applyDeferral keeps [Tree.Deferred] true. It comes before the rest of a call's entry is folded.
func (t *Tree) applyDeferral(effect *Effect, e *entry.Entry, decided *entry.Decided) {
	waits := e.Kind == entry.CallDeferred || (e.Kind == entry.CallDoubt && slices.Contains(e.Codes, Outage))
	if e.Kind != entry.CallDelivered && e.Kind != entry.CallLate {
		t.setDeferred(effect, waits)
	}
	if e.Kind == entry.CallHeld {
		effect.Stalled = time.Time{}
	}
	if !waits {
		return
	}
	if effect.Stalled.IsZero() && (decided == nil || !BehindRequest(decided.Reasons)) {
		effect.Stalled = e.At
	}
	effect.UncountedSends = effect.Sends
	if effect.State == EffectInFlight {
		effect.Rejections++
	}
	if e.Kind == entry.CallDeferred && effect.Intent != nil {
		t.endIntent(effect, decided.Kept)
	}
}

// endIntent makes a deferred call unsent again. A send that reached its upstream keeps its charges and its approvals.
func (t *Tree) endIntent(effect *Effect, reached bool) {
	if reached {
		effect.Repeated = true
		effect.TurnedAway = effect.Changes != operation.Read
		effect.Approvals = nil
		effect.Held = time.Time{}
	} else {
		t.void(effect.Latest())
	}
	effect.OpenCharges = nil
	effect.Intent = nil
	effect.Sends = 0
	effect.UncountedSends = 0
	delete(t.Unsettled, effect.ID)
	t.outstanding--
}

// SentBefore follows the reasons for which a call was not made again, if it is [Effect.TurnedAway].
var SentBefore = decision.Reason{Code: "sent_before", Message: "it had been sent and turned away before it was held, so it may have happened"}

func (e *Effect) whyDropped(reasons []decision.Reason) []decision.Reason {
	if !e.TurnedAway {
		return reasons
	}
	return append(slices.Clip(reasons), SentBefore)
}

// DroppedAfterSend reports whether a call ended while it was held, although a send of it may have happened.
func (e *Effect) DroppedAfterSend() bool { return e.TurnedAway && !e.Pending() && e.ResultEntry == 0 }

func (t *Tree) setDeferred(effect *Effect, waits bool) {
	was := t.Deferred[effect.ID] != nil
	switch {
	case waits && !was:
		t.Deferred[effect.ID] = effect
		t.Runs[effect.Run].deferred++
	case was && !waits:
		delete(t.Deferred, effect.ID)
		t.Runs[effect.Run].deferred--
	}
}
