package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// land works out what a connector's answer proves.
func (g *Gate) land(f *flight, result operation.Result, err error) {
	defer func() {
		f.cancel(nil)
		g.stopListening(f)
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.flights[f.effect.ID] == f {
			delete(g.flights, f.effect.ID)
		}
	}()
	g.heed(f, err)
	notDone := provesNothingHappened(f, err)
	// What became of a later send says nothing of an earlier one.
	only := f.effect.Sends == 1 || f.op.Effect == operation.Read
	text := value.Text(result)
	if err == nil && len(text) > operation.MaxResult {
		result, err = tooLarge(f.op, result)
	}
	switch {
	case err == nil && result.IsError && !only:
		g.conclude(f, nil, fmt.Errorf("sent again, it answered with an error, which the first send may have caused: %.500s", result.Text()))
	case err == nil:
		result.Content, _ = scrubbed(result.Content, g.scrub).([]any)
		result.Structured = scrubbed(result.Structured, g.scrub)
		g.conclude(f, f.outcome(result, text), nil)
	case errors.Is(err, connector.ErrCancelled):
		// The upstream may have done the work, so its charges stand.
		outcome := f.outcome(operation.Failure("the read was stopped: "+err.Error()), "")
		outcome.Void = false
		g.conclude(f, outcome, nil)
	case notDone && only, errors.Is(err, connector.ErrUnreadable) && f.op.Effect == operation.Read:
		// An error may quote what it met, so it counts as having been read.
		outcome := f.outcome(operation.Failure(g.scrub(err.Error())), err.Error())
		outcome.Void = notDone && f.effect.SentOnce()
		g.conclude(f, outcome, err)
	default:
		g.conclude(f, nil, err)
	}
}

// provesNothingHappened reports whether a call was never sent, or was turned away by an atomic operation.
// Any other upstream may have done the work, whatever code it then gave.
func provesNothingHappened(f *flight, err error) bool {
	if _, notDone := errors.AsType[*connector.NotDone](err); !notDone {
		return false
	}
	return f.op.Atomic || turnedDown(err) == nil
}

// unproven reports whether an outcome is an error after which only a person should make the call again:
// one that proves nothing, of a write that is worth money or a person's yes and that is not safe to repeat.
func unproven(f *flight, outcome *entry.Outcome) bool {
	if !outcome.Result.IsError || outcome.Void || f.op.Effect == operation.Read || f.op.OnDoubt.Policy == operation.DoubtSafe {
		return false
	}
	return len(f.op.Cost) > 0 || len(f.effect.Approvals) > 0
}

// turnedDown gives the answer of an upstream that got a call and says that it did not take it, or nil.
func turnedDown(err error) *connector.Away {
	_, notDone := errors.AsType[*connector.NotDone](err)
	if away, ok := errors.AsType[*connector.Away](err); ok && notDone && away.Status != 0 {
		return away
	}
	return nil
}

// tooLarge stands in for a result that cannot be kept. A write has still been answered, so it is done or failed as it says.
func tooLarge(op *operation.Spec, result operation.Result) (operation.Result, error) {
	why := connector.TooLarge(operation.MaxResult).Why
	switch {
	case op.Effect == operation.Read:
		return result, fmt.Errorf("%w: %s; ask for less at a time", connector.ErrUnreadable, why)
	case result.IsError:
		return operation.Failure("the call failed, and its answer was not kept: " + why), nil
	}
	return operation.Unreadable(why, nil), nil
}

// conclude records a flight's outcome, or its doubt. While the database cannot
// be written it keeps trying, and callers are told that the call is in doubt.
func (g *Gate) conclude(f *flight, outcome *entry.Outcome, cause error) {
	away, isAway := errors.AsType[*connector.Away](cause)
	if _, remote := f.via.(connector.Prober); !remote {
		isAway = false
	} else if outcome == nil && !isAway {
		g.beforeDoubt(f)
	}
	void := outcome != nil && outcome.Void
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		var reply *Reply
		w := g.World()
		err := g.ledger.UpdateRun(context.WithoutCancel(g.ctx), f.effect.Run, func(tx *ledger.Tx, run *tree.Run) error {
			effect := tx.Tree.Effects[f.effect.ID]
			if outcome != nil {
				g.stopListening(f)
			}
			// A deferral voids an intent, and whatever then comes of that one is late.
			switch current := effect.Intent != nil && effect.IntentEntry == f.effect.IntentEntry; {
			case current && isAway && outcome == nil && turnedDown(cause) != nil && mayGoAgain(tx, w, f):
				return g.deferCall(tx, effect, g.turnedAway(tx, effect, away), &entry.Decided{Kept: true})
			case current && isAway && mayWait(tx, f, void) && !g.mayBeBilled(tx, f, away):
				return g.wait(tx, w, f, away, void)
			case current && outcome == nil && effect.State == tree.InFlight && effect.Sends == f.effect.Sends:
				return g.doubt(tx, w, effect, g.scrub(whyInDoubt(cause)))
			case outcome == nil:
				return nil
			case !settles(effect, f, outcome):
				return g.late(tx, w, f, outcome)
			}
			g.wake(tx, run)
			outcome.Unproven = unproven(f, outcome)
			err := g.settle(tx, effect, "", outcome)
			if effect.Compensate && effect.State == tree.Done && err == nil {
				err = g.tellOwners(tx, w, effect, "did happen, perhaps after the compensation that was run for it")
			}
			if effect.Verifies != nil && err == nil {
				err = g.resolve(tx, w, effect.Verifies)
			}
			reply = &Reply{State: effect.State, Effect: effect.ID, Result: &outcome.Result, Unproven: effect.Unproven, Since: effect.Made, owed: effect.Undelivered}
			if effect.Request != nil {
				reply.Request = effect.Request.ID
			}
			if err == nil {
				err = g.holdAgain(tx, w, f, cause, reply)
			}
			return err
		})
		if err == nil {
			f.end(reply)
			return
		}
		slog.Error("an outcome could not be recorded", "effect", f.effect.ID, "error", err)
		f.end(&Reply{State: tree.InDoubt, Effect: f.effect.ID, Reasons: []decision.Reason{{Code: decision.CodeUnavailable,
			Message: "the call was sent, and its outcome could not be recorded yet: " + err.Error()}}})
		if problem.Of(err) != problem.Unavailable {
			return
		}
		select {
		case <-time.After(wait):
		case <-g.ctx.Done():
			return
		}
	}
}

// settles reports whether a send's outcome is its call's. An error speaks only for the last send, but a write has happened if any has.
func settles(effect *tree.Effect, f *flight, outcome *entry.Outcome) bool {
	switch {
	case effect.Intent == nil:
		return false
	case outcome.Result.IsError:
		return effect.IntentEntry == f.effect.IntentEntry && effect.Sends == f.effect.Sends
	case f.op.Effect == operation.Read:
		return effect.IntentEntry == f.effect.IntentEntry
	}
	return tree.Find(effect.Standing, f.effect.IntentEntry) >= 0
}

func whyInDoubt(cause error) string {
	if turnedDown(cause) == nil {
		return cause.Error()
	}
	return cause.Error() + "; that does not prove that nothing was done (if it does for this operation, give it `atomic: true`)"
}

// settle records an outcome: the connector's, or one that a person vouches for.
func (g *Gate) settle(tx *ledger.Tx, effect *tree.Effect, by string, outcome *entry.Outcome) error {
	if err := refundRoles(tx, chargeName(effect.ID, effect.Latest()), outcome.Unused); err != nil {
		return err
	}
	if !outcome.RolesKeep {
		if err := voidRoles(tx, effect.ID, effect.Voids(outcome, by)...); err != nil {
			return err
		}
	}
	g.release(tx, effect, true)
	if by != "" {
		outcome.Origins = []string{origin.Names[origin.Person]}
	}
	g.dropQuestion(tx, effect)
	closeAbout(tx, effect)
	subject := about(entry.CallOutcome, effect)
	if subject.By, subject.State = by, tree.Done; outcome.Result.IsError {
		subject.State = tree.Failed
	}
	tx.Append(subject, outcome)
	g.Review(tx)
	return nil
}

// scrubbed is v with known secrets removed from every string, key and number.
func scrubbed(v any, scrub func(string) string) any {
	switch v := v.(type) {
	case string:
		return scrub(v)
	case value.Number:
		if clean := scrub(string(v)); clean != string(v) {
			return clean
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = scrubbed(item, scrub)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, field := range v {
			object[scrub(key)] = scrubbed(field, scrub)
		}
		return object
	}
	return v
}
