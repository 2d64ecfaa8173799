package mcp

import (
	"context"
	"errors"

	"behest/internal/connector"
)

// check finds an expired token or a lost session with a request that has no effect, so that the call
// which follows goes with new ones. Its error is a [*connector.NotDone], for a token that cannot be replaced.
// Whatever else goes wrong is left for the call itself to meet.
func (c *Connector) check(ctx context.Context, call connector.Call) error {
	if !call.CheckFirst || c.options.URL == "" {
		return nil
	}
	// An upstream that ignores the request must leave the call most of its time.
	ctx, cancel := context.WithTimeout(ctx, connector.ConnectWithin(call.Deadline)/4)
	defer cancel()
	a, err := c.ready(ctx)
	if err != nil {
		return nil //nolint:nilerr // The call waits for the same attempt, and reports it.
	}
	r, isRemote := a.session.transport.(*remote)
	if !isRemote || !r.canExpire() {
		return nil
	}
	method := "ping"
	if a.session.client.InitializeResult().ProtocolVersion >= statelessRevision {
		method = "server/discover"
	}
	// A 401 has the token replaced, and a 404 retires the session.
	_, err = a.session.ask(ctx, connector.Call{}, method, nil)
	if login, ok := errors.AsType[*bearerError](err); ok && ctx.Err() == nil {
		return &connector.NotDone{Err: login}
	}
	return nil
}

// canExpire reports whether requests bear a token or a session that the upstream may have forgotten.
func (r *remote) canExpire() bool { return r.bearer != nil || r.hasSession() }

func (r *remote) hasSession() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.header.Get(headerSession) != ""
}
