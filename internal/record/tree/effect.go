package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// Effect is one call through the gate.
type Effect struct {
	ID, Run, Step, Op string
	State             EffectState
	// Call is dropped once the effect settles; CallEntry still has it.
	Call        *entry.Call
	CallEntry   int64
	Made        time.Time
	Fingerprint string
	Reasons     []decision.Reason
	// Request is the latest one about the effect.
	Request *Request
	// Approvals are those that its present intent has, or is to have. Unspent are those that no send has used.
	Approvals, Unspent []decision.Approval
	// Held is when it began to wait for those, and Changes how much its operation then changed.
	Held    time.Time
	Changes operation.Effect
	// Retrying means that it is in doubt, and that to send it as a new call waits for approval.
	Retrying bool
	// Question is what its upstream asks, for as long as that is open. The call stays in flight.
	Question *Request

	// Intent is the latest intent that was charged. Those that follow it are resends of the same call.
	Intent      *entry.Decided
	IntentEntry int64
	// OpenCharges holds the charged intents that have no outcome, that one last. Repeated means that there was one before it.
	OpenCharges []Charge
	Repeated    bool
	// Voided holds those that are said not to have happened. RolesKeep means that their roles still bear them.
	Voided    []Charge
	RolesKeep bool
	// Kept holds the sends of a settled write that stay charged, though they are not known to have happened.
	Kept []Charge
	// Unproven is [entry.Outcome.Unproven], until an owner says that it did not happen. SaidNotHappened means that a person has said so.
	Unproven, SaidNotHappened bool
	// Acknowledged means that its upstream has answered a send with success. Unacknowledged counts the charges that stand with no such answer.
	Acknowledged   bool
	Unacknowledged int
	// Late means that a send succeeded which nothing had paid for or which was recorded as failed, and LateEntry has its result.
	Late      bool
	LateEntry int64
	// SentEntry is the intent of the latest send.
	SentEntry int64
	Sends     int
	// FirstSent and Sent are the times of Intent and of the last send, and Doubted of the doubt about that.
	FirstSent, Sent, Doubted time.Time
	// Deadline is when a call in flight is in doubt, or a doubt is next taken up.
	Deadline time.Time
	// Stalled is when it first had to wait for its upstream, which has turned it away Rejections times.
	Stalled    time.Time
	Rejections int
	// UncountedSends is how many of Sends came before its last wait for the upstream. They count towards no limit on resends.
	UncountedSends int
	// TurnedAway means that it was held after a send of a write whose error did not prove that nothing was done.
	TurnedAway bool
	// Check is the latest read made to verify the last send. Verifies is set in that read.
	Check, Verifies *Effect
	// Compensate means that it was left in doubt for its step's compensation to settle.
	Compensate bool
	// Child is the run that carries out a call of an offered Act.
	Child *Run
	// wrote means that the Act's write succeeded, whatever then became of the Act.
	wrote bool

	ResultEntry int64
	Settled     time.Time
	// Result is kept for a step's effect or a check only: its fields, or else its error.
	Result origin.Value
	// StateLost is that of the result, and is kept with it.
	StateLost bool
	// Undelivered means that the caller has not yet been given the answer.
	Undelivered bool
}

// Fingerprint is the same for identical calls.
func Fingerprint(op string, args map[string]any) string { return value.Digest(op + value.Key(args)) }

// CapabilityID names the capability that is minted for a step's one call.
func CapabilityID(effect string) string { return "act:" + effect }

// Pending reports whether the effect may still come to a result.
func (e *Effect) Pending() bool {
	switch e.State {
	case EffectWaiting, EffectInFlight, EffectInDoubt:
		return true
	case EffectDone, EffectFailed, EffectDenied, EffectInvalid:
	}
	return false
}

// Abandoned reports whether the effect is in doubt and nobody will say more.
func (t *Tree) Abandoned(e *Effect) bool {
	return e.State == EffectInDoubt && t.Unsettled[e.ID] == nil && (e.Request == nil || e.Request.State != RequestOpen)
}

// Outstanding lists the calls with no outcome that a run, or one below it, has sent.
func (t *Tree) Outstanding(run *Run) []*Effect {
	if t.outstanding == 0 {
		return nil
	}
	return slices.DeleteFunc(InOrder(t.Effects), func(e *Effect) bool { return e.Intent == nil || !t.Runs[e.Run].Within(run) })
}

// UnsettledWrite finds a write among [Tree.Outstanding], or gives nil.
func (t *Tree) UnsettledWrite(run *Run) *Effect {
	for _, e := range t.Outstanding(run) {
		if e.Intent.Effect != operation.Read {
			return e
		}
	}
	return nil
}

// Earlier finds the effect that a call repeats, or nil if it is a new call.
func (r *Run) Earlier(key, fingerprint string, onceWithin time.Duration, now time.Time) *Effect {
	if key != "" {
		return r.byKey[key]
	}
	e := r.byCall[fingerprint]
	if e == nil {
		return nil
	}
	if e.Pending() || e.Undelivered {
		return e
	}
	mayHaveHappened := e.State == EffectDone || e.Late || e.Unproven || e.wrote
	if mayHaveHappened && now.Sub(e.Settled) < onceWithin {
		return e
	}
	return nil
}
