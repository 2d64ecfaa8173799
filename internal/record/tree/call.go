package tree

import (
	"fmt"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// applyCall folds an entry about a call into its [Effect].
func (t *Tree) applyCall(run *Run, a applied) error {
	e, payload := a.Entry, a.payload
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
		effect = t.newEffect(run, a, call)
		if decided != nil && decided.Excerpt != nil {
			t.identify(effect, decided.Excerpt.Digest, decided.Excerpt.Key)
		}
	}
	t.applyDeferral(effect, e, decided)
	switch e.Kind {
	case entry.CallDeferred:
		effect.State = EffectWaiting
		effect.reasons = decided.Reasons
		effect.Deadline = decided.Deadline
		effect.Undelivered = effect.Step == ""
	case entry.CallHeld:
		effect.hold(e, decided)
	case entry.CallDenied:
		// To deny a retry leaves the first send in doubt.
		if !decided.Afresh {
			t.drop(effect, a, EffectDenied)
		}
	case entry.CallDropped:
		t.drop(effect, a, EffectState(e.State))
	case entry.CallIntent:
		t.intend(run, effect, e, decided)
	case entry.CallDoubt:
		t.doubt(effect, e, payload.(*entry.Dropped))
	case entry.CallOutcome:
		t.settle(effect, a)
	case entry.CallDelivered:
		effect.Undelivered = false
	case entry.CallLate:
		outcome := payload.(*entry.Outcome)
		t.absorb(e, outcome)
		t.recharge(effect, e, outcome)
	case entry.CallRefunded:
		t.refundRest(effect)
	}
	if effect.CallEntry == e.Seq && effect.Pending() {
		t.values.keep(a, partCall)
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

func (t *Tree) newEffect(run *Run, a applied, call *entry.Call) *Effect {
	details := &effectDetails{effectFacts: effectFacts{Run: run.ID, Op: a.Op, values: t.values}}
	effect := &Effect{ID: a.Effect, Step: a.Step, CallEntry: a.Seq, Made: a.At, effectDetails: details}
	t.Effects[effect.ID] = effect
	t.bytes += detailsBytes
	run.Effects = append(run.Effects, effect)
	step := t.editStep(run.Steps[a.Step])
	if step != nil {
		step.Effect = effect
		step.Trail = append(step.Trail, TrailItem{Effect: effect})
	}
	if call == nil {
		return effect
	}
	effect.Key = call.Key
	if call.Verifies != "" {
		effect.Verifies = t.editEffect(t.Effects[call.Verifies])
		effect.Verifies.Check = effect
		return effect
	}
	if a.notes != nil {
		effect.callSize = a.notes.CallSize
		t.identify(effect, a.notes.Fingerprint, call.Key)
		return effect
	}
	effect.callSize = value.Size(call.Args) + len(call.Claim)
	t.identify(effect, Fingerprint(a.Op, call.Args), call.Key)
	return effect
}

// identify lets the same call made again, or one with the same key, find an effect.
func (t *Tree) identify(effect *Effect, fingerprint, key string) {
	run := t.Runs[effect.Run]
	effect.Fingerprint = fingerprint
	// A plain step's call is never joined, but it hides an earlier one that is like it.
	if step := run.Steps[effect.Step]; step == nil || step.Chooses() {
		run.byCall[fingerprint] = effect
	} else {
		delete(run.byCall, fingerprint)
	}
	if key != "" {
		t.bytes += len(key)
		run.byKey[key] = effect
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
		e.reasons = decided.Reasons
	}
}

// drop ends a call that will not be sent.
func (t *Tree) drop(effect *Effect, a applied, state EffectState) {
	effect.State = state
	delete(t.usage, CapabilityID(effect.ID))
	reasons := reasonsIn(a.payload)
	if effect.CallEntry == a.Seq {
		effect.refused = true
		t.values.cache.Put(Key{entry: a.Seq, part: partReasons}, reasons, reasonBytes(reasons))
		return
	}
	effect.reasons = effect.whyDropped(reasons)
	t.bytes += reasonBytes(reasons)
	t.values.cache.Remove(Key{entry: effect.CallEntry, part: partCall})
}

func (t *Tree) doubt(effect *Effect, e *entry.Entry, why *entry.Dropped) {
	if effect.State != EffectInDoubt {
		effect.Doubted = e.At
	}
	effect.State = EffectInDoubt
	effect.reasons = why.Reasons
	effect.Deadline = why.Next
	if e.State == DoubtClosed {
		effect.Compensate = slices.Contains(e.Codes, act.Compensate)
		delete(t.Unsettled, effect.ID)
	}
}

// intend folds a send. The first is charged, and so is one that was decided afresh; a resend is not.
func (t *Tree) intend(run *Run, effect *Effect, e *entry.Entry, intent *entry.Decided) {
	effect.State = EffectInFlight
	effect.reasons = nil
	effect.Deadline = intent.Deadline
	effect.Sent = e.At
	effect.Check = nil
	effect.Sends++
	t.Unsettled[effect.ID] = effect
	if effect.Sends > 1 && !intent.Afresh {
		effect.resendEntry = e.Seq
		return
	}

	effect.resendEntry = 0
	if intent.Afresh {
		effect.Approvals = effect.Unspent
		effect.Repeated = true
		effect.Retrying = false
	} else {
		t.outstanding++
	}
	effect.Unspent = nil
	effect.Changes = intent.Effect
	effect.Intent = new(*intent)
	effect.Intent.Call = nil
	effect.IntentEntry = e.Seq
	effect.FirstSent = e.At
	// No caller waits for a change to a folder, and it neither costs anything nor keeps the grant from going idle.
	if operation.OnFolder(effect.Op) {
		effect.OpenCharges = []Charge{{Entry: e.Seq}}
		return
	}
	// A read whose answer is lost is simply made again, unless a person had to approve it.
	if intent.Effect != operation.Read {
		effect.Undelivered = effect.Step == ""
		t.history.wrote(effect.Op, e.Seq)
		if step := t.stepOf(effect); step != nil {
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

// stepOf gives the step that made a call, ready to be changed, or nil.
func (t *Tree) stepOf(effect *Effect) *Step { return t.editStep(t.Runs[effect.Run].Steps[effect.Step]) }

// settle folds a call's outcome.
func (t *Tree) settle(effect *Effect, a applied) {
	e, outcome := a.Entry, a.payload.(*entry.Outcome)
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
	step := t.stepOf(effect)
	if step != nil && effect.State == EffectInFlight && !step.Program {
		step.Ran += e.At.Sub(effect.Sent)
	}

	effect.State = EffectState(e.State)
	effect.ResultEntry = e.Seq
	effect.Settled = e.At
	effect.reasons = nil
	t.values.cache.Remove(Key{entry: effect.CallEntry, part: partCall})
	effect.Intent = nil
	delete(t.Unsettled, effect.ID)
	delete(t.usage, CapabilityID(effect.ID))
	t.outstanding--

	t.absorb(e, outcome)
	effect.Acknowledged = effect.State == EffectDone && e.By == "" && outcome.VerifiedBy == ""
	if effect.Acknowledged {
		effect.Unacknowledged--
	}
	if effect.Acknowledged && effect.Verifies == nil {
		t.history.results[effect.Op] = append(t.history.results[effect.Op], effect)
	}
	if effect.Step != "" || effect.Verifies != nil {
		effect.StateLost = outcome.Result.StateLost
		effect.result = t.values.keepResult(a, effect.resultKey().part)
		t.bytes += len(effect.result)
	}
	if step != nil && step.Program {
		step.Seen = step.Seen.Union(originsOfResult(effect, a))
	}
}

// originsOfResult gives those of the outcome that is being applied.
func originsOfResult(effect *Effect, a applied) origin.Set {
	if a.notes != nil {
		return a.notes.Seen
	}
	return labelledIn(effect.resultKey(), a.payload).Label.All()
}

// absorb notes what the tree has now read.
func (t *Tree) absorb(e *entry.Entry, outcome *entry.Outcome) {
	t.Origins = t.Origins.Union(origin.Named(e.Seq, outcome.Origins...))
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
}
