package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
)

// StillAsks says why a permit for a request's call would not keep that call from asking again. It is empty if one would.
func (r *Request) StillAsks(run *Run, now time.Time) string {
	for _, reason := range r.Reasons {
		if !permitLifts(reason) {
			return reason.Message
		}
	}
	for _, above := range run.Chain() {
		renewed := slices.ContainsFunc(r.Reasons, func(reason decision.Reason) bool { return reason.Link == above.ID && reason.Renews() })
		if above.Link.Expired(now) && !renewed {
			return "the grant has expired"
		}
	}
	return ""
}

// WantsPermit reports whether the lack of a usable permit is among a request's reasons.
func (r *Request) WantsPermit() bool {
	return slices.ContainsFunc(r.Reasons, func(reason decision.Reason) bool {
		return permitLifts(reason) && reason.Code != decision.CodeCaution
	})
}

// permitLifts reports whether a new permit for the call would remove the reason.
func permitLifts(r decision.Reason) bool {
	switch r.Code {
	case decision.CodeOutsideGrant, decision.CodeSpent, decision.CodeExpired, decision.CodeSuspended:
		return true
	case decision.CodeCaution:
		return r.Version != string(decision.CodeExpired)
	case decision.CodeOverBudget:
		return r.Version == decision.OfSum
	}
	return false
}

// ExpiredSinceHeld reports whether a held call's grant, or a permit for its operation, has run out since it was held.
func (r *Request) ExpiredSinceHeld(run *Run, now time.Time) bool {
	call := r.Effect
	if call == nil || call.Held.IsZero() || (call.State != EffectWaiting && !call.Retrying) {
		return false
	}
	write := call.Changes != operation.Read
	for _, above := range run.Chain() {
		link := above.Link
		if link.Expired(now) && !link.Expired(call.Held) {
			return true
		}
		for _, p := range link.Grant.Permits {
			if slices.Contains(p.Ops, call.Op) && link.TimedOut(p, write, now) && !link.TimedOut(p, write, call.Held) {
				return true
			}
		}
	}
	return false
}
