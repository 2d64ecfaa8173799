package mcp

import (
	"context"
	"net/http"
	"sync"

	"behest/internal/connector"
	httpexchange "behest/internal/connector/exchange"
	"behest/internal/panics"
)

// A reply that comes in the response to its own request stays in that socket until its call has room. On a pipe, or on the one
// stream of HTTP+SSE, nobody knows whose a reply is before it has been read, so there the connection bounds the replies that wait.

// maxBacklog is how many bytes of replies may wait for room before a connection stops reading large ones from a stream that calls share.
const maxBacklog = 64 << 20

// bodyOf gives a response's body, of which a large message is read only once the call that ctx is for has room.
func bodyOf(ctx context.Context, resp *http.Response) *connector.AnswerReader {
	size := httpexchange.MostBytes(resp, maxMessage)
	return connector.NewAnswerReader(resp.Body, func() error { return callOf(ctx).MakeRoomToRead(size) })
}

// callOf gives the call that a request is for. That of the connector's own request is empty.
func callOf(ctx context.Context) connector.Call {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		return x.call
	}
	return connector.Call{}
}

// backlog counts the bytes of the replies that have been read, and whose calls have no room for them yet.
type backlog struct {
	mu    sync.Mutex
	bytes int
	// shrunk is closed when bytes next falls. It is nil while nobody waits for that.
	shrunk chan struct{}
}

// add counts a reply until its exchange's life ends.
func (b *backlog) add(life context.Context, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes += size
	context.AfterFunc(life, panics.Guard(func() { b.remove(size) }))
}

func (b *backlog) remove(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes -= size
	if b.shrunk != nil {
		close(b.shrunk)
		b.shrunk = nil
	}
}

// whileFull gives a channel that is closed when the backlog shrinks, or nil if it is not full.
func (b *backlog) whileFull() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes < maxBacklog {
		return nil
	}
	if b.shrunk == nil {
		b.shrunk = make(chan struct{})
	}
	return b.shrunk
}

// awaitBacklog waits until the connection may read another large message.
func (conn *connection) awaitBacklog() error {
	for {
		shrunk := conn.backlog.whileFull()
		if shrunk == nil {
			return nil
		}
		select {
		case <-shrunk:
		case <-conn.life.Done():
			return context.Cause(conn.life)
		}
	}
}
