package tree

import (
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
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
	Request   *Request
	Approvals []decision.Approval

	// Intent is the first intent, whose charges stand until the effect is known to be void.
	Intent      *entry.Decided
	IntentEntry int64
	Sends       int
	Deadline    time.Time

	ResultEntry int64
	Settled     time.Time
	// Result is kept for a step's effect only: its fields, or else its error.
	Result origin.Value
	// Owed means that the caller has not yet been given the answer.
	Owed bool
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

// Earlier finds the effect that a call repeats, or nil if it is a new call.
func (r *Run) Earlier(key, fingerprint string, onceWithin time.Duration, now time.Time) *Effect {
	if key != "" {
		return r.byKey[key]
	}
	if e := r.byCall[fingerprint]; e != nil && (e.Pending() || e.Owed || e.State == Done && now.Sub(e.Settled) < onceWithin) {
		return e
	}
	return nil
}

func (t *Tree) applyCall(run *Run, e *entry.Entry, payload any) error {
	effect := t.Effects[e.Effect]
	if effect == nil {
		if !slices.Contains([]entry.Kind{entry.CallHeld, entry.CallDenied, entry.CallIntent, entry.CallDropped}, e.Kind) {
			return fmt.Errorf("entry %d is about %q, which was never decided", e.Seq, e.Effect)
		}
		effect = t.newEffect(run, e, payload)
	}
	switch e.Kind {
	case entry.CallHeld:
		effect.State, effect.Reasons, effect.Owed = Waiting, payload.(*entry.Decided).Reasons, true
	case entry.CallDenied:
		effect.State, effect.Reasons, effect.Call = Denied, payload.(*entry.Decided).Reasons, nil
	case entry.CallDropped:
		effect.State, effect.Reasons, effect.Call = e.State, payload.(*entry.Dropped).Reasons, nil
	case entry.CallIntent:
		t.intend(run, effect, e, payload.(*entry.Decided))
	case entry.CallDoubt:
		if effect.State, effect.Reasons = InDoubt, payload.(*entry.Dropped).Reasons; e.State == Closed {
			delete(t.Unsettled, effect.ID)
		}
	case entry.CallOutcome:
		t.settle(effect, e, payload.(*entry.Outcome))
	case entry.CallDelivered:
		effect.Owed = false
	case entry.CallLate:
		t.absorb(e, payload.(*entry.Outcome))
	}
	return nil
}

func (t *Tree) newEffect(run *Run, e *entry.Entry, payload any) *Effect {
	effect := &Effect{ID: e.Effect, Run: e.Run, Step: e.Step, Op: e.Op, CallEntry: e.Seq, Made: e.At}
	t.Effects[effect.ID], run.Effects = effect, append(run.Effects, effect)
	if step := run.Steps[e.Step]; step != nil {
		step.Effect = effect
	}
	if decided, ok := payload.(*entry.Decided); ok {
		effect.Call, effect.Fingerprint = decided.Call, Fingerprint(e.Op, decided.Call.Args)
		if run.byCall[effect.Fingerprint] = effect; decided.Call.Key != "" {
			run.byKey[decided.Call.Key] = effect
		}
	}
	return effect
}

func (t *Tree) intend(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	effect.State, effect.Reasons, effect.Deadline = InFlight, nil, intent.Deadline
	t.Unsettled[effect.ID] = effect
	if effect.Sends++; effect.Sends > 1 {
		return
	}
	effect.Intent, effect.IntentEntry = intent, e.Seq
	t.history.unknown++
	// A read whose answer is lost is simply made again, unless a person had to approve it.
	if intent.Effect != operation.Read {
		effect.Owed = true
		t.history.wrote(effect.Op, e.Seq)
	}
	run.Link.Touch(e.At)
	for _, use := range intent.Uses {
		usage := t.Usage(use.Link)
		for _, charge := range intent.Charges {
			usage.Charge(charge.Meter, e.Seq, e.At, charge.Amount)
		}
		if use.Permit != "" {
			permit := usage.Edit(use.Permit)
			if permit.Count++; use.Sum != nil {
				permit.Sums[use.SumKey] = permit.Sums[use.SumKey].Add(*use.Sum)
			}
			permit.Last = e.At
		}
	}
}

func (t *Tree) settle(effect *Effect, e *entry.Entry, outcome *entry.Outcome) {
	if outcome.Void {
		t.refund(effect)
		// Nothing happened, so the same call may as well be made afresh.
		effect.Owed = effect.Request != nil
	}
	effect.State, effect.Reasons, effect.ResultEntry, effect.Settled, effect.Call, effect.Intent = e.State, nil, e.Seq, e.At, nil, nil
	delete(t.Unsettled, effect.ID)
	delete(t.usage, CapabilityID(effect.ID))
	t.history.unknown--
	t.absorb(e, outcome)
	if e.State == Done && e.By == "" {
		t.history.results[effect.Op] = append(t.history.results[effect.Op], effect)
	}
	switch {
	case effect.Step == "":
	case e.State == Failed:
		effect.Result.V = outcome.Result.Text()
	case e.By != "":
		effect.Result = origin.Value{V: outcome.Result.Fields(), Label: &origin.Label{Own: origin.Of(origin.Person, e.Seq)}}
	default:
		fields := outcome.Result.Fields()
		effect.Result = origin.Value{V: fields, Label: origin.OfResult(e.Seq, fields, outcome.Trusted)}
	}
}

// absorb notes what the tree has now read.
func (t *Tree) absorb(e *entry.Entry, outcome *entry.Outcome) {
	if e.By != "" {
		return
	}
	if t.Origins[origin.External] = e.Seq; len(outcome.Trusted) > 0 {
		t.Origins[origin.Trusted] = e.Seq
	}
	if i, known := slices.BinarySearch(t.Domains, outcome.Domain); !known && outcome.Domain != "" {
		t.Domains = slices.Insert(slices.Clone(t.Domains), i, outcome.Domain)
	}
}

func (t *Tree) refund(effect *Effect) {
	for _, use := range effect.Intent.Uses {
		usage := t.Usage(use.Link)
		for _, charge := range effect.Intent.Charges {
			usage.Meters[charge.Meter].Refund(effect.IntentEntry, charge.Amount)
		}
		if use.Permit != "" {
			permit := usage.Edit(use.Permit)
			if permit.Count--; use.Sum != nil {
				permit.Sums[use.SumKey] = permit.Sums[use.SumKey].Sub(*use.Sum)
			}
		}
	}
}
