package tree

import (
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Effect is one call through the gate.
type Effect struct {
	ID, Run, Step, Op string
	State             string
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
	// Standing holds the charged intents that have no outcome, that one last. Repeated means that there was one before it.
	Standing []Charge
	Repeated bool
	// Voided holds those that are said not to have happened. RolesKeep means that their roles still bear them.
	Voided    []Charge
	RolesKeep bool
	// Kept holds the sends of a settled write that stay charged, though they are not known to have happened.
	Kept []Charge
	// Unproven is [entry.Outcome.Unproven], until an owner says that it did not happen. Disowned means that a person has said so.
	Unproven, Disowned bool
	// Heard means that its upstream has answered a send with success. Unheard counts the charges that stand with no such answer.
	Heard   bool
	Unheard int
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
	// Stalled is when it first had to wait for its upstream, which has turned it away Rebuffs times. Spared is the sends that count for nothing.
	Stalled                    time.Time
	Rejections, UncountedSends int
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
	// Undelivered means that the caller has not yet been given the answer.
	Undelivered bool
}

// Fingerprint is the same for identical calls.
func Fingerprint(op string, args map[string]any) string { return value.Digest(op + value.Key(args)) }

// CapabilityID names the capability that is minted for a step's one call.
func CapabilityID(effect string) string { return "act:" + effect }

// Pending reports whether the effect may still come to a result.
func (e *Effect) Pending() bool {
	return e.State == Waiting || e.State == InFlight || e.State == InDoubt
}

// Abandoned reports whether the effect is in doubt and nobody will say more.
func (t *Tree) Abandoned(e *Effect) bool {
	return e.State == InDoubt && t.Unsettled[e.ID] == nil && (e.Request == nil || e.Request.State != Open)
}

// Outstanding lists the calls with no outcome that a run, or one below it, has sent.
func (t *Tree) Outstanding(run *Run) []*Effect {
	if t.history.unknown == 0 {
		return nil
	}
	return slices.DeleteFunc(InOrder(t.Effects), func(e *Effect) bool { return e.Intent == nil || !t.Runs[e.Run].Within(run) })
}

// Unknown finds a write among those.
func (t *Tree) Unknown(run *Run) *Effect {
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
	if e := r.byCall[fingerprint]; e != nil && (e.Pending() || e.Undelivered || (e.State == Done || e.Late || e.Unproven || e.wrote) && now.Sub(e.Settled) < onceWithin) {
		return e
	}
	return nil
}

func (t *Tree) applyCall(run *Run, e *entry.Entry, payload any) error {
	effect := t.Effects[e.Effect]
	if effect == nil {
		if !slices.Contains([]entry.Kind{entry.CallHeld, entry.CallDeferred, entry.CallDenied, entry.CallIntent, entry.CallDropped}, e.Kind) {
			return fmt.Errorf("entry %d is about %q, which was never decided", e.Seq, e.Effect)
		}
		var call *entry.Call
		if first, ok := payload.(*entry.Decided); ok {
			call = first.Call
		}
		effect = t.newEffect(run, e, call)
	}
	decided, _ := payload.(*entry.Decided)
	t.applyDeferral(effect, e, decided)
	switch e.Kind {
	case entry.CallDeferred:
		effect.State, effect.Reasons, effect.Deadline, effect.Undelivered = Waiting, decided.Reasons, decided.Deadline, effect.Step == ""
	case entry.CallHeld:
		effect.hold(e, decided)
	case entry.CallDenied:
		// To deny a retry leaves the first send in doubt.
		if !decided.Afresh {
			effect.State, effect.Reasons, effect.Call = Denied, effect.whyDropped(decided.Reasons), nil
		}
	case entry.CallDropped:
		effect.State, effect.Reasons, effect.Call = e.State, effect.whyDropped(payload.(*entry.Dropped).Reasons), nil
	case entry.CallIntent:
		t.intend(run, effect, e, decided)
	case entry.CallDoubt:
		if effect.State != InDoubt {
			effect.Doubted = e.At
		}
		dropped := payload.(*entry.Dropped)
		if effect.State, effect.Reasons, effect.Deadline = InDoubt, dropped.Reasons, dropped.Next; e.State == Closed {
			effect.Compensate = slices.Contains(e.Codes, act.Compensate)
			delete(t.Unsettled, effect.ID)
		}
	case entry.CallOutcome:
		t.settle(effect, e, payload.(*entry.Outcome))
	case entry.CallDelivered:
		effect.Undelivered = false
	case entry.CallLate:
		t.absorb(e, payload.(*entry.Outcome))
		t.recharge(effect, e, payload.(*entry.Outcome))
	case entry.CallRefunded:
		t.refundRest(effect)
	}
	return nil
}

func (e *Effect) hold(held *entry.Entry, decided *entry.Decided) {
	e.Changes = decided.Effect
	e.Undelivered = e.Step == ""
	e.Retrying = decided.Afresh
	if e.Held.IsZero() && !slices.Contains(held.Codes, string(decision.CodeLogin)) {
		e.Held = held.At
	}
	if !decided.Afresh {
		e.State = Waiting
		e.Reasons = decided.Reasons
	}
}

func (t *Tree) newEffect(run *Run, e *entry.Entry, call *entry.Call) *Effect {
	effect := &Effect{ID: e.Effect, Run: run.ID, Step: e.Step, Op: e.Op, Call: call, CallEntry: e.Seq, Made: e.At}
	t.Effects[effect.ID], run.Effects = effect, append(run.Effects, effect)
	if step := run.Steps[e.Step]; step != nil {
		step.Effect, step.Trail = effect, append(step.Trail, TrailItem{Effect: effect})
	}
	if call != nil && call.Verifies != "" {
		effect.Verifies = t.Effects[call.Verifies]
		effect.Verifies.Check = effect
	} else if call != nil {
		effect.Fingerprint = Fingerprint(e.Op, call.Args)
		if run.byCall[effect.Fingerprint] = effect; call.Key != "" {
			run.byKey[call.Key] = effect
		}
	}
	return effect
}

func (t *Tree) intend(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	effect.State, effect.Reasons, effect.Deadline = InFlight, nil, intent.Deadline
	effect.Sent, effect.SentEntry, effect.Check = e.At, e.Seq, nil
	t.Unsettled[effect.ID] = effect
	effect.Sends++
	if effect.Sends > 1 && !intent.Afresh {
		return
	}
	if intent.Afresh {
		effect.Approvals = effect.Unspent
		effect.Repeated = true
		effect.Retrying = false
	} else {
		t.history.unknown++
	}
	effect.Unspent = nil
	effect.Changes = intent.Effect
	effect.Intent, effect.IntentEntry, effect.FirstSent = intent, e.Seq, e.At
	// A read whose answer is lost is simply made again, unless a person had to approve it.
	if intent.Effect != operation.Read {
		effect.Undelivered = effect.Step == ""
		t.history.wrote(effect.Op, e.Seq)
		if step := run.Steps[effect.Step]; step != nil {
			step.Wrote = true
		}
	}
	charge := Charge{Charged: entry.Charged{Charges: intent.Charges, Uses: intent.Uses}, Entry: e.Seq, Afresh: intent.Afresh}
	effect.Standing = append(slices.Clip(effect.Standing), charge)
	t.noteUse(run, effect, e, intent)
	t.charge(charge, e.At)
}

// noteUse keeps the grants and the permits that allowed a call awake.
func (t *Tree) noteUse(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	write := intent.Effect != operation.Read
	for _, use := range intent.Uses {
		if use.Permit == "" {
			continue
		}
		permit := t.Usage(use.Link).Edit(use.Permit)
		permit.LastCall = effect.CallEntry
		// A yes that came after the permit's time makes its one call, and wakes nothing.
		if holder := t.Runs[use.Link]; holder != nil && !intent.HeldAt.IsZero() {
			if p := holder.Link.Grant.Find(use.Permit); p != nil && holder.Link.TimedOut(p, write, e.At) {
				continue
			}
		}
		permit.Last = e.At
		if write {
			permit.LastWrite = e.At
		}
	}
	if effect.Verifies != nil {
		return
	}
	for _, r := range run.Chain() {
		r.Link.Touch(e.At, write)
	}
}

func (t *Tree) settle(effect *Effect, e *entry.Entry, outcome *entry.Outcome) {
	charged := len(effect.Standing)
	effect.Kept = effect.kept(e, outcome)
	effect.Unproven = outcome.Unproven
	effect.Disowned = outcome.Void && e.By != ""
	t.refund(effect, e, outcome)
	effect.Unheard = charged - len(effect.Voided)
	if outcome.Void {
		// Nothing happened, so the same call may as well be made afresh.
		effect.Undelivered = effect.Undelivered && effect.Request != nil
	}
	if step := t.Runs[effect.Run].Steps[effect.Step]; step != nil && effect.State == InFlight && !step.Program {
		step.Ran += e.At.Sub(effect.Sent)
	}
	effect.State, effect.Reasons, effect.ResultEntry, effect.Settled, effect.Call, effect.Intent = e.State, nil, e.Seq, e.At, nil, nil
	delete(t.Unsettled, effect.ID)
	delete(t.usage, CapabilityID(effect.ID))
	t.history.unknown--
	from := t.absorb(e, outcome)
	effect.Heard = e.State == Done && e.By == "" && outcome.VerifiedBy == ""
	if effect.Heard {
		effect.Unheard--
	}
	if effect.Heard && effect.Verifies == nil {
		t.history.results[effect.Op] = append(t.history.results[effect.Op], effect)
	}
	switch {
	case effect.Step == "" && effect.Verifies == nil:
	case e.State == Failed:
		effect.Result = origin.Value{V: outcome.Result.Text(), Label: &origin.Label{Own: from}}
	default:
		fields := outcome.Result.Fields()
		effect.Result = origin.Value{V: fields, Label: origin.OfResult(e.Seq, from, fields, outcome.Trusted)}
	}
	if step := t.Runs[effect.Run].Steps[effect.Step]; step != nil && step.Program {
		step.Seen = step.Seen.Union(effect.Result.Label.All())
	}
}

// absorb notes what the tree has now read, and gives its origins.
func (t *Tree) absorb(e *entry.Entry, outcome *entry.Outcome) origin.Set {
	from := origin.Named(e.Seq, outcome.Origins...)
	if t.Origins = t.Origins.Union(from); len(outcome.Trusted) > 0 {
		t.Origins = t.Origins.Union(origin.Of(origin.Trusted, e.Seq))
	}
	for _, domain := range outcome.Domains {
		if i, known := slices.BinarySearch(t.Domains, domain); !known {
			t.Domains = slices.Insert(slices.Clone(t.Domains), i, domain)
		}
	}
	if !outcome.AsOf.IsZero() {
		t.times[e.Seq-1] = outcome.AsOf.UnixMicro()
	}
	return from
}
