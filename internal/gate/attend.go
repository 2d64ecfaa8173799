package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Part is a piece of the answer to a [Bridged] call.
type Part = connector.Part

// bridgeKey begins the key of each bridged call. No two have one key, so none is given another's answer.
const bridgeKey = "bridge:"

// Bridged is a call whose answer is of use only to the client that made it: a tunnel, or a model's stream.
type Bridged struct {
	Run, Op string
	Args    map[string]any
	// Least is how far a relayed request's max_tokens may be lowered to fit the grant.
	Least int64
	// Take is given each part but the last, on the caller's goroutine. An error ends the call.
	Take func(Part) error
	// Cut closes the client's side of a tunnel whose access has ended.
	Cut func()
}

// Attend decides a call, waits a while for a person if need be, and stays until the outcome is
// recorded. Only then does it give the answer's last part, if there is one. The call, and any
// tunnel that it opens, ends with ctx or with its access.
func (g *Gate) Attend(ctx context.Context, call Bridged) (Reply, *Part) {
	for {
		reply, hold, err := g.propose(ctx, call)
		var f *flight
		if err == nil {
			f, err = g.board(ctx, call.Run, call.Op, &reply, hold)
		}
		if err != nil {
			return Refusal(err), nil
		}
		if f != nil {
			watched, end := g.watch(ctx, &f.effect)
			if last, taken := f.attend(watched, call.Take); taken {
				return g.alight(watched, end, f, last, call.Cut)
			}
			end(nil)
		} else if reply.State == tree.Waiting || reply.State == tree.Denied || reply.Request == "" {
			return reply, nil
		}
		// One approval serves one client, so each other that waited for it is decided afresh.
		if reply.Request == "" || ctx.Err() != nil {
			return Refusal(cmp.Or(ctx.Err(), connector.ErrNoClient)), nil
		}
	}
}

// propose submits the call, or joins an identical one that waits for a person.
func (g *Gate) propose(ctx context.Context, call Bridged) (reply Reply, hold time.Duration, err error) {
	err = g.deciding(ctx, call.Op, func(w *World, offer *Offer) error {
		p := Submission{Op: call.Op, Offer: offer, Key: bridgeKey + rand.Text()}
		op, _ := p.Offer.Find(call.Op)
		relayed := op != nil && op.Price != nil
		if relayed {
			// The schema is that of the tool, and admits no relayed request. The bridge has checked this one.
			op = new(*op)
			op.Input, p.Offer = nil, &Offer{Ops: []*operation.Spec{op}}
		}
		err := g.ledger.UpdateRun(ctx, call.Run, func(tx *ledger.Tx, run *tree.Run) (err error) {
			g.noteDeliveries(tx)
			args, label := call.Args, &origin.Label{Own: tx.Tree.Origins.Union(origin.Of(origin.Model, tx.Tree.Seq+1))}
			if relayed {
				if args, err = fitted(tx, w, run, op, &entry.Call{Args: args, Origins: label}, call.Least); err != nil {
					return err
				}
			}
			effect := heldAlready(tx, run, call.Op, args)
			if p.Args = (origin.Value{V: args, Label: label}); effect == nil {
				if effect, _, err = g.Submit(tx, w, run, p); err != nil {
					return err
				}
			}
			hold = *cmp.Or(run.Hold, &w.Config.Hold)
			reply, err = replyOf(tx, effect)
			return err
		})
		// The client would wait in vain for a pause that outlasts its turn in the queue.
		if busy, waits := errors.AsType[*Busy](err); waits && busy.pause > maxQueue {
			reply = Refusal(problem.Unavailable.Errorf("%s", busy.why))
			reply.RetryAfter = busy.pause
			return nil
		}
		return err
	})
	return reply, hold, err
}

func heldAlready(tx *ledger.Tx, run *tree.Run, op string, args map[string]any) *tree.Effect {
	for _, r := range tx.Tree.Open {
		if e := r.Effect; e != nil && e.Run == run.ID && e.Op == op && e.State == tree.Waiting &&
			strings.HasPrefix(e.Call.Key, bridgeKey) && e.Fingerprint == tree.Fingerprint(op, args) {
			return e
		}
	}
	return nil
}

// board waits for a call to be sent. With no flight, reply says where it stands.
func (g *Gate) board(ctx context.Context, run, op string, reply *Reply, hold time.Duration) (*flight, error) {
	grown, stop := g.ledger.Watch(entry.TreeOf(run))
	defer stop()
	for held := time.After(hold); reply.State == tree.Waiting || reply.State == tree.InFlight; {
		if f := g.flight(reply.Effect); f != nil {
			return f, nil
		}
		w, elsewhere := g.World(), false
		name, _ := operation.Split(op)
		offer := g.Offer(ctx, w, name)
		err := g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) (err error) {
			if effect := tx.Tree.Effects[reply.Effect]; effect.State == tree.InFlight && effect.Request != nil {
				err, elsewhere = g.claim(tx, w, effect, offer), holder(tx, effect) != store.Self
			}
			if err == nil {
				*reply, err = find(tx, run, reply.Effect)
			}
			return err
		})
		if errors.Is(err, ErrOutdated) {
			continue
		} else if err != nil || elsewhere {
			return nil, err
		}
		switch reply.State {
		case tree.InFlight:
			// An intent is announced just before its flight is listed.
			time.Sleep(time.Millisecond)
		case tree.Waiting:
			select {
			case <-grown:
			case <-held:
				return nil, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	return nil, nil
}

// alight gives the end of an answer only if its outcome is on record and its access still holds. A tunnel stays watched.
func (g *Gate) alight(watched context.Context, end context.CancelCauseFunc, f *flight, last *Part, cut func()) (Reply, *Part) {
	tunnel := last != nil && last.Conn != nil
	recorded := f.reply != nil && f.reply.Result != nil
	if recorded && last != nil {
		if err := g.handOver(watched, f, tunnel); err != nil {
			end(err)
		}
	}
	reply := Reply{State: tree.InDoubt, Effect: f.effect.ID}
	if recorded {
		reply = *f.reply
		g.Delivered(reply)
	}
	if ended, ok := errors.AsType[accessEnded](context.Cause(watched)); ok {
		reply = Reply{State: tree.Failed, Effect: reply.Effect, Request: reply.Request, Reasons: ended.reasons, Result: new(operation.Failure(ended.Error()))}
	}
	handed := recorded && watched.Err() == nil
	if tunnel {
		conn := last.Conn
		context.AfterFunc(watched, func() {
			conn.Close()
			if handed {
				cut()
			}
			g.spawn(func() { g.tunnelClosed(f.effect.ID) })
		})
	}
	if !tunnel || !handed {
		end(nil)
	}
	if !handed {
		return reply, nil
	}
	return reply, last
}

// handOver rechecks a call as its client is about to get the end of the answer, and notes a tunnel as open. Its error is an [accessEnded].
func (g *Gate) handOver(ctx context.Context, f *flight, tunnel bool) error {
	var reasons []decision.Reason
	err := g.rechecking(ctx, f.effect.Run, g.World, func(tx *ledger.Tx, w *World, run *tree.Run) (err error) {
		reasons, _, err = g.recheck(tx, w, run, &f.effect)
		if err == nil && len(reasons) == 0 && tunnel {
			noteTunnel(tx, f.effect.ID)
		}
		return err
	})
	if err != nil {
		return uncheckable(err)
	}
	if len(reasons) > 0 {
		return accessEnded{reasons}
	}
	return nil
}
