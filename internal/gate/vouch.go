package gate

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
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
			result = lostResult(by)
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

func lostResult(by people.Person) operation.Result {
	return operation.Result{Content: []any{operation.TextBlock(by.Name + " confirmed that this call happened. Its result was lost.")}}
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
