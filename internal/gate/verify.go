package gate

import (
	"errors"
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// evidence is what the expressions of a `verify` may read.
func evidence(effect *tree.Effect) expr.Scope {
	author := origin.Of(origin.Policy, effect.IntentEntry)
	call := effect.Call()
	values := map[string]origin.Value{
		"args": {V: call.Args, Label: call.Origins},
		"key":  {V: effect.ID, Label: &origin.Label{Own: author}},
	}
	if effect.Check != nil {
		values["result"] = effect.Check.Result()
	}
	return expr.Scope{Author: author, Values: values}
}

// verify takes the call one step further by its on_doubt's read. A yes counts at once.
// A no counts only from a read that was made after the settle time, and then the call is sent again.
func (d doubt) verify(how operation.Doubt) error {
	tx, effect := d.tx, d.effect
	check := effect.Check
	switch {
	case check == nil:
		d.later(how.Op, doubt.check)
		return nil
	case tx.Tree.Unsettled[check.ID] != nil:
		return nil
	case check.State != tree.EffectDone:
		return d.ask(fmt.Errorf("%s could not verify it: %s%s", how.Op, decision.Explain(check.Reasons()), expr.AsText(check.Result().V)))
	}
	happened, err := how.Test.Holds(evidence(effect).Vars)
	if err != nil {
		return d.ask(fmt.Errorf("it could not be verified: %w", err))
	}
	settled := effect.Doubted.Add(how.Settle)
	step := d.run().Steps[effect.Step]
	switch {
	case happened:
		return d.verified(how)
	case check.FirstSent.Before(settled) && tx.Now.Before(settled):
		d.postpone(effect.Reasons(), settled)
	case check.FirstSent.Before(settled):
		d.later(how.Op, doubt.check)
	case step != nil && decisioninput.Stopped(d.run(), step, tx.Now):
		// To send it now would begin the write, not settle it.
		outcome := d.verifiedAs(operation.Failure("Behest verified that this call did not happen, and its step has stopped."))
		outcome.Void = true
		return d.settle(outcome)
	case tries(effect) < operation.MaxSends:
		d.later(effect.Op, doubt.resend)
	default:
		return d.ask(fmt.Errorf("%s finds no sign of it after %d sends", how.Op, effect.Sends))
	}
	return nil
}

// check makes the read.
func (d doubt) check(catalog *upstream.Catalog) error {
	how := d.set.Config.Traits(d.effect.Op).OnDoubt
	if how.Policy != operation.DoubtVerify {
		return errors.New("its on_doubt has changed")
	}
	op, err := catalog.Find(how.Op)
	if err != nil {
		return err
	}
	if op.Effect != operation.Read {
		return fmt.Errorf("%s is not a read", how.Op)
	}
	args, err := how.Args.Fill(evidence(d.effect))
	if err != nil {
		return err
	}
	check, _, err := d.gate.Submit(d.tx, d.set, d.run(), Submission{Op: how.Op, Catalog: catalog, Args: args, verifies: d.effect.ID})
	if err != nil {
		return err
	}
	if !check.Pending() {
		return fmt.Errorf("%s could not verify it: %s", how.Op, decision.Explain(check.Reasons()))
	}
	return nil
}

// verified settles a call that happened. The read was the operator's, so the caller gets of it only what the operator chose.
func (d doubt) verified(how operation.Doubt) error {
	if how.Result == nil {
		lost := operation.TextBlock("Behest verified that this call happened. Its result was lost.")
		return d.settle(d.verifiedAs(operation.Result{Content: []any{lost}}))
	}
	result, err := how.Result.Fill(evidence(d.effect))
	if err != nil {
		return d.ask(fmt.Errorf("%s shows that it happened, and gives no result: %w", how.Op, err))
	}
	outcome := d.verifiedAs(operation.Result{Structured: result.V})
	outcome.Origins = result.Label.All().Union(d.effect.Check.Result().Label.All()).Classes()
	return d.settle(outcome)
}

// verifiedAs is an outcome that rests on the call's check.
func (d doubt) verifiedAs(result operation.Result) *entry.Outcome {
	check := d.effect.Check
	origins := check.Result().Label.All().Classes()
	return &entry.Outcome{Result: result, VerifiedBy: check.ID, Provenance: operation.Provenance{Origins: origins}}
}

func (d doubt) settle(outcome *entry.Outcome) error {
	d.gate.Wake(d.tx, d.run())
	return d.gate.Settle(d.tx, d.effect, "", outcome)
}
