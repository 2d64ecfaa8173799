package tree

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// Effect is one call through the gate. Make one with [NewEffect], and copy one with [Effect.With].
type Effect struct {
	ID, Step    string
	Fingerprint string
	// CallEntry holds its call, IntentEntry the latest intent that was charged, and ResultEntry its outcome.
	CallEntry, IntentEntry, ResultEntry int64
	// Made, FirstSent and Settled are the times of those.
	Made, FirstSent, Settled time.Time
	// result is that of a step's effect or a check, if it is short.
	result string
	*effectDetails
}

// effectDetails is the rest of an [Effect]. Settled effects share theirs: see share.go.
type effectDetails struct {
	effectFacts
	// Approvals are those that its present intent has, or is to have. Unspent are those that no send has used.
	Approvals, Unspent []decision.Approval
	// OpenCharges holds the charged intents that have no outcome, the latest last.
	OpenCharges []Charge
	// Voided holds those that are said not to have happened.
	Voided []Charge
	// Kept holds the sends of a settled write that stay charged, though they are not known to have happened.
	Kept []Charge

	reasons  []decision.Reason
	isShared bool
}

// effectFacts is the part of the details that can be compared.
type effectFacts struct {
	Run, Op string
	State   EffectState
	// Key is the caller's own name for a pending call.
	Key string
	// Request is the latest one about the effect.
	Request *Request
	// Held is when it began to wait for its approvals, and Changes how much its operation then changed.
	Held    time.Time
	Changes operation.Effect
	// Question is what its upstream asks, for as long as that is open. The call stays in flight.
	Question *Request

	// Intent is the latest intent that was charged, without its call, until it has an outcome. Those that follow it are resends.
	Intent *entry.Decided
	// Unacknowledged counts the charges that stand with no answer of success.
	Unacknowledged int
	// LateEntry has the result of a send that is Late.
	LateEntry int64
	// resendEntry is the latest resend of Intent, or zero. Sent is the time of a pending call's latest send.
	resendEntry int64
	Sent        time.Time
	Sends       int
	// Doubted is the time of the doubt about its last send.
	Doubted time.Time
	// Deadline is when a call in flight is in doubt, or a doubt is next taken up.
	Deadline time.Time
	// Stalled is when it first had to wait for its upstream, which has turned it away Rejections times.
	Stalled    time.Time
	Rejections int
	// UncountedSends is how many of Sends came before its last wait for the upstream. They count towards no limit on resends.
	UncountedSends int
	// Check is the latest read made to verify the last send. Verifies is set in that read.
	Check, Verifies *Effect
	// Child is the run that carries out a call of an offered Act.
	Child *Run

	// Retrying means that it is in doubt, and that to send it as a new call waits for approval.
	Retrying bool
	// Repeated means that a charged intent came before the latest.
	Repeated bool
	// RolesKeep means that the roles still bear the charges in Voided.
	RolesKeep bool
	// Unproven is [entry.Outcome.Unproven], until an owner says that it did not happen. SaidNotHappened means that a person has said so.
	Unproven, SaidNotHappened bool
	// Acknowledged means that its upstream has answered a send with success.
	Acknowledged bool
	// Late means that a send succeeded which nothing had paid for or which was recorded as failed.
	Late bool
	// TurnedAway means that it was held after a send of a write whose error did not prove that nothing was done.
	TurnedAway bool
	// Compensate means that it was left in doubt for its step's compensation to settle.
	Compensate bool
	// StateLost is that of the result of a step's effect or a check.
	StateLost bool
	// Undelivered means that the caller has not yet been given the answer.
	Undelivered bool
	// wrote means that the Act's write succeeded, whatever then became of the Act.
	wrote bool
	// refused means that it was denied or dropped at once, so that CallEntry has the reasons.
	refused bool

	// callSize is about the length of a pending call's text.
	callSize int
	values   *values
	// call is set only in an effect that is no part of a tree.
	call *entry.Call
}

// NewEffect makes the effect of a call that is yet to be recorded. The call may be nil.
func NewEffect(id, run, step, op string, call *entry.Call) *Effect {
	e := &Effect{ID: id, Step: step, effectDetails: &effectDetails{effectFacts: effectFacts{Run: run, Op: op}}}
	return e.With(call)
}

// Counted gives what stands for a new call that was refused, and only counted. It has no id, and is in no tree.
func (e *Effect) Counted(state EffectState, reasons []decision.Reason, at time.Time) *Effect {
	counted := NewEffect("", e.Run, e.Step, e.Op, nil)
	counted.State = state
	counted.reasons = reasons
	counted.Made = at
	return counted
}

// With gives a copy that has a call in hand. It may be changed, and used outside its tree's transaction.
func (e *Effect) With(call *entry.Call) *Effect {
	copied := *e
	copied.effectDetails = new(*e.effectDetails)
	copied.isShared = false
	copied.call = call
	if call != nil {
		copied.Key = call.Key
	}
	return &copied
}

// Call reads the call, which must not be changed. It is empty if it was refused before that was recorded.
func (e *Effect) Call() *entry.Call {
	if e.call != nil {
		return e.call
	}
	if e.values == nil {
		return &entry.Call{}
	}
	call, _ := e.values.get(Key{entry: e.CallEntry, part: partCall}).(*entry.Call)
	return cmp.Or(call, &entry.Call{})
}

// Reasons says why it waits, is in doubt or was not sent.
func (e *Effect) Reasons() []decision.Reason {
	if !e.refused {
		return e.reasons
	}
	reasons, read := e.values.get(Key{entry: e.CallEntry, part: partReasons}).([]decision.Reason)
	if !read {
		return []decision.Reason{{Code: decision.CodeUnavailable, Denies: true, Message: "why it was refused cannot be read"}}
	}
	return reasons
}

// Result reads the fields of its outcome, or else its error. It is empty if there is no outcome.
func (e *Effect) Result() origin.Value { return e.values.labelled(e.resultKey(), e.result) }

func (e *Effect) resultKey() Key {
	if e.State == EffectFailed {
		return Key{entry: e.ResultEntry, part: partError}
	}
	return Key{entry: e.ResultEntry, part: partFields}
}

// Fingerprint is the same for identical calls.
func Fingerprint(op string, args map[string]any) string { return value.DigestOfKey(op, args) }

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
