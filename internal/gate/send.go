package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// lateGrace is how long past its deadline a call is still listened to.
const lateGrace = 10 * time.Minute

// flight is one send of an effect by this process.
type flight struct {
	// effect is a copy, made as the intent was recorded.
	effect  tree.Effect
	op      *operation.Spec
	timeout time.Duration
	via     connector.Connector
	cancel  context.CancelCauseFunc
	line    *line
	seat    chan client
	// among is how many calls its connector had in flight with it, and parallel the most that the operator allows.
	among, parallel int

	once sync.Once
	// over is closed at the outcome or the deadline. Reply is nil if the ledger must be asked.
	over  chan struct{}
	reply *Reply
}

func (f *flight) end(reply *Reply) {
	f.once.Do(func() { f.reply = reply; close(f.over) })
}

// counts reports whether the send is a write that would be an effect of its own, beside any other send of its call.
func (f *flight) counts() bool {
	return f.op.Effect != operation.Read && f.op.OnDoubt.Policy != operation.DoubtSafe && f.op.OnDoubt.Policy != operation.DoubtKeyed
}

// underWay reports whether there is a flight, and it has come neither to its outcome nor to its deadline.
func (f *flight) underWay() bool {
	if f == nil {
		return false
	}
	select {
	case <-f.over:
		return false
	default:
		return true
	}
}

func (g *Gate) flight(effect string) *flight {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.flights[effect]
}

// intend records an intent, and sends the call once that is on disk.
func (g *Gate) intend(t *trial, decided *entry.Decided) error {
	if t.again() && t.needsClient() {
		g.abandon(t.tx, t.effect) // A resend needs the client's connection, which has closed.
		return nil
	}
	tx, op, timeout := t.tx, t.Call.Op, t.timeout()
	decided.Deadline, decided.IdempotencyKey, decided.Carrier = tx.Now.Add(timeout), t.effect.ID, op.OnDoubt.Carrier()
	decided.Holds = t.take(decided.Deadline) || t.Afresh && t.effect.Intent.Holds
	tx.Append(about(entry.CallIntent, t.effect), decided)
	if tx.Err() != nil {
		return tx.Err()
	}
	if !t.Resend {
		if err := chargeRoles(tx, t.world, t.effect.ID, tx.Tree.Effects[t.effect.ID].Latest()); err != nil {
			return err
		}
	}
	if g.ledger.Shared() && t.seat() != nil && t.effect.Request != nil {
		g.leave(tx, t.effect)
	} else {
		g.fly(t, decided, timeout)
	}
	return nil
}

// fly sends a call once its transaction is on disk.
func (g *Gate) fly(t *trial, decided *entry.Decided, timeout time.Duration) {
	tx, op := t.tx, t.Call.Op
	name, _ := operation.Split(op.Name)
	f := &flight{effect: *tx.Tree.Effects[t.effect.ID], op: op, timeout: timeout, via: t.world.connector(name), seat: t.seat(), over: make(chan struct{})}
	call := connector.Call{Warrant: decided.Warrant(), Effect: op.Effect, Key: decided.IdempotencyKey, KeyHeader: op.OnDoubt.Header, Run: t.run.ID}
	call.CheckFirst = f.counts() && !op.Atomic
	f.line, f.parallel = g.newLine(f), t.world.Config.Connectors[name].Parallel
	call.Caller = f.line
	switch name {
	case load.Web:
		call.Literal = t.literal(decided)
		call.Follow = func(ctx context.Context, url string) (bool, error) { return g.follow(ctx, f, url) }
	case load.Net:
		call.Literal = t.literal(decided)
	case load.Memory:
		call.Provenance = t.remembered()
	}
	tx.After(func() {
		var ctx context.Context
		ctx, f.cancel = context.WithCancelCause(g.ctx)
		g.mu.Lock()
		if earlier := g.flights[f.effect.ID]; earlier != nil && !earlier.counts() {
			earlier.cancel(nil)
		}
		g.flights[f.effect.ID] = f
		g.listening[f] = true
		g.mu.Unlock()
		// Other nodes go by the deadline on record, however long this one took to learn of its commit.
		call.Deadline = time.Now().Add(min(timeout, f.effect.Deadline.Add(store.Skew).Sub(g.ledger.Now())))
		if !g.spawn(func() { g.send(ctx, f, call) }) {
			g.land(f, operation.Result{}, &connector.NotDone{Err: errors.New("the server is stopping")})
		}
	})
}

// timeout is the operation's. A read's is cut to what is left of its step's timeout and its Act's lifetime.
// A write's is not: a task could otherwise put its own writes in doubt at will.
func (t *trial) timeout() time.Duration {
	timeout := t.allotted()
	if t.Call.Op.Effect != operation.Read {
		return timeout
	}
	if t.step != nil && !t.step.Deadline.IsZero() && t.Now.Before(t.step.Deadline) {
		timeout = min(timeout, t.step.Deadline.Sub(t.Now))
	}
	if t.step != nil && t.step.Ran < t.step.Lifetime {
		timeout = min(timeout, t.step.Lifetime-t.step.Ran)
	}
	return timeout
}

func (g *Gate) send(ctx context.Context, f *flight, call connector.Call) {
	if g.ledger.Now().After(f.effect.Deadline.Add(store.Skew)) {
		// This process stood still, and another may have settled the call meanwhile.
		g.land(f, operation.Result{}, &connector.NotDone{Err: connector.ErrLate})
		return
	}
	stop := f.line.start()
	name, _ := operation.Split(f.op.Name)
	inFlight := &g.upstream(name).inFlight
	f.among = int(inFlight.Add(1))
	result, err := f.do(ctx, call)
	inFlight.Add(-1)
	if stop(); err != nil && errors.Is(context.Cause(ctx), connector.ErrCancelled) {
		err = connector.ErrCancelled
	}
	g.land(f, result, err)
}
