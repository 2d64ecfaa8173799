package gate

import (
	"context"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
)

const (
	// defaultRelayTimeout is for an agent's request to a model, which may stream for far longer than a step's.
	defaultRelayTimeout = 30 * time.Minute
	// boarding is how long an allowed call waits for its client, who may have left while a person decided.
	boarding = 3 * time.Second
)

// client is whoever waits at the bridge for a flight.
type client struct {
	present context.Context
	parts   chan Part
}

// seat is where a bridged call's client joins its flight. It is nil for a call through any other door.
func (t *trial) seat() chan client {
	if !t.needsClient() || !strings.HasPrefix(t.effect.Call.Key, bridgeKey) {
		return nil
	}
	return make(chan client)
}

func (t *trial) needsClient() bool { return t.Call.Op.NeedsClient(t.Call.Args) }

// allotted is the operation's timeout.
func (t *trial) allotted() time.Duration {
	if op := t.Call.Op; op.Price != nil && t.needsClient() && t.world.Config.Traits(op.Name).Timeout == 0 {
		return defaultRelayTimeout
	}
	return t.Call.Op.Timeout
}

// do calls the connector, with the client if the call has one.
func (f *flight) do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if f.seat == nil {
		return f.via.Do(ctx, call)
	}
	// It is cut off ahead of its deadline, so that it ends in an outcome and not in doubt.
	ctx, cancel := context.WithDeadline(ctx, call.Deadline.Add(-min(f.timeout/5, time.Second)))
	defer cancel()
	select {
	case c := <-f.seat:
		defer context.AfterFunc(c.present, cancel)()
		call.Hand = func(part Part) error {
			select {
			case c.parts <- part:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			case <-f.over:
				return connector.ErrNoClient
			}
		}
	case <-time.After(boarding):
	case <-ctx.Done():
	}
	return f.via.Do(ctx, call)
}

// attend takes the flight's one seat, unless another client has it, and stays until the flight is over.
func (f *flight) attend(ctx context.Context, take func(Part) error) (last *Part, taken bool) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	c := client{ctx, make(chan Part)}
	for seat := f.seat; ; {
		select {
		case seat <- c:
			seat, taken = nil, true
		case part := <-c.parts:
			if part.Last {
				last = &part
			} else if take(part) != nil {
				leave()
			}
		case <-f.over:
			return last, taken
		}
	}
}
