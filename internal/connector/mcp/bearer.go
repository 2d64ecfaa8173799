package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"behest/internal/connector"
)

// bearerError is an error of [Options.Bearer].
type bearerError struct{ error }

func (e *bearerError) Unwrap() error { return e.error }

// authorized makes a request with the current token, and after a 401 once more with a new one.
// It is not for a tools/call, which only the gate may send again.
func (r *remote) authorized(ctx context.Context, build func() *http.Request) (*http.Response, error) {
	resp, token, err := r.withToken(ctx, build(), "")
	if err != nil || !rejects(resp, token) {
		return resp, err
	}
	resp.Body.Close()
	resp, _, err = r.withToken(ctx, build(), token)
	if login, ok := errors.AsType[*bearerError](err); ok {
		return nil, connector.TurnedAway(http.StatusUnauthorized, login)
	}
	return resp, afterSending(err)
}

// authorizedOnce makes a request with the current token. After a 401, it gets a new one for the next request.
func (r *remote) authorizedOnce(ctx context.Context, build func() *http.Request) (*http.Response, error) {
	resp, token, err := r.withToken(ctx, build(), "")
	if err != nil || !rejects(resp, token) {
		return resp, err
	}
	resp.Body.Close()
	if _, err := r.bearer(ctx, token); err != nil {
		return nil, connector.TurnedAway(resp.StatusCode, &bearerError{err})
	}
	rejected := fmt.Errorf("%w to the token", &statusError{code: resp.StatusCode})
	return nil, &expiredError{error: rejected, status: resp.StatusCode}
}

func rejects(resp *http.Response, token string) bool {
	return token != "" && resp.StatusCode == http.StatusUnauthorized
}

// withToken makes one request, with a token other than rejected if the connector has tokens.
// It also gives the token that it sent.
func (r *remote) withToken(ctx context.Context, req *http.Request, rejected string) (*http.Response, string, error) {
	var token string
	if r.bearer != nil {
		var err error
		token, err = r.bearer(ctx, rejected)
		if err != nil {
			return nil, "", &connector.NotDone{Err: &bearerError{err}}
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := r.do(req)
	return resp, token, err
}
