package gate

import (
	"cmp"
	"context"
	"time"

	"behest/internal/gate/inflight"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Call is an outside agent's call.
type Call struct {
	Run, Op string
	// Args is JSON, as the agent sent it.
	Args       []byte
	Key, Claim string
	// Hold is how long to wait for a person; nil leaves that to the task and the operator.
	Hold *time.Duration
}

// Call decides a call, and waits for its outcome or, for a while, for a person.
// The call goes on if ctx ends. Pass the reply through [Gate.Disclose] before an agent has it.
func (g *Gate) Call(ctx context.Context, call Call) Reply {
	submit := g.Submit
	if connector, _ := operation.Split(call.Op); connector == Offered {
		submit = g.submitAct
	}
	s := Submission{Op: call.Op, Key: call.Key, Claim: call.Claim}
	s.Args.V, s.Unreadable = operation.ParseArgs(call.Args)
	var reply Reply
	err := g.Deciding(ctx, call.Op, func(set *upstream.Set, catalog *upstream.Catalog) error {
		s.Catalog = catalog
		closed, err := g.closedBytes(ctx, call.Run, s)
		if err != nil {
			return err
		}
		s.closed = closed
		return g.ledger.UpdateRun(ctx, call.Run, func(tx *ledger.Tx, run *tree.Run) error {
			g.RecordDeliveries(tx)
			s.Args.Label = AgentLabel(tx)
			effect, repeat, err := submit(tx, set, run, s)
			if err != nil {
				return err
			}
			reply = stateOf(tx, effect)
			reply.Repeat = repeat
			return nil
		})
	})
	if err != nil {
		return Refusal(err)
	}
	Decided(ctx, reply)
	if reply.State != tree.EffectInFlight {
		ForgetArguments(ctx, call)
	}
	if reply.State != tree.EffectInFlight && reply.State != tree.EffectWaiting {
		reply, err = g.withResult(ctx, call.Run, reply)
		if err != nil {
			// The earlier call that this one has joined may have happened, so this is no denial.
			return Reply{State: reply.State, Effect: reply.Effect, Repeat: reply.Repeat, Withheld: true, Reasons: Refusal(err).Reasons}
		}
		return reply
	}
	settled, err := g.Await(ctx, call.Run, reply.Effect, call.Hold)
	if err != nil {
		if reply.State == tree.EffectInFlight {
			reply.State = tree.EffectInDoubt
			reply.Reasons = Refusal(err).Reasons
		}
		return reply
	}
	settled.Repeat = reply.Repeat
	return settled
}

// AgentLabel labels what an outside agent writes in the tree's next entry.
// Such an agent is opaque, so anything that its tree has read may be in that.
func AgentLabel(tx *ledger.Tx) *origin.Label {
	return &origin.Label{Own: tx.Tree.Origins.Union(origin.Of(origin.Model, tx.Tree.Seq+1))}
}

// Deciding is [limit.Limiter.Retry], where each try has the set that is then in force, and the catalog of op's connector.
func (g *Gate) Deciding(ctx context.Context, op string, try func(*upstream.Set, *upstream.Catalog) error) error {
	name, _ := operation.Split(op)
	return g.limits.Retry(ctx, func() error {
		set := g.upstreams.Current()
		err := try(set, g.upstreams.Catalog(ctx, set, name))
		if err != nil {
			inflight.From(ctx).EndTurn()
		}
		return err
	})
}

// Await waits until an effect or a request of the run has settled, or has waited for a person for hold.
func (g *Gate) Await(ctx context.Context, run, id string, hold *time.Duration) (Reply, error) {
	return g.await(ctx, run, id, hold, func(r Reply) bool { return r.State == tree.EffectWaiting })
}

// Outwait is Await for one who already knows of any doubt, and waits for a person to settle that too.
func (g *Gate) Outwait(ctx context.Context, run, id string, hold *time.Duration) (Reply, error) {
	return g.await(ctx, run, id, hold, func(r Reply) bool { return r.State == tree.EffectWaiting || r.asking })
}

// await waits for as long as the call is in flight, and for hold while waits holds for its reply.
func (g *Gate) await(ctx context.Context, run, id string, hold *time.Duration, waits func(Reply) bool) (Reply, error) {
	var reply Reply
	var grown <-chan struct{}
	var held <-chan time.Time
	patient := true
	inflight.From(ctx).EndTurn()
	for {
		// Most calls are answered by their flight, with no further look at the ledger.
		if f := g.flights.of(id); f != nil && f.effect.Run == run {
			var interrupt <-chan struct{} = f.caller.asked
			if grown != nil && reply.State == tree.EffectInFlight {
				interrupt = grown // Once the call has asked a person, any entry may change where it stands.
			}
			landed, err := f.await(ctx, interrupt)
			if err != nil {
				return reply, err
			}
			if landed != nil {
				return *landed, nil
			}
		}
		if grown == nil {
			var stop func()
			grown, stop = g.ledger.Watch(entry.TreeOf(run))
			defer stop()
		}
		fallback := g.upstreams.Current().Config.Hold
		err := g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
			hold = cmp.Or(hold, r.Hold, &fallback)
			var err error
			reply, err = Find(tx, run, id)
			return err
		})
		if err != nil {
			return reply, err
		}
		inFlight := reply.State == tree.EffectInFlight
		if !inFlight && (!waits(reply) || !patient || *hold == 0 || inflight.From(ctx).Oversize()) {
			return g.withResult(ctx, run, reply)
		}
		if held == nil {
			held = time.After(*hold)
		}
		id = cmp.Or(reply.Effect, id)
		if inFlight && g.flights.of(id).underWay() {
			continue
		}
		select {
		case <-grown:
		case <-held:
			patient = false
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
}

// await gives the flight's reply. It gives nil if interrupt is ready first, or the ledger must be asked.
func (f *flight) await(ctx context.Context, interrupt <-chan struct{}) (*Reply, error) {
	f.shareRoom(ctx)
	over, err := f.caller.wait(f.guardProgress(ctx), interrupt)
	if err != nil || !over || f.reply == nil {
		return nil, err
	}
	if f.ticket.Holds(inflight.Results) > 0 && f.resultTaken.Swap(true) {
		return nil, nil
	}
	reply := *f.reply
	if reply.Effect == f.effect.ID {
		reply.sent = &f.effect
	}
	return &reply, nil
}
