package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"behest/internal/access"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
	"behest/internal/people"
	"behest/internal/problem"
)

// settleDoubt does what a person says of a call in doubt.
func (g *Gate) settleDoubt(a *answering) error {
	effect := a.request.Effect
	if a.Value == Retry {
		return g.retry(a)
	}
	a.record(tree.Answered)
	if a.Value == Unknown {
		g.release(a.tx, effect, true)
		return nil
	}
	return g.vouch(a.tx, a.world, effect, a.by, a.Value == Happened, a.Result)
}

// retry sends a call in doubt again. It is the same call only where a second send can neither do nor cost
// anything more: a free read, or a write whose key the provider still knows. Any other is decided, charged and approved afresh.
func (g *Gate) retry(a *answering) error {
	effect := a.request.Effect
	afresh := billedEachSend(effect.Intent)
	if effect.Intent.Effect != operation.Read {
		afresh = !keyHolds(effect, a.world.Config.Traits(effect.Op).OnDoubt, a.tx.Now)
	}
	t, decided, err := g.reconsider(a.tx, a.world, effect, a.offer, afresh)
	switch {
	case err != nil:
		return err
	case decided.Verdict == decision.Deny && afresh:
		return problem.Conflict.Errorf("%s stays open. The first send may have happened, so a retry is a new call, and that is denied: %s",
			a.request.ID, decision.Explain(decided.Reasons))
	case decided.Verdict != decision.Allow && !afresh:
		return notAllowed(decided)
	}
	a.record(tree.Answered)
	return g.enact(t, decided)
}

// vouch settles a doubt on a person's word. Only an owner's word gives a role its charges back: a role is a ceiling on its own people.
func (g *Gate) vouch(tx *ledger.Tx, w *World, effect *tree.Effect, by people.Person, happened bool, gave any) error {
	if happened {
		result := operation.Result{Structured: gave}
		if gave == nil {
			result.Content = []any{operation.TextBlock(by.Name + " confirmed that this call happened. Its result was lost.")}
		}
		return g.settle(tx, effect, by.Name, &entry.Outcome{Result: result})
	}
	outcome := &entry.Outcome{Void: true, RolesKeep: !access.May(by, access.RefundRoles, "")}
	text := by.Name + " confirmed that this call did not happen."
	if roles := limitedRoles(w, effect.Standing); outcome.RolesKeep && roles != nil {
		text += fmt.Sprintf(" It counts against the role %s until an owner runs `behest settle %s %s`.", strings.Join(roles, " and "), effect.ID, NotHappened)
	}
	outcome.Result = operation.Failure(text)
	return g.settle(tx, effect, by.Name, outcome)
}

// limitedRoles names the roles that have a limit against which any of some sends counts.
func limitedRoles(w *World, sends []tree.Charge) (names []string) {
	for _, send := range sends {
		for _, use := range send.OnRoles().Uses {
			name := strings.TrimPrefix(use.Link, roleLink)
			role := w.Config.Roles[name]
			if role == nil || slices.Contains(names, name) {
				continue
			}
			permit := role.Find(use.Permit)
			budgeted := slices.ContainsFunc(send.Charges, func(c operation.Charge) bool {
				limit, named := role.Budget[c.Meter]
				return named && !limit.Unlimited
			})
			if budgeted || permit != nil && (permit.Times > 0 || permit.Sum != nil) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Settle takes a person's word about a call in doubt, whether or not a request about it is open.
// It also takes an owner's word that a call did not happen, after that of a person who is none.
func (g *Gate) Settle(ctx context.Context, by people.Person, id, answer string) error {
	w := g.World()
	return g.ledger.UpdateRun(ctx, entry.RunID(entry.TreeOf(id)), func(tx *ledger.Tx, root *tree.Run) error {
		if err := access.MayGovern(by, root.Issuer, root.ID); err != nil {
			return err
		}
		effect := tx.Tree.Effects[id]
		switch {
		case effect != nil && effect.RolesKeep && answer == NotHappened:
			return confirm(tx, effect, by)
		case effect == nil || effect.Intent == nil || effect.State != tree.InDoubt:
			return problem.Conflict.Errorf("%s is no call in doubt", id)
		case tx.Tree.Unsettled[id] != nil:
			return problem.Conflict.Errorf("Behest is still following the on_doubt of %s, and asks if that does not settle it", id)
		}
		g.wake(tx, tx.Tree.Runs[effect.Run])
		return g.vouch(tx, w, effect, by, answer == Happened, nil)
	})
}

// confirm gives roles back what they still bear of a call that did not happen.
func confirm(tx *ledger.Tx, effect *tree.Effect, by people.Person) error {
	if !access.May(by, access.RefundRoles, "") {
		return problem.Forbidden.Errorf("%s is already recorded as not having happened; only an owner's word returns a role's charges", effect.ID)
	}
	if effect.Late {
		return problem.Conflict.Errorf("%s did happen: its upstream answered late; see `behest why %[1]s`", effect.ID)
	}
	if err := voidRoles(tx, effect.ID, effect.Voided...); err != nil {
		return err
	}
	subject := about(entry.CallRefunded, effect)
	subject.By = by.Name
	tx.Append(subject, nil)
	return nil
}
