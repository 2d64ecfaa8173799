package gate

import (
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/question"
	"behest/internal/record/tree"
)

// trial is a call before the gate: its hearing, and what it takes to act on the decision.
type trial struct {
	*question.Case
	tx    *ledger.Tx
	world *World
	run   *tree.Run
	// step is nil for an outside agent's call.
	step *tree.Step
	// effect need not be in the tree yet.
	effect *tree.Effect
	// Once it has queued: why it is to be deferred, and the limit that its connector has adapted to.
	absence *absence
	most    int
}

func convene(tx *ledger.Tx, w *World, effect *tree.Effect, op *operation.Spec) (*trial, error) {
	if w.unconfirmed != nil {
		return nil, w.unconfirmed
	}
	h, err := question.Build(court(tx, w), effect, op)
	if err != nil {
		return nil, err
	}
	if effect.Retrying {
		h.StartAfresh()
	}
	run := tx.Tree.Runs[effect.Run]
	return &trial{Case: h, tx: tx, world: w, run: run, step: run.Steps[effect.Step], effect: effect}, nil
}

func court(tx *ledger.Tx, w *World) question.Env {
	return question.Env{Tree: tx.Tree, Now: tx.Now, Config: w.Config, Witness: witness{tx}}
}

func standing(tx *ledger.Tx, w *World, run *tree.Run, name string) (decision.Person, error) {
	return court(tx, w).Person(run, name)
}

func (t *trial) involve(name string) error { return t.Involve(name) }

func (t *trial) decide() *entry.Decided { return t.Decide() }

// again reports whether the call has been sent before and is in doubt. It still has its lock, and cannot be deferred.
func (t *trial) again() bool { return t.Resend || t.Afresh }

var stopped = question.Stopped

// witness answers a hearing from the database.
type witness struct{ tx *ledger.Tx }

// A disabled issuer's grant is suspended, and keeps its state. The word of anyone else who is disabled no longer counts.
func (w witness) RoleOf(name string, issuer bool) (string, error) {
	person, err := people.Find(w.tx, name)
	if person.Disabled && !issuer {
		return "", err
	}
	return person.Role, err
}

func (w witness) Spent(role, meter string, since time.Time) (value.Decimal, error) {
	return spent(w.tx, role, meter, since)
}

func (w witness) Recall(effect *tree.Effect) (map[string]any, operation.Result, error) {
	decided, err := ledger.Payload[entry.Decided](w.tx, effect.CallEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	outcome, err := ledger.Payload[entry.Outcome](w.tx, effect.ResultEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	return decided.Call.Args, outcome.Result, nil
}
