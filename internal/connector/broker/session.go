package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"behest/internal/connector"
	httpapi "behest/internal/connector/http"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// closeTimeout is how long a session has to end in good order: for a stdio server to exit, or a remote one to be told.
const closeTimeout = 5 * time.Second

// Session is a connector whose work is done in a broker.
type Session struct {
	broker  *Broker
	id      uint64
	changed func(connector.Change)

	mu   sync.Mutex
	kept keptListing
	// changes counts the notices that put a listing out of date.
	changes int
}

// keptListing spares each call a request for the listing.
type keptListing struct {
	listing *connector.Listing
	from    *process
	at      time.Time
	changes int
}

func (s *Session) noteChange(change connector.Change) {
	if change == connector.ToolsChanged || change == connector.SessionEnded {
		s.mu.Lock()
		s.changes++
		s.mu.Unlock()
	}
	if s.changed != nil {
		s.changed(change)
	}
}

// Tools lists an MCP server's tools.
func (s *Session) Tools(ctx context.Context) (*connector.Listing, error) {
	s.mu.Lock()
	kept := s.kept
	changes := s.changes
	s.mu.Unlock()
	if kept.listing != nil && kept.changes == changes && s.broker.isCurrent(kept.from) && time.Since(kept.at) <= connector.ListingLife {
		return kept.listing, nil
	}

	reply, from, err := s.inquire(ctx, kindTools, sessionHead{Session: s.id})
	if err != nil {
		return nil, err
	}
	listing, err := reply.listing()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if listing.Equal(s.kept.listing) {
		listing = s.kept.listing
	}
	s.kept = keptListing{listing: listing, from: from, at: time.Now(), changes: changes}
	return listing, nil
}

// Probe is the upstream's, for a connector that is a [connector.Prober].
func (s *Session) Probe(ctx context.Context, ask bool) error {
	_, _, err := s.inquire(ctx, kindProbe, sessionHead{Session: s.id, Ask: ask})
	return err
}

// inquire makes a request that has no effect, and once more if the broker ends under it.
// If the second ends too, the connector counts as down.
func (s *Session) inquire(ctx context.Context, k kind, head sessionHead) (message, *process, error) {
	reply, p, err := s.inquireOnce(ctx, k, head)
	if !brokerEnded(err) {
		return reply, p, err
	}
	reply, p, err = s.inquireOnce(ctx, k, head)
	if brokerEnded(err) {
		return message{}, nil, &connector.Away{Err: err}
	}
	return reply, p, err
}

func (s *Session) inquireOnce(ctx context.Context, k kind, head sessionHead) (message, *process, error) {
	p, err := s.broker.use(ctx, s)
	if err != nil {
		return message{}, nil, err
	}
	defer s.broker.release(p)
	reply, err := p.request(ctx, k, head, nil, func() limit { return p.limit(k) })
	return reply, p, err
}

func brokerEnded(err error) bool {
	_, ended := errors.AsType[endedError](err)
	return ended || errors.Is(err, errHungUp)
}

// Do hands a call to the broker. It takes a new broker if the last ended before it had the call.
func (s *Session) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Op() == "" {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the call has no warrant")}
	}
	args, err := appendValue(nil, call.Args())
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	room := new(allowance)
	reply, err := s.send(ctx, call, args, room)
	if _, unsent := errors.AsType[unsentError](err); unsent && brokerEnded(err) {
		reply, err = s.send(ctx, call, args, room)
	}
	if _, unsent := errors.AsType[unsentError](err); unsent {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	if err != nil {
		return operation.Result{}, err
	}
	result, err := outcome(call, reply, room)
	if options := &s.broker.options; options.Settings.HTTP != nil {
		httpapi.ScrubBinary(result, options.Scrub)
	}
	return result, err
}

func (s *Session) send(ctx context.Context, call connector.Call, args []byte, room *allowance) (reply message, err error) {
	ready, cancel := withDeadline(ctx, call.Deadline)
	defer cancel()
	p, err := s.broker.use(ready, s)
	if err != nil {
		return message{}, unsentError{err}
	}
	defer s.broker.release(p)
	if err := ctx.Err(); err != nil {
		return message{}, unsentError{err}
	}
	// What the broker has asked for the call ends with it.
	ctx, end := context.WithCancel(ctx)
	defer end()
	head := callHead{
		Session:    s.id,
		Call:       p.open(ctx, call, room),
		Op:         call.Op(),
		Effect:     call.Effect,
		Key:        call.Key,
		KeyHeader:  call.KeyHeader,
		Deadline:   nanos(call.Deadline),
		CheckFirst: call.CheckFirst,
		Literal:    call.Literal,
		Continues:  call.Continues,
		Follow:     call.Follow != nil,
		Hand:       call.Deliver != nil,
		Caller:     call.Caller != nil,
		Content:    call.Content != nil,
	}
	reply, err = p.request(ctx, kindDo, head, args, room.limit)
	p.close(head.Call, err != nil)
	return reply, err
}

// outcome keeps a broker's word on how a call ended, even if the values that came with it cannot be used.
func outcome(call connector.Call, reply message, room *allowance) (operation.Result, error) {
	size, footprint := reply.needs()
	if !room.covers(footprint) {
		reply.body = nil
		reply.dropped = true
	} else if err := call.MakeRoom(size, footprint); err != nil {
		return operation.Result{}, err
	}
	result, err := reply.result()
	if reply.dropped && footprint > value.MaxFootprint {
		err = &connector.Unreadable{Why: value.ErrTooLarge.Error(), Fix: "ask for less"}
	}
	unreadable, ok := errors.AsType[*connector.Unreadable](err)
	switch {
	case !ok:
		return result, err
	case result.IsError:
		return operation.Failure("the call failed, and its answer was not kept: " + unreadable.Why), nil
	}
	return unreadable.Succeeded(call)
}

// Close ends the session, and waits for the broker's end if that has no other. Calls in flight are left in doubt.
func (s *Session) Close() error {
	current, unwanted := s.broker.remove(s)
	if current != nil {
		s.closeIn(current)
	}
	for _, p := range unwanted {
		p.stop()
	}
	for _, p := range unwanted {
		<-p.gone
	}
	return nil
}

// closeIn has a process end the session in good order. If that fails, the session ends with the process.
func (s *Session) closeIn(p *process) {
	select {
	case <-p.started:
	default:
		return
	}
	if p.startErr != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, _ = p.peer.request(ctx, kindClose, sessionHead{Session: s.id}, nil)
}
