package broker

import (
	"context"
	"errors"

	"behest/internal/connector"
	"behest/internal/kernel/value"
)

// A broker asks the core for room before it parses a large answer, and before it sends one. So an answer that
// has to wait does so in the broker, as text, and the socket stays free for the frames of other trees.

// unannounced is the most bytes, of text and parsed form together, that a broker sends without asking.
const unannounced = 64 << 10

// reserve gives a call's [connector.Call.Reserve] in the broker.
func (s *server) reserve(ctx context.Context, call uint64) func(size, footprint int) error {
	return func(size, footprint int) error {
		if size+footprint <= unannounced {
			return nil
		}
		// Only the core knows whether the call's answer may be given up.
		_, err := s.peer.request(context.WithoutCancel(ctx), kindRoom, callbackHead{Call: call, Size: size, Footprint: footprint}, nil)
		if errors.Is(err, connector.ErrUnreadable) {
			return err
		}
		return nil
	}
}

// makeRoom is the core's side. It takes a broker's figures only as far as a frame could bear them out.
func makeRoom(call connector.Call, head callbackHead) error {
	return call.MakeRoom(min(max(head.Size, 0), maxFrame), min(max(head.Footprint, 0), value.MaxFootprint))
}

// makeRoomForResult waits until there is room for the result that a message holds.
func (m message) makeRoomForResult(call connector.Call) error {
	return makeRoom(call, callbackHead{Size: len(m.body) + len(m.tail), Footprint: value.FootprintOfJSON(m.body)})
}
