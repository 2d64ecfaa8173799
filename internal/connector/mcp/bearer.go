package mcp

import (
	"context"
	"net/http"

	"behest/internal/connector"
)

// bearerError is an error of [Options.Bearer].
type bearerError struct{ error }

func (e *bearerError) Unwrap() error { return e.error }

// authorized makes a request with the current token. A 401 says that nothing
// was done, so the request goes once more with a new token.
func (r *remote) authorized(ctx context.Context, build func() *http.Request) (*http.Response, error) {
	if r.bearer == nil {
		return r.do(build())
	}
	rejected := ""
	for again := false; ; again = true {
		token, err := r.bearer(ctx, rejected)
		if err != nil {
			return nil, &connector.NotDone{Err: &bearerError{err}}
		}
		req := build()
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := r.do(req)
		if err != nil || again || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		resp.Body.Close()
		rejected = token
	}
}
