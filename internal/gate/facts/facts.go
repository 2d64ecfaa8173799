// Package facts reads from the database what a decision depends on and a tree does not hold:
// people's roles, what roles have spent, and earlier results. Start at [Case].
package facts

import (
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate/limit"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Case gathers all that it takes to decide a call now. It records nothing. The effect need not be in the tree yet.
func Case(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, op *operation.Spec) (*decisioninput.Case, error) {
	return build(set, Env(tx, set), effect, op)
}

// Unmetered is Case for a new call, but for what roles have spent, and so takes no lock that trees share. Only [Decide] may decide it.
func Unmetered(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, op *operation.Spec) (*decisioninput.Case, error) {
	env := Env(tx, set)
	env.Facts = unspent{stored{tx}}
	return build(set, env, effect, op)
}

// Decide decides a case that [Unmetered] gave, and completes it.
func Decide(tx *ledger.Tx, c *decisioninput.Case) (*entry.Decided, error) {
	return c.DecideThenMeter(stored{tx})
}

// unspent has it that no role has spent anything.
type unspent struct{ stored }

func (unspent) Spent(string, string, time.Time) (value.Decimal, error) { return value.Decimal{}, nil }

func build(set *upstream.Set, env decisioninput.Env, effect *tree.Effect, op *operation.Spec) (*decisioninput.Case, error) {
	if err := set.Err(); err != nil {
		return nil, err
	}
	c, err := decisioninput.Build(env, effect, op)
	if err != nil {
		return nil, err
	}
	if effect.Retrying {
		c.StartAfresh()
	}
	return c, nil
}

// Env is the tree, the time and the rules of a transaction.
func Env(tx *ledger.Tx, set *upstream.Set) decisioninput.Env {
	rules := decisioninput.Rules{Version: set.Config.Version, Policy: set.Config.Policy, Roles: set.Config.Roles}
	return decisioninput.Env{Tree: tx.Tree, Now: tx.Now, Rules: rules, Facts: stored{tx}}
}

// stored is [decisioninput.Facts] from the database.
type stored struct{ tx *ledger.Tx }

// RoleOf gives no role for a disabled person, whose word does not count. A disabled issuer keeps theirs where the
// grant is stopped anyway, so that a call can wait for a renewal.
func (s stored) RoleOf(name string, issuer bool) (string, error) {
	person, err := people.Find(s.tx, name)
	if err != nil {
		return "", err
	}
	if person.Disabled && (!issuer || !s.grantIsStopped()) {
		return "", nil
	}
	return person.Role, nil
}

// grantIsStopped holds for a disabled issuer's tree unless its notice was deleted from the database, where it has no tag.
func (s stored) grantIsStopped() bool {
	first := s.tx.Tree.Runs[entry.RunID(s.tx.Tree.ID)]
	return first != nil && (first.Suspended() || first.End != nil)
}

func (s stored) Spent(role, meter string, since time.Time) (value.Decimal, error) {
	return limit.Spent(s.tx, role, meter, since)
}

func (s stored) Recall(effect *tree.Effect) (map[string]any, operation.Result, error) {
	decided, err := ledger.Payload[entry.Decided](s.tx, effect.CallEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	outcome, err := ledger.Payload[entry.Outcome](s.tx, effect.ResultEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	return decided.Call.Args, outcome.Result, nil
}
