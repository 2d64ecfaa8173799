package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"behest/internal/connector"
	"behest/internal/panics"
)

const (
	// writeTimeout is how long the other side may fail to read before it is taken for dead.
	writeTimeout = 30 * time.Second
	// cancelGrace is how long the other side has to say what became of a request that was cancelled.
	cancelGrace = 5 * time.Second
	// maxServing bounds the other side's requests that are open at once.
	maxServing = 16384
)

// A handler is what one side does for the other.
type handler interface {
	// serve answers a request, on a goroutine of its own.
	serve(ctx context.Context, k kind, m message) (message, error)
	// notice takes a notice, in the order of the socket. It must not block.
	notice(k kind, m message)
	// limit bounds the other side's request or notice of a kind, or its reply to such a request.
	limit(k kind) limit
}

// peer is one end of the socket.
type peer struct {
	conn    net.Conn
	handler handler
	// life ends with the socket, and has the cause.
	life context.Context
	end  context.CancelCauseFunc

	// jobs reaches the resident goroutine while that is free.
	jobs chan func()

	writing sync.Mutex

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]awaited
	serving map[uint64]context.CancelCauseFunc
}

// awaited is a request of this side that has no reply yet.
type awaited struct {
	reply chan frame
	// limit is called as the reply begins to arrive.
	limit func() limit
}

// unsentError is the error of a request of which the other side has no whole frame, and so cannot have acted on.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// errHungUp is the error of a request that was sent, when the socket ends before its reply.
var errHungUp = errors.New("the other process has gone")

// errSilent is the error of a request that was sent, when the other side lets the grace after its end pass.
var errSilent = errors.New("no reply came")

func newPeer(conn net.Conn, h handler) *peer {
	p := &peer{
		conn:    conn,
		handler: h,
		jobs:    make(chan func()),
		waiting: map[uint64]awaited{},
		serving: map[uint64]context.CancelCauseFunc{},
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	return p
}

// hangUp ends the socket, and with it every request of either side.
func (p *peer) hangUp(cause error) {
	p.end(cause)
	p.conn.Close()
}

// read takes frames until the socket ends, or the other side breaks the protocol.
func (p *peer) read() {
	defer panics.Recover(p.hangUp)
	panics.Go(p.workResident)
	r := bufio.NewReaderSize(p.conn, 64<<10)
	for {
		f, err := readFrame(r, p.limitOf)
		if err == nil {
			err = p.take(f)
		}
		if err != nil {
			p.hangUp(err)
			return
		}
	}
}

// limitOf keeps nothing of a reply that nobody waits for.
func (p *peer) limitOf(h header) limit {
	if h.Kind != kindReply {
		return p.handler.limit(h.Kind)
	}
	p.mu.Lock()
	request, ok := p.waiting[h.ID]
	p.mu.Unlock()
	if !ok {
		return limit{}
	}
	return request.limit()
}

func (p *peer) take(f frame) error {
	switch {
	case f.Kind == kindReply || f.Kind == kindFailure:
		p.deliver(f)
	case f.Kind == kindCancel:
		p.cancelServing(f.ID, context.Canceled)
	case f.Kind == kindUnwanted:
		p.cancelServing(f.ID, connector.ErrCancelled)
	case f.Kind.isNotice():
		panics.Guard(func() { p.handler.notice(f.Kind, f.message) })()
	default:
		return p.beginServing(f)
	}
	return nil
}

// deliver drops a reply that nobody waits for, such as a second one.
func (p *peer) deliver(f frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if request, ok := p.waiting[f.ID]; ok {
		delete(p.waiting, f.ID)
		request.reply <- f
	}
}

func (p *peer) cancelServing(id uint64, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel, ok := p.serving[id]; ok {
		cancel(cause)
	}
}

func (p *peer) beginServing(f frame) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serving[f.ID] != nil || len(p.serving) >= maxServing {
		return fmt.Errorf("a request has the number of another, or is one of more than %d", maxServing)
	}
	ctx, cancel := context.WithCancelCause(p.life)
	p.serving[f.ID] = cancel
	p.work(func() {
		ctx, stop := withDeadline(ctx, timeOf(f.Deadline))
		defer stop()
		reply, err := p.serve(ctx, f)
		p.answer(f.ID, reply, err)
		cancel(nil)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.serving, f.ID)
	})
	return nil
}

// serve answers one request. A panic fails that alone, since the others may be other trees'.
func (p *peer) serve(ctx context.Context, f frame) (_ message, err error) {
	defer panics.Recover(func(cause error) { err = connector.Panicked(cause) })
	if f.dropped {
		return message{}, errDropped
	}
	return p.handler.serve(ctx, f.Kind, f.message)
}

// work runs a job in the background: on the resident goroutine if that is free, since a new one has to grow its stack again.
func (p *peer) work(job func()) {
	select {
	case p.jobs <- job:
	default:
		panics.Go(job)
	}
}

func (p *peer) workResident() {
	for {
		select {
		case job := <-p.jobs:
			job()
		case <-p.life.Done():
			return
		}
	}
}

func withDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline)
}

// answer reports no error: if the socket has ended, so has the other side's wait.
func (p *peer) answer(id uint64, reply message, failure error) {
	if failure == nil {
		failure = p.write(frame{header{Kind: kindReply, ID: id}, reply})
	}
	if failure == nil {
		return
	}
	if m, err := faultMessage(failure); err == nil {
		_ = p.write(frame{header{Kind: kindFailure, ID: id}, m})
	}
}

// write gives an error only if the frame was not written whole.
func (p *peer) write(f frame) error {
	data, err := f.encode()
	if err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	_ = p.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // On a closed socket the write fails too.
	for _, part := range [][]byte{data, f.tail} {
		if len(part) == 0 {
			continue
		}
		written, err := p.conn.Write(part)
		if written < len(part) {
			p.hangUp(err)
			return fmt.Errorf("%w: %w", errHungUp, err)
		}
	}
	return nil
}

// notify sends a notice, if it can.
func (p *peer) notify(k kind, head callbackHead) {
	if m, err := newMessage(head, nil); err == nil {
		_ = p.write(frame{header{Kind: k}, m})
	}
}

// request waits for the other side's reply. The error is that side's own, an [unsentError], or says that no reply came.
func (p *peer) request(ctx context.Context, k kind, head any, body []byte) (message, error) {
	return p.requestWithin(ctx, k, head, body, func() limit { return p.handler.limit(k) })
}

// requestWithin is request with a limit of its own on the reply.
func (p *peer) requestWithin(ctx context.Context, k kind, head any, body []byte, most func() limit) (message, error) {
	m, err := newMessage(head, body)
	if err != nil {
		return message{}, unsentError{err}
	}
	id, reply := p.expect(most)
	defer p.forget(id)
	deadline, _ := ctx.Deadline()
	if err := p.write(frame{header{Kind: k, ID: id, Deadline: nanos(deadline)}, m}); err != nil {
		return message{}, unsentError{err}
	}
	f, err := p.await(ctx, id, reply)
	if err != nil {
		return message{}, err
	}
	if f.Kind == kindReply {
		return f.message, nil
	}
	var failure fault
	if err := f.decode(&failure); err != nil {
		return message{}, err
	}
	return message{}, failure.err()
}

func (p *peer) expect(most func() limit) (uint64, <-chan frame) {
	reply := make(chan frame, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	p.waiting[p.lastID] = awaited{reply: reply, limit: most}
	return p.lastID, reply
}

func (p *peer) forget(id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, id)
}

// await goes on for a while after ctx has ended, since only the other side knows whether a call had been sent.
func (p *peer) await(ctx context.Context, id uint64, reply <-chan frame) (frame, error) {
	cancelled := ctx.Done()
	var graceOver <-chan time.Time
	for {
		select {
		case f := <-reply:
			return f, nil
		case <-cancelled:
			cancelled = nil
			graceOver = time.After(cancelGrace)
			// The other side has the deadline, and ends the request by that itself.
			if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				panics.Go(func() { p.sendCancel(id, context.Cause(ctx)) })
			}
		case <-graceOver:
			return frame{}, fmt.Errorf("%w: %w", errSilent, ctx.Err())
		case <-p.life.Done():
			// A reply that was read before the socket ended still counts.
			select {
			case f := <-reply:
				return f, nil
			default:
				return frame{}, errHungUp
			}
		}
	}
}

// sendCancel passes on the one cause on which a connector acts: it cancels the upstream's task of a read that nobody wants.
func (p *peer) sendCancel(id uint64, cause error) {
	k := kindCancel
	if errors.Is(cause, connector.ErrCancelled) {
		k = kindUnwanted
	}
	_ = p.write(frame{header: header{Kind: k, ID: id}})
}

// ask is request for a reply that is all head.
func ask[Reply any](ctx context.Context, p *peer, k kind, head callbackHead, body []byte) (Reply, error) {
	var reply Reply
	m, err := p.request(ctx, k, head, body)
	if err != nil {
		return reply, err
	}
	err = m.decode(&reply)
	return reply, err
}
