package gate

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Unconfirmed is the world when the database cannot say whether it is still in force. It decides no call.
func (w *World) Unconfirmed(cause error) *World {
	doubtful := *w
	doubtful.unconfirmed = problem.Unavailable.Errorf("the rules in force cannot be read: %w", cause)
	return &doubtful
}

// ErrOutdated has a decision made again, by the rules that are now in force.
var ErrOutdated error = &Busy{why: "the rules changed as it was being decided"}

// Confirm refuses to let tx begin anything by a world that has been replaced or paused since it was read.
// No other node can do either until tx ends, so one that stood still meanwhile acts on nothing stale.
func (w *World) Confirm(tx *ledger.Tx) error { return w.InForce(tx.Generation()) }

// deciding is [Gate.patiently], where each try has the world that is then in force, and the offer of op's connector.
func (g *Gate) deciding(ctx context.Context, op string, try func(*World, *Offer) error) error {
	name, _ := operation.Split(op)
	return g.patiently(ctx, func() error {
		w := g.World()
		return try(w, g.Offer(ctx, w, name))
	})
}

// Forget has each connector's operations compared again with those that were accepted.
func (w *World) Forget() { w.offers.Clear() }

// Pause stops or resumes work, and reports whether that was a change. A gate that is closing stays paused.
func (g *Gate) Pause(paused bool) (changed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !g.closing && g.Paused.Swap(paused) != paused
}

// holder says what has become of the node that listens for a call's answer.
func holder(tx *ledger.Tx, effect *tree.Effect) store.Presence { return tx.Holder(effect.SentEntry) }

// overdue says why a call in flight is in doubt, if it is. Another node that is not known to be
// gone may yet send it, however long it has been silent, until its own clock has passed the deadline.
func overdue(tx *ledger.Tx, effect *tree.Effect) string {
	switch node := holder(tx, effect); {
	case node == store.Gone:
		return "Behest stopped before the answer came"
	case node == store.Self && !tx.Now.Before(effect.Deadline), tx.Now.After(effect.Deadline.Add(2 * store.Skew)):
		return "no answer came by its deadline"
	}
	return ""
}

// leave has an approved call sent by the node at which its client waits. If none claims it, it ends unsent.
func (g *Gate) leave(tx *ledger.Tx, effect *tree.Effect) {
	run, id, seq := effect.Run, effect.ID, tx.Tree.Seq
	tx.Leave(seq)
	unclaimed := func(tx *ledger.Tx, _ *tree.Run) error {
		won, err := tx.Claim(seq)
		if effect := tx.Tree.Effects[id]; won && effect.State == tree.InFlight {
			return g.unsent(tx, effect, connector.ErrNoClient)
		}
		return err
	}
	tx.After(func() {
		time.AfterFunc(boarding, func() {
			g.spawn(func() {
				if err := g.ledger.UpdateRun(g.ctx, run, unclaimed); err != nil {
					slog.Error("a call with no client could not be ended", "effect", id, "error", err)
				}
			})
		})
	})
}

// claim sends a call that was left for its client's node, if no other has claimed it and it is still allowed.
func (g *Gate) claim(tx *ledger.Tx, w *World, effect *tree.Effect, offer *Offer) error {
	if won, err := tx.Claim(effect.SentEntry); !won {
		return err
	}
	op, err := offer.Find(effect.Op)
	if err != nil {
		return g.unsent(tx, effect, err)
	} else if op.Price != nil {
		op = new(*op)
		op.Input = nil // As when it was proposed.
	}
	t, decided, err := g.reconsider(tx, w, effect, &Offer{Ops: []*operation.Spec{op}}, false)
	if err == nil && decided.Verdict != decision.Allow {
		err = notAllowed(decided)
	}
	// The call has its turn already.
	if _, busy := errors.AsType[*Busy](err); errors.Is(err, ErrOutdated) {
		return err
	} else if err != nil && !busy {
		return g.unsent(tx, effect, err)
	}
	decided.IdempotencyKey, decided.Uses = effect.ID, effect.Intent.Uses
	g.fly(t, decided, effect.Deadline.Sub(tx.Now))
	return nil
}

func (g *Gate) unsent(tx *ledger.Tx, effect *tree.Effect, cause error) error {
	return g.settle(tx, effect, "", &entry.Outcome{Void: true, Result: operation.Failure(g.scrub(cause.Error()))})
}

// wish is a hold for which a call began to wait.
type wish struct {
	hold
	since time.Time
}

// KeepFreeing closes [Gate.Freed] when another node gives up a hold that a call here waits for, until ctx ends.
func (g *Gate) KeepFreeing(ctx context.Context, q store.Querier) {
	for tick := time.Tick(25 * time.Millisecond); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		w, now := g.latest.Load(), g.ledger.Now()
		if w == nil {
			continue
		}
		w.wanted.Range(func(name, v any) bool {
			wished := v.(*wish)
			// One who still waits has wished again within a minute.
			if count, _, _, err := wished.taken(q, store.Micros(now)); err == nil && count < wished.most || now.Sub(wished.since) > 2*time.Minute {
				w.wanted.CompareAndDelete(name, wished)
				g.free()
			}
			return true
		})
	}
}
