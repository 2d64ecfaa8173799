package broker

import (
	"errors"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// The core keeps of a broker's frame only what a frame of its kind can need, and reads past the rest. That fails
// one request, and leaves the socket to the others.

// limit is the most bytes that are kept of a frame.
type limit struct{ head, body int }

const (
	maxHead = 512 << 10
	// maxListingHead has room for the names of 10,000 tools.
	maxListingHead = 2 << 20
	maxListing     = 32 << 20
	// maxValues keeps a broker from making the core parse much more than the gate's exact limit.
	maxValues = 2 * operation.MaxResult
	// maxCallbacks is the memory that one broker's open requests may take together, but for those of up to smallCallback.
	maxCallbacks  = 96 << 20
	smallCallback = 2 << 10
)

var (
	errDropped   = errors.New("a message from the connector's broker is larger than Behest takes")
	errCallbacks = errors.New("the connector's broker has more open requests than Behest has memory for")
)

// whole is the limit of a broker, which trusts the core.
func whole(header) limit { return limit{head: maxFrame, body: maxFrame} }

func (s *server) limit(k kind) limit { return whole(header{Kind: k}) }

// limit is the core's. That on a result is its call's [allowance].
func (p *process) limit(k kind) limit {
	switch k {
	case kindTools:
		return limit{head: maxListingHead, body: maxListing}
	case kindPart:
		return limit{head: maxHead, body: maxValues}
	default:
		return limit{head: maxHead, body: maxHead}
	}
}

// admit counts the memory of a broker's request until release is called.
func (p *process) admit(k kind, m message) (release func(), err error) {
	// A part's data is copied as it is scrubbed.
	const copies = 3
	cost := value.FootprintOfJSON(m.head) + copies*len(m.body)
	if k == kindAsk {
		cost += value.FootprintOfJSON(m.body)
	}
	if cost <= smallCallback {
		return func() {}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.callbackBytes+cost > maxCallbacks {
		return nil, errCallbacks
	}
	p.callbackBytes += cost
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.callbackBytes -= cost
	}, nil
}
