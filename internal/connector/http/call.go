package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
)

var errTokenRejected = errors.New("the server answered 401 Unauthorized to the token")

// Do sends a call once. Only a read goes again, with a new token after its first was rejected.
// It awaits a reply until ctx ends, even past the call's deadline, since a late outcome settles a doubt.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	result, err := c.exchange(ctx, call)
	if !errors.Is(err, errTokenRejected) || call.Effect != operation.Read {
		return result, err
	}
	result, again := c.exchange(ctx, call)
	if connector.Unsent(again) {
		// The first request did go out.
		return operation.Result{}, err
	}
	return result, again
}

// Probe tries the connector's url.
func (c *Connector) Probe(ctx context.Context, ask bool) error {
	base, err := c.target(ctx, message{})
	if err != nil {
		return err
	}
	return exchange.Probe(ctx, c.transport, base.String(), ask)
}

// exchange makes one request, and says what its reply proves.
func (c *Connector) exchange(ctx context.Context, call connector.Call) (operation.Result, error) {
	req, err := c.request(ctx, call)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	defer req.Body.Close()
	token, err := c.authorize(ctx, req)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	resp, err := exchange.Send(c.transport, req, call.Deadline)
	if err != nil {
		return operation.Result{}, err
	}
	defer resp.Body.Close()
	if token != "" && resp.StatusCode == http.StatusUnauthorized {
		if _, err := c.bearer(ctx, token); err != nil {
			return operation.Result{}, connector.TurnedAway(resp.StatusCode, err)
		}
		return c.expiries.Outcome(call, resp.StatusCode, errTokenRejected)
	}
	away := connector.AwayBy(resp, fmt.Errorf("the server answered %s", statusOf(resp)))
	if away != nil && away.Refused() {
		return operation.Result{}, &connector.NotDone{Err: away}
	}
	result, err := c.outcome(call, req, resp)
	if away != nil {
		away.Err = err
		return result, away
	}
	return result, err
}

// authorize adds the current token to a request, if the connector has tokens, and gives it.
func (c *Connector) authorize(ctx context.Context, req *http.Request) (string, error) {
	if c.bearer == nil {
		return "", nil
	}
	token, err := c.bearer(ctx, "")
	if err != nil {
		return "", err
	}
	if !httpguts.ValidHeaderFieldValue(token) {
		return "", errors.New("the provider's token holds a character that HTTP forbids")
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return token, nil
}
