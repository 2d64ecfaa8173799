package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
)

// lateGrace is how long past its deadline a call is still listened to.
const lateGrace = 10 * time.Minute

// flight is one send of an effect by this process.
type flight struct {
	// effect is a copy, made as the intent was recorded.
	effect tree.Effect
	op     *operation.Spec
	via    connector.Connector
	cancel context.CancelFunc

	once sync.Once
	// over is closed at the outcome or the deadline. Reply is nil if the ledger must be asked.
	over  chan struct{}
	reply *Reply
}

func (f *flight) end(reply *Reply) {
	f.once.Do(func() { f.reply = reply; close(f.over) })
}

func (g *Gate) flight(effect string) *flight {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.flights[effect]
}

// Retire closes a connector that the world no longer has, once its calls have answered or timed out.
func (g *Gate) Retire(c connector.Connector) {
	g.mu.Lock()
	flights := slices.Collect(maps.Values(g.flights))
	g.mu.Unlock()
	retire := func() {
		for _, f := range flights {
			if f.via == c {
				<-f.over
			}
		}
		_ = c.Close()
	}
	if !g.spawn(retire) {
		_ = c.Close()
	}
}

// intend records an intent, and sends the call once that is on disk.
func (g *Gate) intend(t *trial, decided *entry.Decided) error {
	tx, op := t.tx, t.Call.Op
	decided.Deadline, decided.IdempotencyKey = tx.Now.Add(op.Timeout), t.effect.ID
	for i := 0; i < len(decided.Uses) && !t.Resend; i++ {
		if err := chargeRole(tx, t.world, decided.Uses[i].Link, t.effect.ID, decided.Charges); err != nil {
			return err
		}
	}
	if tx.Append(about(entry.CallIntent, t.effect), decided); tx.Err() != nil {
		return tx.Err()
	}
	name, _ := operation.Split(op.Name)
	f := &flight{effect: *tx.Tree.Effects[t.effect.ID], op: op, via: t.world.connectors[name], over: make(chan struct{})}
	tx.After(func() {
		var ctx context.Context
		ctx, f.cancel = context.WithTimeout(g.ctx, op.Timeout+lateGrace)
		g.mu.Lock()
		if earlier := g.flights[f.effect.ID]; earlier != nil {
			earlier.cancel()
		}
		g.flights[f.effect.ID] = f
		g.mu.Unlock()
		call := connector.Call{Warrant: decided.Warrant(), Key: decided.IdempotencyKey}
		if !g.spawn(func() { g.send(ctx, f, call) }) {
			g.land(f, operation.Result{}, &connector.NotDone{Err: errors.New("the server is stopping")})
		}
	})
	return nil
}

func (g *Gate) send(ctx context.Context, f *flight, call connector.Call) {
	deadline := time.AfterFunc(f.op.Timeout, func() {
		g.spawn(func() { g.conclude(f, nil, fmt.Errorf("no answer came within %s", f.op.Timeout)) })
	})
	result, err := f.via.Do(ctx, call)
	deadline.Stop()
	g.land(f, result, err)
}

// land works out what a connector's answer proves.
func (g *Gate) land(f *flight, result operation.Result, err error) {
	defer func() {
		f.cancel()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.flights[f.effect.ID] == f {
			delete(g.flights, f.effect.ID)
		}
	}()
	_, notDone := errors.AsType[*connector.NotDone](err)
	// What became of a later send says nothing of an earlier one.
	only := f.effect.Sends == 1 || f.op.Effect == operation.Read
	if err == nil && len(value.Text(result)) > operation.MaxResult {
		err = fmt.Errorf("%w: it is larger than %d MiB", connector.ErrUnreadable, operation.MaxResult>>20)
	}
	switch {
	case err == nil:
		result.Content, _ = scrubbed(result.Content, g.scrub).([]any)
		result.Structured = scrubbed(result.Structured, g.scrub)
		outcome := &entry.Outcome{Result: result, Domain: f.op.Domain, Void: result.IsError && f.op.Atomic && only}
		if !result.IsError {
			outcome.Trusted = f.op.TrustedFields(f.effect.Call.Args)
		}
		g.conclude(f, outcome, nil)
	case notDone && only, errors.Is(err, connector.ErrUnreadable) && f.op.Effect == operation.Read:
		// An error may quote what it met, so it counts as having read the domain.
		g.conclude(f, &entry.Outcome{Result: operation.Failure(g.scrub(err.Error())), Void: notDone, Domain: f.op.Domain}, nil)
	default:
		g.conclude(f, nil, err)
	}
}

// conclude records a flight's outcome, or its doubt. While the database cannot
// be written it keeps trying, and callers are told that the call is in doubt.
func (g *Gate) conclude(f *flight, outcome *entry.Outcome, doubt error) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		var reply *Reply
		w := g.World()
		err := g.ledger.UpdateRun(context.WithoutCancel(g.ctx), f.effect.Run, func(tx *ledger.Tx, run *tree.Run) error {
			effect := tx.Tree.Effects[f.effect.ID]
			switch {
			case outcome == nil && effect.State == tree.InFlight && effect.Sends == f.effect.Sends:
				return g.doubt(tx, w, effect, g.scrub(doubt.Error()))
			case outcome == nil:
				return nil
			case !effect.Pending() || outcome.Void && effect.Sends != f.effect.Sends:
				tx.Append(about(entry.CallLate, effect), outcome)
				return nil
			}
			g.wake(tx, run)
			err := settle(tx, effect, "", outcome)
			reply = &Reply{State: effect.State, Effect: effect.ID, Result: &outcome.Result, Since: effect.Made, owed: effect.Owed}
			if effect.Request != nil {
				reply.Request = effect.Request.ID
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

// settle records an outcome: the connector's, or one that a person vouches for.
func settle(tx *ledger.Tx, effect *tree.Effect, by string, outcome *entry.Outcome) error {
	if outcome.Void {
		if err := refundRoles(tx, effect.ID, effect.Intent.Charges); err != nil {
			return err
		}
	}
	if r := effect.Request; r != nil && r.State == tree.Open {
		tx.Append(aboutRequest(entry.RequestClosed, r, tree.Closed), nil)
	}
	subject := about(entry.CallOutcome, effect)
	if subject.By, subject.State = by, tree.Done; outcome.Result.IsError {
		subject.State = tree.Failed
	}
	tx.Append(subject, outcome)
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
