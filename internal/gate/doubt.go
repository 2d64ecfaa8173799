package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// resendDelay is how much longer each resend waits than the one before. The first is at once.
const resendDelay = time.Second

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
	g.release(tx, effect, false)
	g.dropQuestion(tx, effect)
	next := tx.Now
	if tries(effect) < operation.MaxSends && effect.Request == nil {
		next = next.Add(time.Duration(tries(effect)-1) * resendDelay)
	}
	if g.postpone(tx, effect, []decision.Reason{{Code: codeInDoubt, Message: why}}, next); next.After(tx.Now) {
		return nil
	}
	return g.resolve(tx, w, effect)
}

// postpone records when a doubt is next to be taken up.
func (g *Gate) postpone(tx *ledger.Tx, effect *tree.Effect, reasons []decision.Reason, next time.Time) {
	if effect.State != tree.InDoubt || !effect.Deadline.Equal(next) {
		tx.Append(about(entry.CallDoubt, effect), &entry.Dropped{Reasons: reasons, Next: next})
	}
	if next.Sub(tx.Now) > longWait {
		g.linger(tx, effect)
	}
}

func (g *Gate) resolve(tx *ledger.Tx, w *World, effect *tree.Effect) error {
	if tx.Tree.Unsettled[effect.ID] == nil || effect.State != tree.InDoubt {
		return nil
	}
	run, how := tx.Tree.Runs[effect.Run], w.Config.Traits(effect.Op).DoubtFor(effect.Intent.Effect)
	connector, _ := operation.Split(effect.Op)
	step, spent := run.Steps[effect.Step], tries(effect) >= operation.MaxSends && !g.down(tx, connector)
	// Nothing hangs on whether a read happened, so one that is out of time is let go.
	late := step != nil && effect.Intent.Effect == operation.Read && (stopped(run, step, tx.Now) || step.Lifetime > 0 && tx.Now.Sub(effect.FirstSent)+step.Ran >= step.Lifetime)
	// A call through the bridge cannot be sent again, since its client has gone.
	c := w.Config.Connectors[connector]
	late = late || connector == load.Net || c != nil && c.Model != nil && effect.Call.Args[operation.RelayArg] != nil
	switch {
	case effect.Verifies != nil && (spent || how.Policy != operation.DoubtSafe):
		return g.askAboutDoubt(tx, w, effect, nil)
	case run.End != nil || late || how.Policy == operation.DoubtIndeterminate:
		g.abandon(tx, effect)
	case how.Policy == operation.DoubtCompensate && step != nil && step.Undoable:
		g.abandon(tx, effect, act.Compensate)
	case how.Policy == operation.DoubtVerify:
		return g.verify(tx, w, effect, how)
	case !spent && (how.Policy == operation.DoubtSafe || keyHolds(effect, how, tx.Now)):
		g.later(tx, effect, effect.Op, g.resend)
	default:
		return g.askAboutDoubt(tx, w, effect, nil)
	}
	return nil
}

// keyHolds reports whether the provider would know the call again: it was sent with its key, and not too long ago.
func keyHolds(effect *tree.Effect, how operation.Doubt, now time.Time) bool {
	return how.Policy == operation.DoubtKeyed && effect.Intent.Carrier == how.Carrier() && now.Sub(effect.FirstSent) < how.Window
}

// abandon leaves an effect in doubt for good. Its charges stand.
func (g *Gate) abandon(tx *ledger.Tx, effect *tree.Effect, codes ...string) {
	subject := about(entry.CallDoubt, effect)
	subject.State, subject.Codes = tree.Closed, codes
	tx.Append(subject, &entry.Dropped{Reasons: effect.Reasons})
	g.release(tx, effect, true)
	g.Review(tx)
	g.wake(tx, tx.Tree.Runs[effect.Run])
}

func (g *Gate) askAboutDoubt(tx *ledger.Tx, w *World, effect *tree.Effect, cause error) error {
	if effect.Verifies != nil {
		g.abandon(tx, effect)
		return g.resolve(tx, w, effect.Verifies)
	}
	question := fmt.Sprintf("%s was sent, and nobody knows whether it happened. Check in that system, then answer.", effect.Op)
	if cause != nil {
		question += fmt.Sprintf(" Behest could not settle it, since %v.", cause)
	}
	g.linger(tx, effect)
	g.wake(tx, tx.Tree.Runs[effect.Run])
	_, err := g.Open(tx, w, about("", effect), &entry.Asked{Kind: entry.InDoubt, Question: question, Reasons: effect.Reasons,
		Choices: []string{Happened, NotHappened, Retry, Unknown}})
	return err
}

// later does something about a doubt once tx is over and op's connector has been reached,
// unless the doubt has moved on by then. If that fails, a person is asked.
func (g *Gate) later(tx *ledger.Tx, effect *tree.Effect, op string, do func(*ledger.Tx, *World, *tree.Effect, *Offer) error) {
	was, checkOf := *effect, func(e *tree.Effect) string { return cmp.Or(e.Check, &tree.Effect{}).ID }
	check := checkOf(effect)
	try := func() error {
		w := g.World()
		if w.unconfirmed != nil {
			return w.unconfirmed
		}
		name, _ := operation.Split(op)
		offer := g.Offer(g.ctx, w, name)
		return g.ledger.UpdateRun(g.ctx, was.Run, func(tx *ledger.Tx, _ *tree.Run) error {
			effect := tx.Tree.Unsettled[was.ID]
			if effect == nil || effect.State != tree.InDoubt || effect.Sends != was.Sends || checkOf(effect) != check || g.Paused.Load() {
				return nil
			}
			if a := g.absent(tx, name); a != nil {
				return g.stall(tx, w, effect, a)
			}
			err := do(tx, w, effect, offer)
			if _, busy := errors.AsType[*Busy](err); err != nil && !busy && !errors.Is(err, ErrPaused) {
				return g.askAboutDoubt(tx, w, effect, err)
			}
			return err
		})
	}
	tx.After(func() {
		g.spawn(func() {
			err := g.patiently(g.ctx, try)
			// Its alarm has rung already, so only the next sweep, a minute away, would bring it up again.
			for end := time.Now().Add(time.Minute); problem.Of(err) == problem.Unavailable && time.Now().Before(end); {
				select {
				case <-time.After(resendDelay):
					err = g.patiently(g.ctx, try)
				case <-g.ctx.Done():
					return
				}
			}
			if err != nil && g.ctx.Err() == nil {
				slog.Error("a call in doubt could not be taken up", "effect", was.ID, "error", err)
			}
		})
	})
}

func (g *Gate) resend(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer) error {
	if how := w.Config.Traits(effect.Op).DoubtFor(effect.Intent.Effect); how.Policy != operation.DoubtSafe && how.Policy != operation.DoubtVerify && !keyHolds(effect, how, tx.Now) {
		return errors.New("it is no longer safe to send again")
	}
	t, decided, err := g.reconsider(tx, w, effect, offer, billedEachSend(effect.Intent))
	if err != nil {
		return err
	}
	if decided.Verdict != decision.Allow {
		return notAllowed(decided)
	}
	return g.intend(t, decided)
}

func notAllowed(decided *entry.Decided) error {
	return problem.Conflict.Errorf("it is no longer allowed: %s", decision.Explain(decided.Reasons))
}

// reconsider decides a call that has been sent before: as a resend of the same call, or afresh as a new one.
func (g *Gate) reconsider(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer, afresh bool) (*trial, *entry.Decided, error) {
	op, err := offer.Find(effect.Op)
	if err != nil {
		return nil, nil, err
	}
	t, err := convene(tx, w, effect, op)
	if err != nil {
		return nil, nil, err
	}
	t.Resend = !afresh
	if afresh {
		t.StartAfresh()
	}
	decided := t.decide()
	if decided.Verdict != decision.Allow {
		return t, decided, nil
	}
	return t, decided, g.queue(t)
}

// Look lapses a tree's overdue requests and puts its overdue calls in doubt.
// A call whose node is gone is overdue at once, since nobody is listening for it.
func (g *Gate) Look(ctx context.Context, id string) error {
	w := g.World()
	return g.ledger.Update(ctx, id, func(tx *ledger.Tx) (err error) {
		for _, r := range tx.Tree.Asking() {
			if r.Midway() && holder(tx, r.Effect) >= store.Silent {
				g.Drop(tx, r)
			} else if !tx.Now.Before(r.Lapses) {
				g.closeRequest(tx, r, tree.Lapsed)
				g.wake(tx, tx.Tree.Runs[r.Run])
			}
		}
		for _, effect := range tree.InOrder(tx.Tree.Unsettled) {
			switch {
			case err != nil:
			case effect.State != tree.InFlight && tx.Now.Before(effect.Deadline):
			case effect.State != tree.InFlight:
				err = g.resolve(tx, w, effect)
			default:
				if why := overdue(tx, effect); why != "" {
					err = g.doubt(tx, w, effect, why)
				}
			}
		}
		if slices.ContainsFunc(tx.Tree.Receipts, func(r *entry.Receipt) bool { return !r.Retry.IsZero() && !tx.Now.Before(r.Retry) }) {
			g.recallSoon(tx)
		}
		return err
	})
}
