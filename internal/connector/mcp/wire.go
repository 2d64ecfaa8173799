package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/kernel/operation"
)

const (
	// maxMessage leaves room above the largest result. Of a larger message, only an outline is kept.
	maxMessage = 2 * operation.MaxResult
	// maxSkimmed is how much more of one is read, to learn whose reply it is and how the call ended.
	maxSkimmed = 1 << 30
)

var (
	errExpired = errors.New("the session has ended")
	errTaken   = errors.New("the reply went to its exchange")
)

// carrier moves a wire's messages.
type carrier interface {
	// send sends one message, once; request is nil for a reply. The error is a
	// [*connector.NotDone] if the message was not sent, or was throttled.
	send(ctx context.Context, request *jsonrpc.Request, data []byte) error
	// tend returns when the wire has ended and nothing of it is left. It gives
	// what should be added to an error about the upstream.
	tend() string
}

// wire is the SDK's Transport and Connection for one session.
type wire struct {
	carrier  carrier
	life     context.Context
	end      context.CancelCauseFunc
	incoming chan jsonrpc.Message
	// spent means that new calls need a new session, though those in flight may finish.
	spent atomic.Bool
	ended func()
	// changed means that the upstream must be listed again before the next call.
	changed atomic.Bool
	pending sync.Map // jsonrpc.ID to *exchange
	// questions holds, by the upstream's id, the means to withdraw each that a person has yet to answer.
	questions sync.Map
}

// newWire calls ended once, when the wire takes no more calls.
func newWire(parent context.Context, ended func()) *wire {
	w := &wire{incoming: make(chan jsonrpc.Message), ended: sync.OnceFunc(ended)}
	w.life, w.end = context.WithCancelCause(parent)
	context.AfterFunc(w.life, w.ended)
	return w
}

// spend has new calls go to a new session.
func (w *wire) spend() {
	w.spent.Store(true)
	w.ended()
}

func (w *wire) usable() bool { return w.life.Err() == nil && !w.spent.Load() }

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }

func (w *wire) SessionID() string { return "" }

// Close does not wait for the carrier, because the SDK calls it under a lock.
func (w *wire) Close() error {
	w.end(errExpired)
	return nil
}

func (w *wire) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-w.incoming:
		return message, nil
	case <-w.life.Done():
		return nil, context.Cause(w.life)
	}
}

// Write reports a failure to send as that request's reply. Returned, it would
// make the SDK end the session, and so put other calls in doubt.
func (w *wire) Write(ctx context.Context, message jsonrpc.Message) error {
	request, _ := message.(*jsonrpc.Request)
	isCall := request != nil && request.IsCall()
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	if x != nil && isCall {
		request = &jsonrpc.Request{ID: request.ID, Method: x.method, Params: request.Params}
		message = request
	}
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if x != nil && isCall {
		x.id, ctx = request.ID, context.WithValue(ctx, deadlineKey{}, x.deadline)
		w.pending.Store(x.id, x)
	}
	if err := w.carrier.send(ctx, request, data); err != nil && isCall {
		w.deliver(&jsonrpc.Response{ID: request.ID, Error: err})
	}
	return nil
}

// deliver hands a message to the exchange that waits for it, or else to the SDK.
func (w *wire) deliver(message jsonrpc.Message) { w.deliverDuring(jsonrpc.ID{}, message) }

// deliverDuring is deliver for a message that came in the response to a request.
func (w *wire) deliverDuring(id jsonrpc.ID, message jsonrpc.Message) {
	if request, ok := message.(*jsonrpc.Request); ok && w.aside(request, id) {
		return
	}
	if reply, ok := message.(*jsonrpc.Response); ok {
		if !reply.ID.IsValid() {
			return
		}
		if x, ok := w.pending.LoadAndDelete(reply.ID); ok {
			x.(*exchange).reply <- reply
			message = &jsonrpc.Response{ID: reply.ID, Error: errTaken}
		}
	}
	select {
	case w.incoming <- message:
	case <-w.life.Done():
	}
}

// failPending ends every exchange, for a reply that cannot be traced to one.
// It counts them first, to spare those that begin as the others end.
func (w *wire) failPending(err error) {
	var ids []jsonrpc.ID
	for id := range w.pending.Range {
		ids = append(ids, id.(jsonrpc.ID))
	}
	for _, id := range ids {
		w.deliver(&jsonrpc.Response{ID: id, Error: err})
	}
}

func noReply(cause error) error { return fmt.Errorf("no reply came: %w", cause) }
