package request

import (
	"context"
	"slices"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/gate/limit"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Settle takes a person's word about a call in doubt, whether or not a request about it is open.
// It also sets right the record of a write that was settled without proof: by a person, or by an error.
func (in *Inbox) Settle(ctx context.Context, by people.Person, id, answer string) error {
	set := in.upstreams.Current()
	return in.ledger.UpdateRun(ctx, entry.RunID(entry.TreeOf(id)), func(tx *ledger.Tx, root *tree.Run) error {
		if err := access.MayGovern(by, root.Issuer, root.ID); err != nil {
			return err
		}
		effect := tx.Tree.Effects[id]
		if effect == nil {
			return problem.Conflict.Errorf("%s has no call %s; `behest log %[1]s` lists its calls", root.ID, id)
		}
		in.gate.Wake(tx, tx.Tree.Runs[effect.Run])
		switch {
		case effect.ResultEntry != 0 && answer == gate.Happened:
			return happenedAfterAll(tx, set, effect, by)
		case effect.ResultEntry != 0:
			return refund(tx, effect, by)
		case effect.Intent == nil || effect.State != tree.EffectInDoubt:
			return problem.Conflict.Errorf("%s is no call in doubt: it is %s", id, effect.State)
		case tx.Tree.Unsettled[id] != nil:
			return problem.Conflict.Errorf("Behest is still following the on_doubt of %s, and asks if that does not settle it", id)
		}
		return in.vouch(tx, set, effect, by, answer == gate.Happened, nil)
	})
}

// refund returns what a settled write still costs for sends that are not known to have happened.
func refund(tx *ledger.Tx, effect *tree.Effect, by people.Person) error {
	switch {
	case effect.Late:
		return problem.Conflict.Errorf("%s turned out to have happened; see `behest why %[1]s`", effect.ID)
	case !effect.RolesKeep && len(effect.Kept) == 0:
		return problem.Conflict.Errorf("%s is no call in doubt: it is recorded as %s, and has no charge to return", effect.ID, effect.State)
	case !access.May(by, access.RefundRoles, ""):
		return problem.Forbidden.Errorf("%s is already recorded as %s; only an owner's word returns the charges that it keeps",
			effect.ID, effect.State)
	}
	sends := effect.Kept
	if effect.RolesKeep {
		sends = effect.Voided
	}
	if err := limit.RefundSends(tx, effect.ID, sends...); err != nil {
		return err
	}
	returned := &entry.Refund{Sent: effect.FirstSent}
	for _, send := range effect.Kept {
		returned.Charges = slices.Concat(returned.Charges, send.Charges)
	}
	subject := gate.About(entry.CallRefunded, effect)
	subject.By = by.Name
	tx.Append(subject, returned)
	return nil
}

// happenedAfterAll records that a failed write did happen, and charges it again if its charges had returned.
func happenedAfterAll(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, by people.Person) error {
	switch {
	case effect.State == tree.EffectDone || effect.Late:
		return problem.Conflict.Errorf("%s is no call in doubt: it is already recorded as having happened", effect.ID)
	case effect.Changes == operation.Read:
		return problem.Conflict.Errorf("%s is a read that failed, and changed nothing", effect.ID)
	case !effect.SaidNotHappened && len(effect.Kept) == 0:
		return problem.Conflict.Errorf("%s is known not to have happened; see `behest why %[1]s`", effect.ID)
	}
	outcome := &entry.Outcome{Result: lostResult(by)}
	outcome.Origins = []string{origin.Names[origin.Person]}
	if effect.SaidNotHappened {
		outcome.Recharged = gate.Returned(effect, len(effect.Voided)-1)
	}
	subject := gate.About(entry.CallLate, effect)
	subject.By = by.Name
	tx.Append(subject, outcome)
	return gate.RechargeRoles(tx, set, effect, outcome)
}
