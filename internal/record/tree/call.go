package tree

import (
	"fmt"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// applyCall folds an entry about a call into its [Effect].
func (t *Tree) applyCall(run *Run, e *entry.Entry, payload any) error {
	decided, _ := payload.(*entry.Decided)
	effect := t.Effects[e.Effect]
	if effect == nil {
		if !beginsCall(e.Kind) {
			return fmt.Errorf("entry %d is about %q, which was never decided", e.Seq, e.Effect)
		}
		var call *entry.Call
		if decided != nil {
			call = decided.Call
		}
		effect = t.newEffect(run, e, call)
		if decided != nil && decided.Excerpt != nil {
			run.identify(effect, decided.Excerpt.Digest, decided.Excerpt.Key)
		}
	}
	t.applyDeferral(effect, e, decided)
	switch e.Kind {
	case entry.CallDeferred:
		effect.State = EffectWaiting
		effect.Reasons = decided.Reasons
		effect.Deadline = decided.Deadline
		effect.Undelivered = effect.Step == ""
	case entry.CallHeld:
		effect.hold(e, decided)
	case entry.CallDenied:
		// To deny a retry leaves the first send in doubt.
		if !decided.Afresh {
			effect.drop(EffectDenied, decided.Reasons)
		}
	case entry.CallDropped:
		effect.drop(EffectState(e.State), payload.(*entry.Dropped).Reasons)
	case entry.CallIntent:
		t.intend(run, effect, e, decided)
	case entry.CallDoubt:
		t.doubt(effect, e, payload.(*entry.Dropped))
	case entry.CallOutcome:
		t.settle(effect, e, payload.(*entry.Outcome))
	case entry.CallDelivered:
		effect.Undelivered = false
	case entry.CallLate:
		outcome := payload.(*entry.Outcome)
		t.absorb(e, outcome)
		t.recharge(effect, e, outcome)
	case entry.CallRefunded:
		t.refundRest(effect)
	}
	return nil
}

// beginsCall reports whether an entry of this kind may be the first about a call.
func beginsCall(kind entry.Kind) bool {
	switch kind {
	case entry.CallHeld, entry.CallDeferred, entry.CallDenied, entry.CallIntent, entry.CallDropped:
		return true
	}
	return false
}

func (t *Tree) newEffect(run *Run, e *entry.Entry, call *entry.Call) *Effect {
	effect := &Effect{ID: e.Effect, Run: run.ID, Step: e.Step, Op: e.Op, Call: call, CallEntry: e.Seq, Made: e.At}
	t.Effects[effect.ID] = effect
	run.Effects = append(run.Effects, effect)
	if step := run.Steps[e.Step]; step != nil {
		step.Effect = effect
		step.Trail = append(step.Trail, TrailItem{Effect: effect})
	}
	if call == nil {
		return effect
	}
	if call.Verifies != "" {
		effect.Verifies = t.Effects[call.Verifies]
		effect.Verifies.Check = effect
		return effect
	}
	run.identify(effect, Fingerprint(e.Op, call.Args), call.Key)
	return effect
}

// identify lets the same call made again, or one with the same key, find an effect.
func (r *Run) identify(effect *Effect, fingerprint, key string) {
	effect.Fingerprint = fingerprint
	r.byCall[fingerprint] = effect
	if key != "" {
		r.byKey[key] = effect
	}
}

func (e *Effect) hold(held *entry.Entry, decided *entry.Decided) {
	e.Changes = decided.Effect
	e.Undelivered = e.Step == ""
	e.Retrying = decided.Afresh
	if e.Held.IsZero() && !slices.Contains(held.Codes, string(decision.CodeLogin)) {
		e.Held = held.At
	}
	if !decided.Afresh {
		e.State = EffectWaiting
		e.Reasons = decided.Reasons
	}
}

// drop ends a call that will not be sent.
func (e *Effect) drop(state EffectState, reasons []decision.Reason) {
	e.State = state
	e.Reasons = e.whyDropped(reasons)
	e.Call = nil
}

func (t *Tree) doubt(effect *Effect, e *entry.Entry, why *entry.Dropped) {
	if effect.State != EffectInDoubt {
		effect.Doubted = e.At
	}
	effect.State = EffectInDoubt
	effect.Reasons = why.Reasons
	effect.Deadline = why.Next
	if e.State == DoubtClosed {
		effect.Compensate = slices.Contains(e.Codes, act.Compensate)
		delete(t.Unsettled, effect.ID)
	}
}

// intend folds a send. The first is charged, and so is one that was decided afresh; a resend is not.
func (t *Tree) intend(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	effect.State = EffectInFlight
	effect.Reasons = nil
	effect.Deadline = intent.Deadline
	effect.Sent = e.At
	effect.SentEntry = e.Seq
	effect.Check = nil
	effect.Sends++
	t.Unsettled[effect.ID] = effect
	if effect.Sends > 1 && !intent.Afresh {
		return
	}

	if intent.Afresh {
		effect.Approvals = effect.Unspent
		effect.Repeated = true
		effect.Retrying = false
	} else {
		t.outstanding++
	}
	effect.Unspent = nil
	effect.Changes = intent.Effect
	effect.Intent = intent
	effect.IntentEntry = e.Seq
	effect.FirstSent = e.At
	// A read whose answer is lost is simply made again, unless a person had to approve it.
	if intent.Effect != operation.Read {
		effect.Undelivered = effect.Step == ""
		t.history.wrote(effect.Op, e.Seq)
		if step := run.Steps[effect.Step]; step != nil {
			step.Wrote = true
		}
	}
	charge := Charge{Charged: entry.Charged{Charges: intent.Charges, Uses: intent.Uses}, Entry: e.Seq, Afresh: intent.Afresh}
	effect.OpenCharges = append(slices.Clip(effect.OpenCharges), charge)
	t.noteUse(run, effect, e, intent)
	t.charge(charge, e.At)
}

// noteUse restarts the idle time of the grants and the permits that allowed a call.
func (t *Tree) noteUse(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	write := intent.Effect != operation.Read
	for _, use := range intent.Uses {
		if use.Permit == "" {
			continue
		}
		permit := t.Usage(use.Link).Edit(use.Permit)
		permit.LastCall = effect.CallEntry
		// An approval that came after the permit had run out makes its one call, and does not bring the permit back.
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
		r.Called = true
	}
}

// settle folds a call's outcome.
func (t *Tree) settle(effect *Effect, e *entry.Entry, outcome *entry.Outcome) {
	charged := len(effect.OpenCharges)
	effect.Kept = effect.kept(e, outcome)
	effect.Unproven = outcome.Unproven
	effect.SaidNotHappened = outcome.Void && e.By != ""
	t.refund(effect, e, outcome)
	effect.Unacknowledged = charged - len(effect.Voided)
	if outcome.Void && effect.Request == nil {
		// Nothing happened, so the same call may as well be made afresh.
		effect.Undelivered = false
	}
	step := t.Runs[effect.Run].Steps[effect.Step]
	if step != nil && effect.State == EffectInFlight && !step.Program {
		step.Ran += e.At.Sub(effect.Sent)
	}

	effect.State = EffectState(e.State)
	effect.ResultEntry = e.Seq
	effect.Settled = e.At
	effect.Reasons = nil
	effect.Call = nil
	effect.Intent = nil
	delete(t.Unsettled, effect.ID)
	delete(t.usage, CapabilityID(effect.ID))
	t.outstanding--

	from := t.absorb(e, outcome)
	effect.Acknowledged = effect.State == EffectDone && e.By == "" && outcome.VerifiedBy == ""
	if effect.Acknowledged {
		effect.Unacknowledged--
	}
	if effect.Acknowledged && effect.Verifies == nil {
		t.history.results[effect.Op] = append(t.history.results[effect.Op], effect)
	}
	if effect.Step != "" || effect.Verifies != nil {
		effect.keepResult(outcome, from)
	}
	if step != nil && step.Program {
		step.Seen = step.Seen.Union(effect.Result.Label.All())
	}
}

func (e *Effect) keepResult(outcome *entry.Outcome, from origin.Set) {
	e.StateLost = outcome.Result.StateLost
	if e.State == EffectFailed {
		e.Result = origin.Value{V: outcome.Result.Text(), Label: &origin.Label{Own: from}}
		return
	}
	fields := outcome.Result.Fields()
	e.Result = origin.Value{V: fields, Label: origin.OfResult(e.ResultEntry, from, fields, outcome.Trusted)}
}

// absorb notes what the tree has now read, and gives its origins.
func (t *Tree) absorb(e *entry.Entry, outcome *entry.Outcome) origin.Set {
	from := origin.Named(e.Seq, outcome.Origins...)
	t.Origins = t.Origins.Union(from)
	if len(outcome.Trusted) > 0 {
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
