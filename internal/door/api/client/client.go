// Package client calls the HTTP API, with one typed method for each route that the command line or the console uses.
// The command line reaches a server over the network, and the console its own through [InProcess]. Start at [New].
package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/problem"
)

// ErrUnreachable marks a server that did not answer, or stopped in the middle. The request may have taken effect.
var ErrUnreachable = errors.New("the server does not answer")

// maxErrorBody bounds what is read of an answer that is not a success.
const maxErrorBody = 1 << 20

// Server is a server's address, with a person's token.
type Server struct{ URL, Token string }

// Options say how a client reaches its server.
type Options struct {
	// Find is called before each request, so that a server can be started on first use, and replaced when it is lost.
	Find func() (Server, error)
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
	// Warn is told what is missing from an answer that is otherwise a success. It may be nil.
	Warn func(warning string)
}

// At is an [Options.Find] that always gives one server.
func At(server Server) func() (Server, error) {
	return func() (Server, error) { return server, nil }
}

// Client is safe for concurrent use. An answer that is not a success gives a [*wire.Error].
type Client struct {
	find func() (Server, error)
	http *http.Client
	warn func(string)
}

// New makes a client. It sends nothing.
func New(o Options) *Client {
	return &Client{find: o.Find, http: &http.Client{Transport: o.Transport}, warn: o.Warn}
}

// Server gives the server that the next request would go to.
func (c *Client) Server() (Server, error) { return c.find() }

// send makes a request such as "POST /runs", and gives the body of a success.
func (c *Client) send(route string, in any) (io.ReadCloser, error) {
	server, err := c.find()
	if err != nil {
		return nil, err
	}
	var body []byte
	if in != nil {
		body = []byte(value.Text(in))
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, server.URL+wire.APIPath+path, bytes.NewReader(body))
	if err != nil {
		return nil, problem.Usage.Errorf("BEHEST_URL must be like http://127.0.0.1:7420: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+server.Token)
	request.Header.Set("Content-Type", "application/json")
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}

	response, err := c.http.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w%s", ErrUnreachable, server.URL, errors.Unwrap(err), whatBecameOf(route, connected.Load()))
	}
	if warning := response.Header.Get(wire.WarningHeader); warning != "" && c.warn != nil {
		c.warn(warning)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, failureOf(response, server.URL)
	}
	return response.Body, nil
}

// whatBecameOf says, on a line of its own, what is known of a change that got no answer. It is empty for a route that changes nothing.
func whatBecameOf(route string, sent bool) string {
	switch {
	case strings.HasPrefix(route, "GET "), slices.Contains([]string{"POST /check", "POST /verify", "POST /replay", "POST /suggest"}, route):
		return ""
	case sent:
		return "\nThe request was sent, so the change may have been made, or may yet be. Look before you repeat it."
	}
	return "\nThe request was not sent, so nothing was changed."
}

// failureOf reads an answer that is not a success. It may be a proxy's, and so need not be JSON.
func failureOf(response *http.Response, serverURL string) *wire.Error {
	failure := &wire.Error{}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	_ = value.Decode(text, failure)
	failure.Status = response.StatusCode
	if failure.Message == "" {
		failure.Message = serverURL + " answered " + response.Status
	}
	return failure
}

// call is send for an answer in JSON.
func call[Out any](c *Client, route string, in any) (Out, error) {
	var out Out
	body, err := c.send(route, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err != nil {
		return out, fmt.Errorf("%w: its answer broke off: %w%s", ErrUnreachable, err, whatBecameOf(route, true))
	}
	err = value.Decode(text, &out)
	return out, err
}

// A dot is escaped too, so that a name such as ".." cannot lead to another route.
var furtherEscapes = strings.NewReplacer("+", "%20", ".", "%2E")

// Escape makes any text one segment of a path, or one value of a query.
func Escape(text string) string { return furtherEscapes.Replace(url.QueryEscape(text)) }

// fill puts an escaped value in place of each %s of a route.
func fill(route string, values ...any) string {
	for _, v := range values {
		route = strings.Replace(route, "%s", Escape(fmt.Sprint(v)), 1)
	}
	return route
}
