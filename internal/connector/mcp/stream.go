package mcp

import (
	"context"
	"io"
	"net/http"
	"time"
)

// listen follows the stream on which a session's notifications come, for as
// long as the upstream offers one. No call depends on it.
func (r *remote) listen() {
	for {
		if opened, _ := r.follow(r.wire.life, func(string) {}); !opened {
			return
		}
		// The upstream may have restarted. A listing then finds the session gone, and no call has to.
		r.wire.changed.Store(true)
		select {
		case <-r.wire.life.Done():
		case <-time.After(retryAfter):
		}
	}
}

// openLegacy tries the HTTP+SSE transport of 2024-11-05: one stream, which names
// the address for requests, brings every reply, and is the session.
func (r *remote) openLegacy(ctx context.Context) bool {
	life, hangUp := context.WithCancel(r.wire.life)
	defer context.AfterFunc(ctx, hangUp)()
	settled := make(chan struct{}, 2)
	go func() {
		defer hangUp()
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
			r.wire.end(err)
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
	for e, err := range events(resp.Body) {
		if err != nil {
			return true, err
		}
		if e.name == "endpoint" {
			onEndpoint(string(e.data))
		}
		for _, message := range e.messages() {
			r.wire.deliver(message)
		}
	}
	return true, io.ErrUnexpectedEOF
}
