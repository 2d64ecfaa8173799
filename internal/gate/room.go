package gate

import (
	"context"
	"encoding/json"
	"fmt"

	"behest/internal/connector"
	"behest/internal/gate/inflight"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// A door reserves the memory of a call's arguments. The gate keeps that for as long as the call is in flight,
// and reserves the memory of its result. Package inflight has the budget.

// Decided ends the turn of a request whose call has been decided.
func Decided(ctx context.Context, reply Reply) {
	ticket := inflight.From(ctx)
	if reply.Effect == "" {
		ticket.Rest()
	}
	ticket.EndTurn()
}

// ForgetArguments gives back what a request reserved for the arguments of a call that is not in flight. If it waits, the ledger has them.
func ForgetArguments(ctx context.Context, call Call) {
	ticket := inflight.From(ctx)
	if held := ticket.Holds(inflight.Arguments); held > 0 {
		ticket.Adjust(inflight.Arguments, held-inflight.Cost(len(call.Args), value.FootprintOfJSON(call.Args)))
	}
}

// shareRoom has a request and the flight that it waits for keep each other's memory: the request's arguments until
// the call has landed, even if its client leaves, and the result until the request has been answered.
func (f *flight) shareRoom(ctx context.Context) {
	request := inflight.From(ctx)
	if request == nil {
		return
	}
	request.Follow(f.ticket)
	context.AfterFunc(f.landed, panics.Guard(request.Keep()))
}

// reserveText waits until there is room to read an answer. The call is done with any earlier one, whose room it gives up first.
func (f *flight) reserveText(ctx context.Context, size int) error {
	f.ticket.EndTurn()
	f.ticket.Adjust(inflight.Results, 0)
	if size <= inflight.Small {
		f.ticket.Adjust(inflight.Unparsed, 0)
		return nil
	}
	return f.awaitRoom(func() error { return f.ticket.Reserve(ctx, inflight.Unparsed, size) })
}

// reserve waits until there is room for the call's result, and for its tree's turn.
func (f *flight) reserve(ctx context.Context, size, footprint int) error {
	// An answer of no stated length was given room for the largest.
	f.ticket.Adjust(inflight.Unparsed, min(size, f.ticket.Holds(inflight.Unparsed)))
	cost := inflight.Cost(size, footprint)
	if cost <= inflight.Small {
		return nil
	}
	if held := f.ticket.Holds(inflight.Results); cost <= 2*held {
		f.ticket.Adjust(inflight.Results, max(cost, held))
		return nil
	}
	return f.awaitRoom(func() error {
		f.ticket.EndTurn()
		err := f.ticket.Reserve(ctx, inflight.Results, cost)
		if err != nil || cost < inflight.Heavy {
			return err
		}
		return f.ticket.TakeTurn(ctx, cost)
	})
}

// awaitRoom has the call's clock stand still during a wait. Only a free read gives up if the wait fails:
// any other answer is the proof of something done, and is taken even without room.
func (f *flight) awaitRoom(wait func() error) error {
	f.reserved.Store(true)
	resume := f.caller.pauseClock()
	defer resume()
	err := wait()
	if err != nil && f.op.Effect == operation.Read && f.op.Price == nil {
		return fmt.Errorf("%w: it was given up while it waited for memory", connector.ErrUnreadable)
	}
	return nil
}

// withResult adds to a reply from [Find] the result that the ledger has for it, once the request has room for that.
func (g *Gate) withResult(ctx context.Context, run string, reply Reply) (Reply, error) {
	if reply.resultEntry == 0 {
		return reply, nil
	}
	ticket := inflight.From(ctx)
	ticket.Follow(nil)
	for {
		var text json.RawMessage
		err := g.ledger.ReadLive(ctx, run, func(s *ledger.Snapshot, _ *tree.Run) error { return s.Payload(reply.resultEntry, &text) })
		if err != nil {
			return reply, err
		}
		cost := inflight.Cost(len(text), value.FootprintOfJSON(text))
		if ticket == nil || cost <= max(inflight.Small, ticket.Holds(inflight.Results)) {
			var outcome entry.Outcome
			err := value.Decode(text, &outcome)
			reply.Result = &outcome.Result
			return reply, err
		}
		// The text is read again afterwards, so that no request holds it while it waits.
		ticket.EndTurn()
		if err := ticket.Reserve(ctx, inflight.Results, cost); err != nil {
			return reply, err
		}
		if err := ticket.TakeTurn(ctx, cost); err != nil {
			return reply, err
		}
	}
}
