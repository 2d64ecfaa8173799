package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/connector/sse"
	"behest/internal/panics"
)

// listen follows the stream on which a session's notifications come, for as
// long as the upstream offers one. No call depends on it.
func (r *remote) listen() {
	for {
		if opened, _ := r.follow(r.conn.life, func(string) {}); !opened {
			return
		}
		// The upstream may have restarted. A listing then finds the session gone, and no call has to.
		r.conn.changed.Store(true)
		select {
		case <-r.conn.life.Done():
		case <-time.After(retryAfter):
		}
	}
}

// openLegacy tries the HTTP+SSE transport of 2024-11-05: one stream, which names
// the address for requests, brings every reply, and is the session.
func (r *remote) openLegacy(ctx context.Context) bool {
	life, hangUp := context.WithCancel(r.conn.life)
	stopWatching := context.AfterFunc(ctx, hangUp)
	defer stopWatching()
	settled := make(chan struct{}, 2) // It is told of the endpoint, and of the stream's end.
	go func() {
		defer hangUp()
		defer panics.Recover(func(err error) {
			r.conn.end(err)
			settled <- struct{}{}
		})
		_, err := r.follow(life, func(endpoint string) {
			if r.legacy.Load() {
				return
			}
			if !r.moveTo(endpoint) {
				hangUp()
				return
			}
			r.legacy.Store(true)
			settled <- struct{}{}
		})
		if r.legacy.Load() {
			r.conn.end(err)
		}
		settled <- struct{}{}
	}()
	<-settled
	return r.legacy.Load()
}

// moveTo sends later requests to endpoint, unless that would take the headers to another origin.
func (r *remote) moveTo(endpoint string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	target, err := r.target.Parse(endpoint)
	if err != nil || target.Scheme != r.target.Scheme || target.Host != r.target.Host {
		return false
	}
	r.target = target
	return true
}

// follow opens a stream and delivers its messages. It says why the stream ended.
func (r *remote) follow(ctx context.Context, onEndpoint func(string)) (opened bool, _ error) {
	req := r.request(ctx, http.MethodGet, nil)
	req.Header.Set("Accept", "text/event-stream")
	resp, err := r.authorized(ctx, func() *http.Request { return req.Clone(ctx) })
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || !isStream(resp) {
		return false, &statusError{code: resp.StatusCode}
	}
	waiting := connector.NewAnswerReader(resp.Body, r.conn.awaitBacklog)
	for e, err := range events(waiting) {
		waiting.Next()
		if err != nil {
			return true, err
		}
		if e.Name == "endpoint" {
			onEndpoint(string(e.Data))
		}
		for _, message := range messagesOf(e) {
			r.conn.deliver(message)
		}
	}
	return true, io.ErrUnexpectedEOF
}

// events yields the events of a stream that carry data. An error is last. Of a line that is too long, an outline is
// kept. An unfinished event counts, since some servers leave out the empty line after their last.
func events(stream io.Reader) iter.Seq2[sse.Event, error] {
	options := sse.Options{Limit: maxMessage, SkipByteOrderMark: true, Shrink: func() sse.Shrinker { return newOutline() }}
	return func(yield func(sse.Event, error) bool) {
		for e, err := range sse.Events(stream, options) {
			if errors.Is(err, sse.ErrLongLine) || errors.Is(err, sse.ErrLongEvent) {
				yield(sse.Event{}, errTooLarge)
				return
			}
			if err != nil {
				yield(sse.Event{}, noReply(err))
				return
			}
			e.Name = strings.TrimSpace(e.Name)
			e.Data = bytes.TrimSpace(e.Data)
			if len(e.Data) == 0 {
				continue
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}

func messagesOf(e sse.Event) []jsonrpc.Message {
	switch {
	case e.Name != "" && e.Name != "message":
		return nil
	case e.Shrunk:
		return decodeOutline(e.Data)
	}
	return decode(e.Data)
}
