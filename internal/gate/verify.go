package gate

import (
	"errors"
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// evidence is what the expressions of a `verify` may read.
func evidence(effect *tree.Effect) expr.Scope {
	author := origin.Of(origin.Policy, effect.IntentEntry)
	scope := expr.Scope{Author: author, Values: map[string]origin.Value{
		"args": {V: effect.Call.Args, Label: effect.Call.Origins}, "key": {V: effect.ID, Label: &origin.Label{Own: author}}}}
	if effect.Check != nil {
		scope.Values["result"] = effect.Check.Result
	}
	return scope
}

// verify takes a call in doubt one step further by its on_doubt's read. A yes counts at
// once. A no counts only from a read that was made after the settle time, and then the call is sent again.
func (g *Gate) verify(tx *ledger.Tx, w *World, effect *tree.Effect, how operation.Doubt) error {
	run, check, settled := tx.Tree.Runs[effect.Run], effect.Check, effect.Doubted.Add(how.Settle)
	switch {
	case check == nil:
		g.later(tx, effect, how.Op, g.check)
		return nil
	case tx.Tree.Unsettled[check.ID] != nil:
		return nil
	case check.State != tree.Done:
		return g.askAboutDoubt(tx, w, effect, fmt.Errorf("%s could not verify it: %s%s", how.Op, decision.Explain(check.Reasons), expr.AsText(check.Result.V)))
	}
	happened, err := how.Test.Holds(evidence(effect).Vars)
	switch {
	case err != nil:
		return g.askAboutDoubt(tx, w, effect, fmt.Errorf("it could not be verified: %w", err))
	case happened:
		return g.verified(tx, w, effect, how)
	case check.FirstSent.Before(settled) && tx.Now.Before(settled):
		g.postpone(tx, effect, effect.Reasons, settled)
	case check.FirstSent.Before(settled):
		g.later(tx, effect, how.Op, g.check)
	case run.Steps[effect.Step] != nil && stopped(run, run.Steps[effect.Step], tx.Now):
		// To send it now would begin the write, not settle it.
		g.wake(tx, run)
		return g.settle(tx, effect, "", &entry.Outcome{Void: true, VerifiedBy: check.ID, Provenance: operation.Provenance{Origins: check.Result.Label.All().Classes()},
			Result: operation.Failure("Behest verified that this call did not happen, and its step has stopped.")})
	case tries(effect) < operation.MaxSends:
		g.later(tx, effect, effect.Op, g.resend)
	default:
		return g.askAboutDoubt(tx, w, effect, fmt.Errorf("%s finds no sign of it after %d sends", how.Op, effect.Sends))
	}
	return nil
}

// check makes the read.
func (g *Gate) check(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer) error {
	how := w.Config.Traits(effect.Op).OnDoubt
	if how.Policy != operation.DoubtVerify {
		return errors.New("its on_doubt has changed")
	}
	if op, err := offer.Find(how.Op); err != nil {
		return err
	} else if op.Effect != operation.Read {
		return fmt.Errorf("%s is not a read", how.Op)
	}
	args, err := how.Args.Fill(evidence(effect))
	if err != nil {
		return err
	}
	check, _, err := g.Submit(tx, w, tx.Tree.Runs[effect.Run], Submission{Op: how.Op, Offer: offer, Args: args, verifies: effect.ID})
	if err == nil && !check.Pending() {
		err = fmt.Errorf("%s could not verify it: %s", how.Op, decision.Explain(check.Reasons))
	}
	return err
}

// verified settles a call that happened. The read was the operator's, so the caller gets of it only what the operator chose.
func (g *Gate) verified(tx *ledger.Tx, w *World, effect *tree.Effect, how operation.Doubt) error {
	outcome := &entry.Outcome{VerifiedBy: effect.Check.ID, Provenance: operation.Provenance{Origins: effect.Check.Result.Label.All().Classes()},
		Result: operation.Result{Content: []any{operation.TextBlock("Behest verified that this call happened. Its result was lost.")}}}
	if how.Result != nil {
		result, err := how.Result.Fill(evidence(effect))
		if err != nil {
			return g.askAboutDoubt(tx, w, effect, fmt.Errorf("%s shows that it happened, and gives no result: %w", how.Op, err))
		}
		outcome.Result, outcome.Origins = operation.Result{Structured: result.V}, result.Label.All().Union(effect.Check.Result.Label.All()).Classes()
	}
	g.wake(tx, tx.Tree.Runs[effect.Run])
	return g.settle(tx, effect, "", outcome)
}
