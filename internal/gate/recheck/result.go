package recheck

import (
	"context"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// batchSize is how many calls one transaction rechecks, so that a child with many keeps no other run waiting.
const batchSize = 32

// Result names something that a run has been given: a call's result, or a person's answer.
type Result struct {
	// Effect is empty for an answer.
	Effect string
	// Sent is the call with its decision, where the caller has that at hand.
	Sent *tree.Effect
	// AnswerEntry is the entry of an answer.
	AnswerEntry int64
}

// ResultClosed says why a run may no longer read a result. It gives no reason while it may.
func (c *Checker) ResultClosed(ctx context.Context, run string, result Result) ([]decision.Reason, error) {
	var reasons []decision.Reason
	var behind []string
	err := c.Within(ctx, run, c.upstreams.Current, func(tx *ledger.Tx, set *upstream.Set, holder *tree.Run) error {
		var err error
		switch effect := tx.Tree.Effects[result.Effect]; {
		case effect == nil:
			reasons = stoppedAfter(holder, result.AnswerEntry)
		case result.Sent != nil:
			reasons, err = c.closed(tx, set, holder, result.Sent)
		case effect.IntentEntry > 0:
			reasons, err = c.closed(tx, set, holder, effect)
		default:
			reasons = stoppedAfter(holder, effect.CallEntry)
			behind = callsBehind(tx.Tree, set, effect.Child)
		}
		return err
	})
	if err != nil || len(reasons) > 0 {
		return reasons, err
	}
	return c.anyClosed(ctx, run, behind)
}

// OutputClosed says why a run may no longer read the output of a child of its own, which may hold anything that the child read.
func (c *Checker) OutputClosed(ctx context.Context, run, child string) ([]decision.Reason, error) {
	var reasons []decision.Reason
	var behind []string
	err := c.Within(ctx, run, c.upstreams.Current, func(tx *ledger.Tx, set *upstream.Set, holder *tree.Run) error {
		reasons = stoppedAfter(holder, tx.Tree.Runs[child].GrantEntry)
		behind = callsBehind(tx.Tree, set, tx.Tree.Runs[child])
		return nil
	})
	if err != nil || len(reasons) > 0 {
		return reasons, err
	}
	return c.anyClosed(ctx, run, behind)
}

// anyClosed gives the reasons of the first of some calls whose result is closed to a run.
func (c *Checker) anyClosed(ctx context.Context, run string, effects []string) ([]decision.Reason, error) {
	for batch := range slices.Chunk(effects, batchSize) {
		var reasons []decision.Reason
		err := c.Within(ctx, run, c.upstreams.Current, func(tx *ledger.Tx, set *upstream.Set, holder *tree.Run) error {
			for _, id := range batch {
				var err error
				reasons, err = c.closed(tx, set, holder, tx.Tree.Effects[id])
				if err != nil || len(reasons) > 0 {
					return err
				}
			}
			return nil
		})
		if err != nil || len(reasons) > 0 {
			return reasons, err
		}
	}
	return nil, nil
}

// closed says why a run may no longer read a call's result.
// A new need for approval closes none, since nobody can approve a call that is over.
func (c *Checker) closed(tx *ledger.Tx, set *upstream.Set, holder *tree.Run, effect *tree.Effect) ([]decision.Reason, error) {
	sent, err := withDecision(tx, effect)
	if err != nil {
		return nil, err
	}
	reasons, _, err := c.Call(tx, set, holder, sent)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(reasons, func(r decision.Reason) bool { return !r.Denies }), nil
}

// stoppedAfter says why a run's whole grant, or one above it, has ended or has been suspended since an entry.
func stoppedAfter(run *tree.Run, entry int64) []decision.Reason {
	for _, link := range linksOf(run) {
		if reason := decision.Stopped(link, entry); reason != nil {
			return []decision.Reason{*reason}
		}
	}
	return nil
}

// callsBehind lists the calls that a child run, or one below it, has sent. Of a run's calls of one model
// it takes only the last, since each of them repeats the whole conversation.
func callsBehind(t *tree.Tree, set *upstream.Set, child *tree.Run) (ids []string) {
	if child == nil {
		return nil
	}
	for _, run := range t.Runs {
		if !run.Within(child) {
			continue
		}
		models := map[string]bool{}
		for _, e := range slices.Backward(run.Effects) {
			if e.IntentEntry == 0 || e.Verifies != nil || models[e.Op] {
				continue
			}
			name, _ := operation.Split(e.Op)
			if c := set.Config.Connectors[name]; c != nil && c.Model != nil {
				models[e.Op] = true
			}
			ids = append(ids, e.ID)
		}
	}
	return ids
}
