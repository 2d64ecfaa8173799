package gate

import (
	"context"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/tree"
)

// recheckBatch is how many calls one transaction rechecks, so that a child with many keeps no other run waiting.
const recheckBatch = 32

// Disclose gives a reply as the holder of a run's token may have it. Once the access that gave a result
// has ended, or if that cannot be checked, only the call's state is left, with [Reply.Withheld] set.
func (g *Gate) Disclose(ctx context.Context, run string, reply Reply) Reply {
	if !reply.quotesOutside() {
		return reply
	}
	reasons, err := g.replyClosed(ctx, run, reply)
	if err != nil {
		reasons = []decision.Reason{{Code: decision.CodeUnavailable, Denies: true, Message: "its access cannot be checked now: " + err.Error()}}
	}
	if len(reasons) == 0 {
		return reply
	}
	// It is not marked as owed, so it never counts as delivered, and the same call made again still joins this one.
	return Reply{State: reply.State, Effect: reply.Effect, Request: reply.Request, Repeat: reply.Repeat, Since: reply.Since, Reasons: reasons, Withheld: true}
}

// quotesOutside reports whether a reply may hold what an upstream or a person said. An error can quote that as a result does.
func (r Reply) quotesOutside() bool {
	switch {
	case r.Result != nil || r.Answer != nil:
		return true
	case r.State == tree.InDoubt:
		unrecorded := slices.ContainsFunc(r.Reasons, func(reason decision.Reason) bool { return reason.Code == decision.CodeUnavailable })
		return r.Effect != "" && !unrecorded
	}
	return r.ofAct && r.State == tree.Denied
}

func (g *Gate) replyClosed(ctx context.Context, run string, reply Reply) (reasons []decision.Reason, err error) {
	var behind []string
	err = g.rechecking(ctx, run, g.World, func(tx *ledger.Tx, w *World, holder *tree.Run) (err error) {
		switch effect := tx.Tree.Effects[reply.Effect]; {
		case effect == nil:
			reasons = stoppedAfter(holder, reply.Answer.Entry)
		case reply.sent != nil:
			reasons, err = g.closed(tx, w, holder, reply.sent)
		case effect.IntentEntry > 0:
			reasons, err = g.closed(tx, w, holder, effect)
		default:
			reasons = stoppedAfter(holder, effect.CallEntry)
			behind = callsBehind(tx.Tree, w, effect.Child)
		}
		return err
	})
	if err != nil || len(reasons) > 0 {
		return reasons, err
	}
	return g.anyClosed(ctx, run, behind)
}

// OutputClosed says why a run may no longer read the output of a child of its own, which may hold anything that the child read.
func (g *Gate) OutputClosed(ctx context.Context, run, child string) (reasons []decision.Reason, err error) {
	var behind []string
	err = g.rechecking(ctx, run, g.World, func(tx *ledger.Tx, w *World, holder *tree.Run) error {
		reasons = stoppedAfter(holder, tx.Tree.Runs[child].GrantEntry)
		behind = callsBehind(tx.Tree, w, tx.Tree.Runs[child])
		return nil
	})
	if err != nil || len(reasons) > 0 {
		return reasons, err
	}
	return g.anyClosed(ctx, run, behind)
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
func callsBehind(t *tree.Tree, w *World, child *tree.Run) (ids []string) {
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
			if c := w.Config.Connectors[name]; c != nil && c.Model != nil {
				models[e.Op] = true
			}
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// anyClosed gives the reasons of the first of some calls whose result is closed to a run.
func (g *Gate) anyClosed(ctx context.Context, run string, effects []string) (reasons []decision.Reason, err error) {
	for batch := range slices.Chunk(effects, recheckBatch) {
		err = g.rechecking(ctx, run, g.World, func(tx *ledger.Tx, w *World, holder *tree.Run) (err error) {
			for _, id := range batch {
				reasons, err = g.closed(tx, w, holder, tx.Tree.Effects[id])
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

// closed says why a run may no longer read a call's result. A new need for approval closes none, since nobody can approve a call that is over.
func (g *Gate) closed(tx *ledger.Tx, w *World, holder *tree.Run, effect *tree.Effect) ([]decision.Reason, error) {
	sent, err := withDecision(tx, effect)
	if err != nil {
		return nil, err
	}
	reasons, _, err := g.recheck(tx, w, holder, sent)
	return slices.DeleteFunc(reasons, func(r decision.Reason) bool { return !r.Denies }), err
}

// guardProgress gives a context whose listener hears of an agent's call only while the call's access lasts.
func (g *Gate) guardProgress(ctx context.Context, f *flight) context.Context {
	listener, _ := ctx.Value(listenerKey{}).(Listener)
	report := listener.Progress
	if report == nil || f.effect.Step != "" {
		return ctx
	}
	listener.Progress = func(p Progress) {
		reasons, err := g.replyClosed(ctx, f.effect.Run, Reply{Effect: f.effect.ID, sent: &f.effect})
		if err == nil && len(reasons) == 0 {
			report(p)
		}
	}
	return Listen(ctx, listener)
}
