package gate

import (
	"context"
	"fmt"
	"log/slog"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
	"behest/internal/problem"
)

// MaxSends is how often a safe call is sent before a person is asked.
const MaxSends = 3

// What a person can say of a call in doubt.
const (
	Happened    = "happened"
	NotHappened = "not-happened"
	Retry       = "retry"
	Unknown     = "unknown"
)

const codeInDoubt decision.Code = "in_doubt"

// doubt records that an intent has no outcome, and applies its on_doubt.
func (g *Gate) doubt(tx *ledger.Tx, w *World, effect *tree.Effect, why string) error {
	tx.Append(about(entry.CallDoubt, effect), &entry.Dropped{Reasons: []decision.Reason{{Code: codeInDoubt, Message: why}}})
	return g.resolve(tx, w, effect)
}

func (g *Gate) resolve(tx *ledger.Tx, w *World, effect *tree.Effect) error {
	var traits operation.Traits
	if name, short := operation.Split(effect.Op); w.Config.Connectors[name] != nil {
		traits = w.Config.Connectors[name].Traits(short)
	}
	switch {
	case tx.Tree.Runs[effect.Run].End != nil:
		abandon(tx, effect)
	case onDoubt(traits, effect.Intent.Effect).Policy != operation.DoubtSafe || effect.Sends >= MaxSends:
		return g.askAboutDoubt(tx, w, effect, nil)
	default:
		run, id, op := effect.Run, effect.ID, effect.Op
		tx.After(func() { g.spawn(func() { g.resendSafe(run, id, op) }) })
	}
	return nil
}

// abandon leaves an effect in doubt for good. Its charges stand.
func abandon(tx *ledger.Tx, effect *tree.Effect) {
	subject := about(entry.CallDoubt, effect)
	subject.State = tree.Closed
	tx.Append(subject, &entry.Dropped{Reasons: effect.Reasons})
}

func (g *Gate) askAboutDoubt(tx *ledger.Tx, w *World, effect *tree.Effect, unsent error) error {
	question := fmt.Sprintf("%s was sent, and nobody knows whether it happened. Check in that system, then answer.", effect.Op)
	if unsent != nil {
		question += fmt.Sprintf(" It could not be sent again: %v.", unsent)
	}
	g.wake(tx, tx.Tree.Runs[effect.Run])
	_, err := g.Open(tx, w, about("", effect), &entry.Asked{Kind: entry.InDoubt, Question: question, Reasons: effect.Reasons,
		Choices: []string{Happened, NotHappened, Retry, Unknown}})
	return err
}

func (g *Gate) resendSafe(run, id, op string) {
	if g.Paused.Load() {
		return
	}
	w := g.World()
	name, _ := operation.Split(op)
	offer := g.Offer(g.ctx, w, name)
	err := g.ledger.UpdateRun(g.ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		effect := tx.Tree.Unsettled[id]
		if effect == nil || effect.State != tree.InDoubt {
			return nil
		}
		t, decided, err := reconsider(tx, w, effect, offer)
		if err != nil {
			return g.askAboutDoubt(tx, w, effect, err)
		}
		return g.intend(t, decided)
	})
	if err != nil && g.ctx.Err() == nil {
		slog.Error("a call in doubt could not be sent again", "effect", id, "error", err)
	}
}

// reconsider decides whether a call in doubt may be sent again, and gives an error if not.
func reconsider(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer) (*trial, *entry.Decided, error) {
	op, err := offer.Find(effect.Op)
	if err != nil {
		return nil, nil, err
	}
	t, err := convene(tx, w, effect, op)
	if err != nil {
		return nil, nil, err
	}
	t.Resend = true
	decided := t.decide()
	if decided.Verdict != decision.Allow {
		return nil, nil, problem.Conflict.Errorf("it is no longer allowed: %s", decision.Explain(decided.Reasons))
	}
	return t, decided, nil
}

// Look lapses a tree's overdue requests and puts its overdue calls in doubt.
// After a restart every call in flight is overdue, since nobody is listening for it.
func (g *Gate) Look(ctx context.Context, id string, restarted bool) error {
	w := g.World()
	return g.ledger.Update(ctx, id, func(tx *ledger.Tx) (err error) {
		for _, r := range tree.InOrder(tx.Tree.Open) {
			if !tx.Now.Before(r.Lapses) {
				closeRequest(tx, r, tree.Lapsed)
				g.wake(tx, tx.Tree.Runs[r.Run])
			}
		}
		for _, effect := range tree.InOrder(tx.Tree.Unsettled) {
			switch {
			case err != nil:
			case effect.State == tree.InDoubt:
				err = g.resolve(tx, w, effect)
			case restarted:
				err = g.doubt(tx, w, effect, "Behest stopped before the answer came")
			case !tx.Now.Before(effect.Deadline):
				err = g.doubt(tx, w, effect, "no answer came by its deadline")
			}
		}
		return err
	})
}
