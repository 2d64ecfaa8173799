package request

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// settleDoubt does what a person says of a call in doubt.
func (a *answering) settleDoubt() error {
	effect := a.request.Effect
	if a.Value == gate.Retry {
		return a.retry()
	}
	a.record(tree.RequestAnswered)
	if a.Value == gate.Unknown {
		a.inbox.limits.Release(a.tx, effect)
		return nil
	}
	return a.inbox.vouch(a.tx, a.set, effect, a.by, a.Value == gate.Happened, a.Result)
}

// retry sends a call in doubt again. If that counts as a new call, it may be held for approval first.
func (a *answering) retry() error {
	attempt, err := a.inbox.gate.Redecide(a.tx, a.request.Effect, a.cause(gate.Retried))
	if err != nil {
		return err
	}
	if attempt.Case.Resend && !attempt.Allowed() {
		return attempt.Refusal()
	}
	if decided := attempt.Decided; decided.Verdict == decision.Deny {
		return problem.Conflict.Errorf("%s stays open. The first send may have happened, so a retry is a new call, and that is denied: %s",
			a.request.ID, decision.Explain(decided.Reasons))
	}
	a.record(tree.RequestAnswered)
	return attempt.Enact()
}

// vouch settles a doubt on a person's word. Only an owner's word gives a role its charges back: a role is a ceiling on its own people.
func (in *Inbox) vouch(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, by people.Person, happened bool, gave any) error {
	if happened {
		result := operation.Result{Structured: gave}
		if gave == nil {
			result = lostResult(by)
		}
		return in.gate.Settle(tx, effect, by.Name, &entry.Outcome{Result: result})
	}
	outcome := &entry.Outcome{Void: true, RolesKeep: !access.May(by, access.RefundRoles, "")}
	text := by.Name + " confirmed that this call did not happen."
	if roles := limitedRoles(set, effect.OpenCharges); outcome.RolesKeep && roles != nil {
		text += fmt.Sprintf(" It counts against the role %s until an owner runs `behest settle %s %s`.",
			strings.Join(roles, " and "), effect.ID, gate.NotHappened)
	}
	outcome.Result = operation.Failure(text)
	return in.gate.Settle(tx, effect, by.Name, outcome)
}

func lostResult(by people.Person) operation.Result {
	return operation.Result{Content: []any{operation.TextBlock(by.Name + " confirmed that this call happened. Its result was lost.")}}
}

// limitedRoles names the roles that have a limit against which any of some sends counts.
func limitedRoles(set *upstream.Set, sends []tree.Charge) (names []string) {
	for _, send := range sends {
		for _, use := range send.OnRoles().Uses {
			name := strings.TrimPrefix(use.Link, decisioninput.RoleLink)
			role := set.Config.Roles[name]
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
