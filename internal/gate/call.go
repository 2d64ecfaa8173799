package gate

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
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

// Reply is where an effect or a request stands.
type Reply struct {
	// Unproven means that the call may have happened, though it was answered with an error.
	Unproven bool
	// State is done, failed, waiting, denied, in_doubt or invalid.
	State   string
	Effect  string
	Request string
	Reasons []decision.Reason
	Repeat  bool
	// Run is set in the reply to a person.
	Run string
	// Result is the operation's own answer, if it gave one.
	Result *operation.Result
	// Answer is a person's, to a question or a widening.
	Answer *tree.Answer
	// Since is when the call or request was first made.
	Since time.Time
	// Withheld means that the result may not be read. Reasons then says why, and State still what became of the call.
	Withheld bool
	// RetryAfter is set for a [Bridged] call that was not sent, since its upstream takes none for so long.
	RetryAfter time.Duration

	// sent is the call with its decision, where that is at hand. OfAct marks the call of an offered Act.
	sent  *tree.Effect
	ofAct bool
	owed  bool
	// asking means that a person has yet to answer.
	asking bool
}

// Call decides a call, and waits for its outcome or, for a while, for a person.
// The call goes on if ctx ends. Pass the reply through [Gate.Disclose] before an agent has it.
func (g *Gate) Call(ctx context.Context, call Call) Reply {
	connector, _ := operation.Split(call.Op)
	p, submit := Submission{Op: call.Op, Key: call.Key, Claim: call.Claim}, g.Submit
	if connector == Offered {
		submit = g.invoke
	}
	p.Args.V, p.unreadable = ParseArgs(call.Args)
	var reply Reply
	err := g.deciding(ctx, call.Op, func(w *World, offer *Offer) error {
		p.Offer = offer
		return g.ledger.UpdateRun(ctx, call.Run, func(tx *ledger.Tx, run *tree.Run) error {
			g.noteDeliveries(tx)
			// An outside agent is opaque, so anything that its tree has read may be in what it writes.
			p.Args.Label = &origin.Label{Own: tx.Tree.Origins.Union(origin.Of(origin.Model, tx.Tree.Seq+1))}
			effect, repeat, err := submit(tx, w, run, p)
			if err == nil {
				reply, err = replyOf(tx, effect)
				reply.Repeat = repeat
			}
			return err
		})
	})
	if err != nil {
		return Refusal(err)
	}
	if reply.State != tree.InFlight && reply.State != tree.Waiting {
		return reply
	}
	settled, err := g.Await(ctx, call.Run, reply.Effect, call.Hold)
	if settled.Repeat = reply.Repeat; err != nil {
		if reply.State == tree.InFlight {
			reply.State, reply.Reasons = tree.InDoubt, Refusal(err).Reasons
		}
		return reply
	}
	return settled
}

// Refusal is the reply to a call that could not be recorded, and so was not made.
func Refusal(err error) Reply {
	if ledger.Unsure(err) {
		// Its intent may be on record, and would then be treated as any call in doubt.
		return Reply{State: tree.InDoubt, Reasons: []decision.Reason{{Code: decision.CodeUnavailable, Message: err.Error()}}}
	} else if problem.Of(err) == problem.Internal {
		slog.Error("a call could not be decided", "error", err)
	}
	return Reply{State: tree.Denied, Reasons: []decision.Reason{{Code: decision.CodeUnavailable, Denies: true, Message: err.Error()}}}
}

// Await waits until an effect or a request of the run has settled, or has waited for a person for hold.
func (g *Gate) Await(ctx context.Context, run, id string, hold *time.Duration) (Reply, error) {
	return g.await(ctx, run, id, hold, func(r Reply) bool { return r.State == tree.Waiting })
}

// Outwait is Await for one who already knows of any doubt, and waits for a person to settle that too.
func (g *Gate) Outwait(ctx context.Context, run, id string, hold *time.Duration) (Reply, error) {
	return g.await(ctx, run, id, hold, func(r Reply) bool { return r.State == tree.Waiting || r.asking })
}

func (g *Gate) await(ctx context.Context, run, id string, hold *time.Duration, waits func(Reply) bool) (reply Reply, err error) {
	var grown <-chan struct{}
	var held <-chan time.Time
	patient := true
	for {
		if f := g.flight(id); f != nil && f.effect.Run == run {
			// Once the call has asked a person, any entry may change where it stands.
			wake := (<-chan struct{})(f.line.asked)
			if grown != nil && reply.State == tree.InFlight {
				wake = grown
			}
			over, err := f.line.wait(g.guardProgress(ctx, f), wake)
			if err != nil {
				return reply, err
			}
			if over && f.reply != nil {
				reply = *f.reply
				if reply.Effect == f.effect.ID {
					reply.sent = &f.effect
				}
				return reply, nil
			}
		}
		if grown == nil {
			var stop func()
			grown, stop = g.ledger.Watch(entry.TreeOf(run))
			defer stop()
		}
		fallback := g.World().Config.Hold
		err = g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) (err error) {
			hold = cmp.Or(hold, r.Hold, &fallback)
			reply, err = find(tx, run, id)
			return err
		})
		if err != nil || reply.State != tree.InFlight && (!waits(reply) || !patient || *hold == 0) {
			return reply, err
		}
		if held == nil {
			held = time.After(*hold)
		}
		if id = cmp.Or(reply.Effect, id); reply.State == tree.InFlight && g.flight(id).underWay() {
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

func find(tx *ledger.Tx, run, id string) (Reply, error) {
	effect, request := tx.Tree.Effects[id], tx.Tree.Requests[id]
	if request != nil {
		effect = request.Effect
		// What an offered Act waits for is what the call of it waits for.
		if call := tx.Tree.Runs[request.Run].For; call != nil && call.Run == run {
			effect = call
		}
	}
	switch {
	case effect != nil && effect.Run == run && effect.Verifies == nil:
		return replyOf(tx, effect)
	case request != nil && request.Run == run:
		return replyOfRequest(request), nil
	}
	return Reply{}, problem.NotFound.Errorf("this run has no call or request %q", id)
}

func replyOf(tx *ledger.Tx, e *tree.Effect) (Reply, error) {
	reply := Reply{State: e.State, Effect: e.ID, Reasons: e.Reasons, Since: e.Made, owed: e.Undelivered && !e.Pending()}
	if e.Request != nil {
		reply.Request, reply.asking = e.Request.ID, e.Request.State == tree.Open
	}
	if e.Child != nil {
		return replyOfChild(tx, e, reply), nil
	}
	if tx.Tree.Unsettled[e.ID] != nil {
		reply.State = tree.InFlight // or about to be sent again
	}
	if tx.Tree.Deferred[e.ID] != nil {
		reply.State = tree.Waiting
	}
	if e.Question != nil {
		reply.State, reply.Request, reply.Reasons, reply.asking = tree.Waiting, e.Question.ID, []decision.Reason{questionReason}, true
	}
	reply.Unproven = e.Unproven && !e.Late
	result := e.ResultEntry
	if e.Late && e.State == tree.Failed && e.Step == "" {
		// An agent that was left to think that it failed would make it again.
		reply.State = tree.Done
		result = e.LateEntry
	}
	if result == 0 {
		return reply, nil
	}
	outcome, err := ledger.Payload[entry.Outcome](tx, result)
	if err == nil {
		reply.Result = &outcome.Result
	}
	return reply, err
}

func replyOfRequest(r *tree.Request) Reply {
	reply, last := Reply{State: tree.Denied, Request: r.ID, Since: r.Opened}, r.Last()
	switch r.State {
	case tree.Open:
		reply.State = tree.Waiting
	case tree.Approved, tree.Answered:
		reply.State, reply.Answer = tree.Done, &last
	default:
		reply.Reasons = []decision.Reason{closure(r.State, last.By, last.Note)}
	}
	return reply
}

// deliveryDelay is how long a delivery waits to share the commit of the agent's next call.
const deliveryDelay = 100 * time.Millisecond

// Delivered notes that a reply has reached the agent, so that the same call made
// again is a new one. If the note is lost in a crash, that call joins this one: the safe mistake.
func (g *Gate) Delivered(reply Reply) {
	if !reply.owed {
		return
	}
	id := entry.TreeOf(reply.Effect)
	g.mu.Lock()
	g.delivered[id] = append(g.delivered[id], reply.Effect)
	first := len(g.delivered[id]) == 1
	g.mu.Unlock()
	if first {
		g.spawn(func() {
			if !g.Peers.Load() { // Otherwise the next call may go to a node that knows nothing of this.
				time.Sleep(deliveryDelay)
			}
			_ = g.ledger.Update(g.ctx, id, func(tx *ledger.Tx) error { g.noteDeliveries(tx); return nil })
		})
	}
}

func (g *Gate) noteDeliveries(tx *ledger.Tx) {
	g.mu.Lock()
	effects := g.delivered[tx.Tree.ID]
	delete(g.delivered, tx.Tree.ID)
	g.mu.Unlock()
	for _, id := range effects {
		if effect := tx.Tree.Effects[id]; effect.Undelivered {
			tx.Append(about(entry.CallDelivered, effect), nil)
		}
	}
}
