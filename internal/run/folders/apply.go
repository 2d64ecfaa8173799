package folders

import (
	"context"
	"errors"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/tree"
	"behest/internal/workspace"
)

// A working agent's changes may add paceBurst bytes to the ledger, and paceRate more each second. An entry counts
// for entryCost beside its paths. Past that they wait in the record, at most until the agent exits.
const (
	paceBurst = 8 << 20
	paceRate  = 2 << 10
	entryCost = 1 << 10
)

// The reasons for which the gate holds a change. One that only a rule holds needs only that rule's approvers.
const (
	heldByRule workspace.Code = "rule"
	heldByGate workspace.Code = "stopped"
)

// waiting gives the changes in a state, in batches.
func (s *session) waiting(state workspace.State) []batch {
	var batches []batch
	for _, f := range s.folders {
		changes := slices.DeleteFunc(f.record.Waiting(), func(c workspace.Change) bool { return c.State != state })
		batches = append(batches, batchesOf(operation.Apply, f, changes)...)
	}
	return batches
}

// applyAtPace is [session.finish] while a process is at work.
func (s *session) applyAtPace(ctx context.Context) error {
	var err error
	for _, b := range s.waiting(workspace.Ready) {
		if err != nil || s.pace.Tokens() <= 0 {
			break
		}
		_, err = s.carryOut(ctx, b, nil)
	}
	if s.pace.Tokens() <= 0 {
		return err
	}
	return errors.Join(err, s.ask(ctx))
}

func (s *session) spend(payload any) {
	s.pace.ReserveN(time.Now(), entryCost+value.Size(payload))
}

func (s *session) applyReady(ctx context.Context) error {
	for _, b := range s.waiting(workspace.Ready) {
		if _, err := s.carryOut(ctx, b, nil); err != nil {
			return err
		}
	}
	return nil
}

// refusal is changes that the gate did not allow.
type refusal struct {
	changes []workspace.Change
	reasons []decision.Reason
}

// outcome is what came of a batch.
type outcome struct {
	// effect is empty if nothing was allowed. Tried holds what was, each in its new state.
	effect  string
	tried   []workspace.Change
	refused []refusal
}

// carryOut takes a batch through the gate, and does what that allows. Ready changes that it does not allow are held.
func (s *session) carryOut(ctx context.Context, b batch, approvals []decision.Approval) (outcome, error) {
	if err := s.mark(""); err != nil {
		return outcome{}, err
	}
	var out outcome
	var allowed batch
	err := s.update(ctx, func(tx *ledger.Tx, run *tree.Run) (err error) {
		allowed, out, err = s.submit(tx, run, b, approvals)
		return err
	})
	if err != nil {
		return outcome{}, err
	}
	// These are held first, since an allowed change may have to wait with one of them.
	var errs []error
	for _, r := range out.refused {
		ready := slices.DeleteFunc(slices.Clone(r.changes), func(c workspace.Change) bool { return c.State != workspace.Ready })
		errs = append(errs, b.folder.record.Hold(ready, whyRefused(r.reasons)))
	}
	if out.effect != "" {
		// The intent is on record, so whoever asked can no longer call it off.
		out.tried, err = s.perform(context.WithoutCancel(ctx), out.effect, allowed, len(approvals) > 0)
		errs = append(errs, err)
	}
	return out, errors.Join(errs...)
}

func whyRefused(reasons []decision.Reason) workspace.Reason {
	why := workspace.Reason{Code: heldByRule, Words: "waits, since " + decision.Explain(reasons)}
	if slices.ContainsFunc(reasons, func(r decision.Reason) bool { return r.Code == decision.CodeHeld }) {
		why.Code = heldByGate
	}
	return why
}

// submit puts a batch to the gate, and gives the part of it that is allowed.
func (s *session) submit(tx *ledger.Tx, run *tree.Run, b batch, approvals []decision.Approval) (allowed batch, out outcome, _ error) {
	objected, rest, err := s.sift(tx, run, b, approvals)
	if err != nil {
		return allowed, out, err
	}
	for _, part := range objected {
		call := b.of(part.changes).call(approvals)
		decided, err := s.keeper.gate.JudgeFolderCall(tx, s.set, run, call)
		if err != nil {
			return allowed, out, err
		}
		s.keeper.gate.RecordFolderDenial(tx, run, call.Op, decided)
		s.spend(call.Args)
	}
	out.refused = objected
	if len(rest) == 0 {
		return allowed, out, tx.Err()
	}
	allowed = b.of(rest)
	call := allowed.call(approvals)
	s.spend(call.Args)
	effect, decided, err := s.keeper.gate.SubmitFolderCall(tx, s.set, run, call)
	out.effect = effect
	if effect == "" {
		out.refused = append(out.refused, refusal{changes: rest, reasons: decided.Reasons})
	}
	return allowed, out, err
}

// sift puts apart the changes that are refused even alone, by their reasons. So what a file waits
// for does not depend on which others were saved in the same moment. The rest are yet to be decided together.
func (s *session) sift(tx *ledger.Tx, run *tree.Run, b batch, approvals []decision.Approval) ([]refusal, []workspace.Change, error) {
	whole, err := s.keeper.gate.JudgeFolderCall(tx, s.set, run, b.call(approvals))
	if err != nil {
		return nil, nil, err
	}
	if whole.Verdict == decision.Allow {
		return nil, b.changes, nil
	}
	var objected []refusal
	var rest []workspace.Change
	for _, c := range b.changes {
		alone, err := s.keeper.gate.JudgeFolderCall(tx, s.set, run, b.of([]workspace.Change{c}).call(approvals))
		if err != nil {
			return nil, nil, err
		}
		if alone.Verdict == decision.Allow {
			rest = append(rest, c)
			continue
		}
		words := decision.Explain(alone.Reasons)
		i := slices.IndexFunc(objected, func(r refusal) bool { return decision.Explain(r.reasons) == words })
		if i < 0 {
			i = len(objected)
			objected = append(objected, refusal{reasons: alone.Reasons})
		}
		objected[i].changes = append(objected[i].changes, c)
	}
	return objected, rest, nil
}

// perform changes the real folder under an intent, and records the outcome.
func (s *session) perform(ctx context.Context, effect string, b batch, byPerson bool) ([]workspace.Change, error) {
	var tried []workspace.Change
	var err error
	if b.op == operation.Undo {
		tried, err = b.folder.record.Undo(ctx, b.changes)
	} else {
		tried, err = b.folder.record.Apply(ctx, b.changes, byPerson)
	}
	if err != nil {
		return nil, errors.Join(err, s.settleInterrupted(ctx))
	}
	var unchanged []any
	for _, c := range tried {
		if !reached(b.op, c) {
			unchanged = append(unchanged, named(c.Path))
		}
	}
	return tried, s.land(ctx, effect, len(b.changes), unchanged)
}
