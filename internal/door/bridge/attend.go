package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// bridgedCall is a call whose answer is of use only to the client that made it: a tunnel, or a model's stream.
type bridgedCall struct {
	run, op string
	args    map[string]any
	// least is how far a relayed request's max_tokens may be lowered to fit the grant.
	least int64
	// kept is the memory that the call still takes once it is decided, if that is less than was reserved for its request.
	kept int
	// take is given each part but the last, on the caller's goroutine. An error ends the call.
	take func(gate.Part) error
	// cut closes the client's side of a tunnel whose access has ended.
	cut func()
}

// attend has a call decided, waits a while for a person if need be, and stays until the outcome is
// recorded. Only then does it give the answer's last part, if there is one. The call, and any
// tunnel that it opens, ends with ctx or with its access.
func (d *door) attend(ctx context.Context, call bridgedCall) (gate.Reply, *gate.Part) {
	for {
		reply, hold, err := d.submit(ctx, call)
		if err != nil {
			return gate.Refusal(err), nil
		}
		gate.Decided(ctx, reply)
		if call.kept > 0 {
			inflight.From(ctx).Adjust(inflight.Arguments, call.kept)
		}
		stream, reply, err := d.Gate.AwaitStream(ctx, call.run, call.op, reply, hold)
		if err != nil {
			return gate.Refusal(err), nil
		}
		if stream == nil && (reply.State == tree.EffectWaiting || reply.State == tree.EffectDenied || reply.Request == "") {
			return reply, nil
		}
		if stream != nil {
			watched, end := d.watcher.watch(ctx, stream.Sent())
			last, taken := stream.Attend(watched, call.take)
			if taken {
				return d.finish(watched, end, stream, last, call.cut)
			}
			end(nil)
		}
		// One approval serves one client, so each other that waited for it is decided afresh.
		if reply.Request == "" || ctx.Err() != nil {
			return gate.Refusal(cmp.Or(ctx.Err(), gate.ErrNoClient)), nil
		}
	}
}

// submit submits the call, or joins an identical one that waits for a person. It also says how long to wait for one.
func (d *door) submit(ctx context.Context, call bridgedCall) (gate.Reply, time.Duration, error) {
	var reply gate.Reply
	var hold time.Duration
	err := d.Gate.Deciding(ctx, call.op, func(set *upstream.Set, catalog *upstream.Catalog) error {
		catalog = gate.ForRelay(catalog, call.op)
		err := d.Ledger.UpdateRun(ctx, call.run, func(tx *ledger.Tx, run *tree.Run) error {
			effect, err := d.submitIn(tx, set, catalog, run, call)
			if err != nil {
				return err
			}
			hold = *cmp.Or(run.Hold, &set.Config.Hold)
			reply, err = gate.ReplyOf(tx, effect)
			return err
		})
		// The client would wait in vain for a pause that outlasts its turn in the queue.
		if busy, waits := limit.AsBusy(err); waits && busy.Pause > limit.MaxQueue {
			reply = gate.Refusal(problem.Unavailable.Errorf("%s", busy.Why))
			reply.RetryAfter = busy.Pause
			return nil
		}
		return err
	})
	return reply, hold, err
}

func (d *door) submitIn(tx *ledger.Tx, set *upstream.Set, catalog *upstream.Catalog, run *tree.Run, call bridgedCall) (*tree.Effect, error) {
	d.Gate.RecordDeliveries(tx)
	args := call.args
	label := gate.AgentLabel(tx)
	// The gate refuses an operation that cannot be found.
	if op, _ := catalog.Find(call.op); op != nil && op.Price != nil {
		var err error
		args, err = fitted(tx, set, run, op, &entry.Call{Args: args, Origins: label}, call.least)
		if err != nil {
			return nil, err
		}
	}
	if held := heldAlready(tx.Tree, run, call.op, args); held != nil {
		return held, nil
	}
	effect, _, err := d.Gate.Submit(tx, set, run, gate.Submission{
		Op:      call.op,
		Catalog: catalog,
		Args:    origin.Value{V: args, Label: label},
		Key:     gate.BridgeKey + rand.Text(),
	})
	return effect, err
}

// heldAlready finds an identical bridged call of the run that waits for a person, or nil.
func heldAlready(t *tree.Tree, run *tree.Run, op string, args map[string]any) *tree.Effect {
	for _, r := range t.Open {
		e := r.Effect
		if e == nil || e.Run != run.ID || e.Op != op || e.State != tree.EffectWaiting {
			continue
		}
		if strings.HasPrefix(e.Key, gate.BridgeKey) && e.Fingerprint == tree.Fingerprint(op, args) {
			return e
		}
	}
	return nil
}

// finish gives the end of an answer only if its outcome is on record and its access still holds. A tunnel stays watched.
func (d *door) finish(watched context.Context, end context.CancelCauseFunc, stream *gate.Stream, last *gate.Part, cut func()) (gate.Reply, *gate.Part) {
	sent := stream.Sent()
	tunnel := last != nil && last.Conn != nil
	recorded := stream.Reply() != nil && stream.Reply().Result != nil
	if recorded && last != nil {
		if err := d.handOver(watched, sent, tunnel); err != nil {
			end(err)
		}
	}
	reply := gate.Reply{State: tree.EffectInDoubt, Effect: sent.ID}
	if recorded {
		reply = *stream.Reply()
		d.Gate.Delivered(reply)
	}
	if ended, ok := errors.AsType[accessEnded](context.Cause(watched)); ok {
		failure := operation.Failure(ended.Error())
		reply = gate.Reply{State: tree.EffectFailed, Effect: reply.Effect, Request: reply.Request, Reasons: ended.reasons, Result: &failure}
	}
	handed := recorded && watched.Err() == nil
	if tunnel {
		conn := last.Conn
		context.AfterFunc(watched, panics.Guard(func() {
			conn.Close()
			if handed {
				cut()
			}
			d.Receipts.TunnelClosed(sent.ID)
		}))
	}
	if !tunnel || !handed {
		end(nil)
	}
	if !handed {
		return reply, nil
	}
	return reply, last
}

// handOver rechecks a call as its client is about to get the end of the answer, and notes a tunnel as open.
// Its error is an [accessEnded].
func (d *door) handOver(ctx context.Context, sent *tree.Effect, tunnel bool) error {
	var reasons []decision.Reason
	err := d.Access.Within(ctx, sent.Run, d.Upstreams.Current, func(tx *ledger.Tx, set *upstream.Set, run *tree.Run) error {
		var err error
		reasons, _, err = d.Access.Call(tx, set, run, sent)
		if err != nil {
			return err
		}
		if tunnel && len(reasons) == 0 {
			d.Receipts.TunnelOpened(tx, sent.ID)
		}
		return nil
	})
	if err != nil {
		return uncheckable(err)
	}
	if len(reasons) > 0 {
		return accessEnded{reasons}
	}
	return nil
}
