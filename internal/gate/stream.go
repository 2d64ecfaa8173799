package gate

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/gate/inflight"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// The answer to a bridged call, a tunnel or a model's stream, is of use only to the client that made it.
// So the call is sent by the node at which that client waits, and only while it does.

// BridgeKey begins the key of each bridged call. No two have one key, so none is given another's answer.
const BridgeKey = "bridge:"

const (
	// defaultRelayTimeout is for an agent's request to a model, which may stream for far longer than a step's.
	defaultRelayTimeout = 30 * time.Minute
	// clientWait is how long an allowed call waits for its client, who may have left while a person decided.
	clientWait = 3 * time.Second
)

// ErrNoClient is why a bridged call was not sent, or its answer not handed over.
var ErrNoClient = connector.ErrNoClient

// Part is a piece of the answer to a bridged call.
type Part = connector.Part

func (a *Attempt) needsClient() bool { return a.op.NeedsClient(a.Case.Call.Args) }

// isBridged reports whether the call needs a client, and came through the bridge, where it can have one.
func (a *Attempt) isBridged() bool {
	return a.needsClient() && strings.HasPrefix(a.effect.Key, BridgeKey)
}

// client is whoever waits at the bridge for a flight.
type client struct {
	present context.Context
	parts   chan Part
}

func (c client) hand(ctx context.Context, part Part, over <-chan struct{}) error {
	select {
	case c.parts <- part:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-over:
		return ErrNoClient
	}
}

// Stream is a bridged call that this node has in flight.
type Stream struct{ flight *flight }

// Sent is the call, with its decision. It must not be changed.
func (s *Stream) Sent() *tree.Effect { return &s.flight.effect }

// Reply is the call's outcome, once [Stream.Attend] has returned. It is nil if the call has none.
func (s *Stream) Reply() *Reply { return s.flight.reply }

// Attend becomes the call's one client, unless another is, and stays until the flight is over.
// Take is given each part but the last. An error from it, or the end of ctx, ends the call.
func (s *Stream) Attend(ctx context.Context, take func(Part) error) (last *Part, taken bool) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	c := client{ctx, make(chan Part)}
	seat := s.flight.seat
	for {
		select {
		case seat <- c:
			seat = nil
			taken = true
		case part := <-c.parts:
			if part.Last {
				last = &part
				continue
			}
			if err := take(part); err != nil {
				leave()
			}
		case <-s.flight.over:
			return last, taken
		}
	}
}

// AwaitStream waits for a bridged call to be sent from this node, and for at most hold for a person.
// With no stream, the reply says where the call stands.
func (g *Gate) AwaitStream(ctx context.Context, run, op string, reply Reply, hold time.Duration) (*Stream, Reply, error) {
	g.waiters.add(reply.Effect, 1)
	defer g.waiters.add(reply.Effect, -1)
	grown, stop := g.ledger.Watch(entry.TreeOf(run))
	defer stop()
	held := time.After(hold)
	name, _ := operation.Split(op)
	for reply.State == tree.EffectWaiting || reply.State == tree.EffectInFlight {
		if f := g.flights.of(reply.Effect); f != nil {
			f.shareRoom(ctx)
			return &Stream{f}, reply, nil
		}
		set := g.upstreams.Current()
		catalog := g.upstreams.Catalog(ctx, set, name)
		elsewhere := false
		err := g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
			if effect := tx.Tree.Effects[reply.Effect]; effect.State == tree.EffectInFlight && effect.Request != nil {
				if err := g.claim(tx, set, effect, catalog); err != nil {
					return err
				}
				elsewhere = holder(tx, effect) != store.Self
			}
			var err error
			reply, err = Find(tx, run, reply.Effect)
			return err
		})
		if errors.Is(err, upstream.ErrOutdated) {
			continue
		}
		if err != nil || elsewhere {
			return nil, reply, err
		}
		switch reply.State {
		case tree.EffectInFlight:
			// An intent is announced just before its flight is listed.
			time.Sleep(time.Millisecond)
		case tree.EffectWaiting:
			if inflight.From(ctx).Oversize() {
				return nil, reply, nil
			}
			select {
			case <-grown:
			case <-held:
				return nil, reply, nil
			case <-ctx.Done():
				return nil, reply, ctx.Err()
			}
		default:
			// It has settled, which ends the loop.
		}
	}
	reply, err := g.withResult(ctx, run, reply)
	return nil, reply, err
}

// leaveForClient has an approved call sent by the node at which its client waits. If none claims it, it ends unsent.
func (g *Gate) leaveForClient(tx *ledger.Tx, effect *tree.Effect) {
	run, id, seq := effect.Run, effect.ID, tx.Tree.Seq
	tx.Leave(seq)
	endUnclaimed := func() {
		err := g.ledger.UpdateRun(g.background.Context(), run, func(tx *ledger.Tx, _ *tree.Run) error {
			won, err := tx.Claim(seq)
			if effect := tx.Tree.Effects[id]; won && effect.State == tree.EffectInFlight {
				return g.endUnsent(tx, effect, ErrNoClient)
			}
			return err
		})
		if err != nil {
			slog.Error("a call with no client could not be ended", "effect", id, "error", err)
		}
	}
	tx.After(func() {
		time.AfterFunc(clientWait, func() { g.background.Go(endUnclaimed) })
	})
}

// claim sends a call that was left for its client's node, if no other has claimed it and it is still allowed.
func (g *Gate) claim(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, catalog *upstream.Catalog) error {
	won, err := tx.Claim(effect.SentEntry())
	if !won {
		return err
	}
	a, err := g.Redecide(tx, effect, Cause{Why: Claimed, Set: set, Catalog: ForRelay(catalog, effect.Op)})
	if errors.Is(err, upstream.ErrOutdated) {
		return err
	}
	if err != nil {
		return g.endUnsent(tx, effect, err)
	}
	if err := a.Refusal(); err != nil {
		return g.endUnsent(tx, effect, err)
	}
	a.Decided.IdempotencyKey = effect.ID
	a.Decided.Uses = effect.Intent.Uses
	a.fly(effect.Deadline.Sub(tx.Now))
	return nil
}

// ForRelay gives the catalog by which a bridged call is decided. A model's schema is that of
// its tool, and admits no relayed request, so it is left out. The bridge checks such a request.
func ForRelay(catalog *upstream.Catalog, op string) *upstream.Catalog {
	spec, err := catalog.Find(op)
	if err != nil || spec.Price == nil {
		return catalog
	}
	relayed := *spec
	relayed.Input = nil
	return upstream.Only(&relayed)
}

func (g *Gate) endUnsent(tx *ledger.Tx, effect *tree.Effect, cause error) error {
	return g.Settle(tx, effect, "", &entry.Outcome{Void: true, Result: operation.Failure(g.scrub(cause.Error()))})
}
