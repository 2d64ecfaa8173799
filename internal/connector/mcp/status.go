package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

// statusError is an HTTP response that is not a success.
type statusError struct {
	code int
	// message and rpcCode are those of a JSON-RPC error in the body. Other bodies may quote the URL.
	message string
	rpcCode int64
	// location is where a redirect leads.
	location string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the upstream answered HTTP %d %s: %s", e.code, http.StatusText(e.code), e.message)
	return strings.TrimRight(text, ": ")
}

// refusal is a response by which the upstream, or what stands before it, says that a request failed.
type refusal struct{ error }

func (e *refusal) Unwrap() error { return e.error }

// expiredError is a response that refuses a request for its token or its session, of which a new one is to be had.
type expiredError struct {
	error
	status int
}

func (e *expiredError) Unwrap() error { return e.error }

func isExpiry(err error) bool {
	_, expired := errors.AsType[*expiredError](err)
	return expired
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused || isExpiry(err)
}

// rejection says what a failed response means for its request and for the session.
func (r *remote) rejection(resp *http.Response) error {
	var body struct{ Error jsonrpc.Error }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxErrorBody)).Decode(&body)
	code := resp.StatusCode
	var err error = &statusError{
		code:     code,
		message:  body.Error.Message,
		rpcCode:  body.Error.Code,
		location: resp.Header.Get("Location"),
	}
	inSession := resp.Request.Header.Get(headerSession) != "" || r.legacy.Load()

	absent := connector.AwayBy(resp, err)
	switch {
	case absent != nil && absent.Refused():
		return &connector.NotDone{Err: absent}
	case absent != nil:
		return absent
	case code == http.StatusNotFound && inSession:
		r.conn.retire()
		return &expiredError{error: fmt.Errorf("%w: %w", errExpired, err), status: code}
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusBadRequest && inSession:
		// A new session resolves the credentials anew. Some servers answer 400 to a session they forgot.
		r.conn.retire()
	case code == http.StatusMovedPermanently, code == http.StatusTemporaryRedirect, code == http.StatusPermanentRedirect:
		err = fmt.Errorf("%w, and that redirect is not followed; correct the connector's url", err)
	case code/100 != 4, code == http.StatusRequestTimeout, code == connector.StatusClientClosed:
		// These, like a 302 or 303, do not say how the work ended.
		return err
	}
	return &refusal{err}
}
