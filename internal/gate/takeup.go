package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Answerable refuses to let a run, or permits of it, go on while a person who answers for them is disabled.
func Answerable(tx *ledger.Tx, run *tree.Run, permits ...*grant.Permit) error {
	names := []string{run.Issuer}
	for _, p := range permits {
		names = append(names, cmp.Or(p.AddedBy, run.Issuer))
	}
	for _, name := range slices.Compact(names) {
		if p, err := people.Find(tx, name); err != nil || p.Disabled {
			return cmp.Or(err, problem.Conflict.Errorf("%s answers for this and is disabled; enable them, or revoke it and issue the task anew", name))
		}
	}
	return nil
}

// TakeUp decides again, once tx is over, the tree's held calls whose permits have been renewed or whose connectors may have a login.
func (g *Gate) TakeUp(tx *ledger.Tx) {
	held := slices.DeleteFunc(tree.InOrder(tx.Tree.Open), func(r *tree.Request) bool { return !tx.Tree.Loose(r) })
	if len(held) == 0 {
		return
	}
	tx.After(func() {
		g.spawn(func() {
			for _, r := range held {
				name, _ := operation.Split(r.Effect.Op)
				g.takeUp(r.Run, r.ID, name)
			}
		})
	})
}

// TakeUpAll is TakeUp for every tree that has such a call.
func (g *Gate) TakeUpAll(ctx context.Context) error {
	trees, err := g.ledger.Loose()
	for _, id := range trees {
		err = errors.Join(err, g.ledger.Update(ctx, id, func(tx *ledger.Tx) error { g.TakeUp(tx); return nil }))
	}
	return err
}

// takeUp waits for the call's turn for as long as that takes, since no caller would try again.
func (g *Gate) takeUp(run, id, name string) {
	for busy := true; busy && g.ctx.Err() == nil; {
		err := g.patiently(g.ctx, func() error {
			w := g.World()
			offer := g.Offer(g.ctx, w, name)
			err := g.ledger.UpdateRun(g.ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
				r := tx.Tree.Open[id]
				if r == nil || lacksLogin(r.Effect.Op, offer.Err) || offer.Err != nil && !r.AwaitsLogin() || !tx.Now.Before(r.Lapses) || g.Paused.Load() {
					return nil
				}
				return g.decideHeld(tx, w, r, offer)
			})
			_, busy = errors.AsType[*Busy](err)
			return err
		})
		if err != nil && !busy && g.ctx.Err() == nil {
			slog.Error("a held call could not be taken up", "request", id, "error", err)
		}
	}
}

func (g *Gate) decideHeld(tx *ledger.Tx, w *World, r *tree.Request, offer *Offer) error {
	closeRequest := func() {
		tx.Append(aboutRequest(entry.RequestClosed, r, tree.Closed), nil)
		g.wake(tx, tx.Tree.Runs[r.Run])
	}
	reject := func(state string, code decision.Code, cause error) error {
		closeRequest()
		drop(tx, r.Effect, state, decision.Reason{Code: code, Denies: true, Message: cause.Error()})
		return nil
	}
	op, err := offer.Find(r.Effect.Op)
	if err != nil {
		return reject(tree.Failed, decision.CodeUnavailable, fmt.Errorf("%s was not sent: %w", r.Effect.Op, err))
	}
	t, err := convene(tx, w, r.Effect, op)
	if err != nil {
		return err
	}
	if err := t.stillFits(); err != nil {
		return reject(tree.Invalid, decision.CodeInvalid, err)
	}
	t.Crowded = false // Its own request makes room.
	decided := t.decide()
	if decided.Verdict == decision.Allow {
		if err := g.queue(t); err != nil {
			return err
		}
	}
	closeRequest()
	return g.enact(t, decided)
}

// stillFits checks a held call's recorded arguments against its real operation, and leaves them as they are.
func (t *trial) stillFits() error {
	recorded := t.effect.Call.Args
	err := t.prepare()
	if err == nil && value.Key(t.Call.Args) != value.Key(recorded) {
		err = errors.New("the grant now reads its arguments differently")
	}
	if t.Call.Args, t.effect.Call.Args = recorded, recorded; err != nil {
		return problem.Conflict.Errorf("%w", err)
	}
	return nil
}
