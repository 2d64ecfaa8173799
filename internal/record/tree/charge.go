package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
)

// Charge is what the intent at Entry was charged.
type Charge struct {
	entry.Charged
	Entry  int64
	Afresh bool
}

// OnRoles is the part that roles bear.
func (c Charge) OnRoles() Charge {
	c.Uses = slices.DeleteFunc(slices.Clone(c.Uses), func(u decision.Use) bool { return !u.OfRole() })
	return c
}

// OnGrants is the part that tasks and capabilities bear.
func (c Charge) OnGrants() Charge {
	c.Uses = slices.DeleteFunc(slices.Clone(c.Uses), decision.Use.OfRole)
	return c
}

// Voids lists the intents that an outcome takes back. A connector speaks of the latest, and a person of the whole call.
func (e *Effect) Voids(outcome *entry.Outcome, by string) []Charge {
	switch {
	case !outcome.Void:
		return nil
	case by == "":
		return []Charge{e.Latest()}
	}
	return e.OpenCharges
}

// Latest is what [Effect.Intent] was charged.
func (e *Effect) Latest() Charge { return e.OpenCharges[len(e.OpenCharges)-1] }

// SentOnce reports whether [Effect.Intent] has had no resend.
func (e *Effect) SentOnce() bool { return e.resendEntry == 0 }

// SentEntry is the intent of the latest send. A tunnel needs it for as long as it is open, which is after its call has settled.
func (e *Effect) SentEntry() int64 { return max(e.IntentEntry, e.resendEntry) }

// IndexOfCharge gives the place in a list of the charge of an intent, or -1.
func IndexOfCharge(charges []Charge, intent int64) int {
	return slices.IndexFunc(charges, func(c Charge) bool { return c.Entry == intent })
}

func (t *Tree) charge(c Charge, at time.Time) {
	for _, use := range c.Uses {
		usage := t.Usage(use.Link)
		for _, cost := range c.Charges {
			usage.Charge(cost.Meter, c.Entry, at, cost.Amount)
		}
		if use.Permit == "" {
			continue
		}
		permit := usage.Edit(use.Permit)
		permit.Count++
		if use.Sum != nil {
			permit.Sums[use.SumKey] = permit.Sums[use.SumKey].Add(*use.Sum)
		}
	}
}

// giveBack returns amounts of a charge to its meters.
func (t *Tree) giveBack(c Charge, amounts []operation.Charge) {
	for _, use := range c.Uses {
		usage := t.usage[use.Link]
		if usage == nil {
			continue // It was a capability's, and has gone with that.
		}
		for _, amount := range amounts {
			if meter := usage.Meters[amount.Meter]; meter != nil {
				meter.Refund(c.Entry, amount.Amount)
			}
		}
	}
}

// void returns all of a charge, with its uses of permits.
func (t *Tree) void(c Charge) {
	t.giveBack(c, c.Charges)
	for _, use := range c.Uses {
		usage := t.usage[use.Link]
		if use.Permit == "" || usage == nil {
			continue
		}
		permit := usage.Edit(use.Permit)
		permit.Count--
		if use.Sum != nil {
			permit.Sums[use.SumKey] = permit.Sums[use.SumKey].Sub(*use.Sum)
		}
	}
}

// refund folds what an outcome gives back.
func (t *Tree) refund(effect *Effect, e *entry.Entry, outcome *entry.Outcome) {
	if !outcome.Void {
		t.giveBack(effect.Latest(), outcome.Unused)
	}
	effect.Voided = effect.Voids(outcome, e.By)
	effect.RolesKeep = outcome.RolesKeep
	effect.OpenCharges = nil
	for _, c := range effect.Voided {
		if outcome.RolesKeep {
			c = c.OnGrants()
		}
		t.void(c)
	}
}

// kept lists the sends of a write that an outcome leaves charged without showing that they happened.
func (e *Effect) kept(settles *entry.Entry, outcome *entry.Outcome) []Charge {
	switch {
	case e.Changes == operation.Read || (outcome.Void && settles.By != ""):
		return nil
	case EffectState(settles.State) == EffectFailed && !outcome.Void:
		return e.OpenCharges
	case len(e.OpenCharges) > 1:
		return e.OpenCharges[:len(e.OpenCharges)-1]
	}
	return nil
}

// refundRest folds an owner's word that a call, or those of its sends that are not known to have happened, did not.
func (t *Tree) refundRest(effect *Effect) {
	if effect.RolesKeep {
		for _, c := range effect.Voided {
			t.void(c.OnRoles())
		}
	}
	for _, c := range effect.Kept {
		t.void(c)
	}
	effect.Voided = slices.Concat(effect.Voided, effect.Kept)
	effect.Unacknowledged -= len(effect.Kept)
	effect.Kept = nil
	effect.RolesKeep = false
	effect.Unproven = false
	effect.SaidNotHappened = true
}

// recharge folds a late outcome: an upstream's, or a person's word that a failed call did happen.
// A success that nothing had paid for is charged now.
func (t *Tree) recharge(effect *Effect, e *entry.Entry, outcome *entry.Outcome) {
	if outcome.Result.IsError {
		return
	}
	if e.By != "" {
		effect.confirmed(outcome)
	} else {
		effect.heard(outcome)
	}
	if outcome.Recharged == nil && e.By == "" {
		return
	}
	if effect.State == EffectFailed {
		// Its caller was told otherwise, so the same call made again joins it.
		effect.Undelivered = effect.Step == ""
	}
	effect.Late = true
	effect.LateEntry = e.Seq
	run := t.Runs[effect.Run]
	if step := t.stepOf(effect); step != nil {
		step.Late = true
	}
	if call := run.For; call != nil && effect.State == EffectFailed {
		// The agent that called the Act may have been told otherwise too.
		call.wrote = true
		call.Undelivered = true
	}
	if outcome.Recharged != nil {
		t.charge(Charge{Charged: *outcome.Recharged, Entry: e.Seq}, e.At)
	}
}

// heard folds an upstream's late success. Unless it is charged anew, it accounts for one send that had no answer.
func (e *Effect) heard(success *entry.Outcome) {
	e.Acknowledged = true
	if success.Recharged == nil {
		e.Unacknowledged = max(0, e.Unacknowledged-1)
		e.Kept = e.Kept[:min(len(e.Kept), e.Unacknowledged)]
	}
}

// confirmed folds a person's word that the last send happened. The upstream's own answer is then not charged again.
func (e *Effect) confirmed(success *entry.Outcome) {
	e.Kept = nil
	if success.Recharged != nil {
		e.Voided = e.Voided[:len(e.Voided)-1]
		e.Unacknowledged++
	}
}
