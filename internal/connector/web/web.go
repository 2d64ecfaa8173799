// Package web is the built-in connector that reads pages. Start at [New].
//
// A grant checks only how a URL is spelled. This package keeps a public name
// from leading to a private address, and puts each redirect to the gate.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/panics"
)

const maxRedirects = 10

var redirects = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

var listing = connector.Listing{Tools: []connector.Tool{{Name: "get", Effect: operation.Read, Definition: []byte(`{
  "name": "get",
  "description": "Read one page or other text of at most 4 MiB. Gives {url, status, content_type, text}, where url is the address after any redirects. A PDF, an image or another file of at most 8 MiB gives bytes in place of text. Each redirect must be permitted too.",
  "inputSchema": {
    "type": "object",
    "properties": {"url": {"type": "string", "description": "An http or https URL, with no user name or password."}},
    "required": ["url"],
    "additionalProperties": false
  },
  "annotations": {"readOnlyHint": true, "openWorldHint": true}
}`)}}}

// Options configure a [Connector].
type Options struct {
	// Own reports Behest's own listeners, which are never reached, even by a literal
	// address. It is given no zone and no IPv4-mapped address. Nil means none.
	Own func(netip.AddrPort) bool
}

// Connector reads pages. It keeps nothing between calls: no connection and no cookie.
type Connector struct {
	own    func(netip.AddrPort) bool
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	tls    *tls.Config
}

// New makes a connector.
func New(o Options) *Connector {
	if o.Own == nil {
		o.Own = func(netip.AddrPort) bool { return false }
	}
	return &Connector{own: o.Own, lookup: net.DefaultResolver.LookupNetIP}
}

// Tools lists the one operation.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

// Do reads one page. A redirect that is not followed gives a result that reports
// an error, and no [*connector.NotDone], since a request has gone out by then.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	text, ok := call.Args()["url"].(string)
	if call.Op() != "get" || !ok || len(call.Args()) != 1 {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the only operation is get, and its only argument is url, a string")}
	}
	if !call.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, call, cancel = withTimeout(ctx, call)
		defer cancel()
	}
	target, err := parse(text, url.Parse)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: fmt.Errorf("%s cannot be read: %w", value.Brief(text), err)}
	}
	literal := call.Literal
	for hops := 0; ; hops++ {
		result, location, err := c.get(ctx, call, target, literal)
		if _, unsent := errors.AsType[*connector.NotDone](err); unsent && hops > 0 {
			return notFollowed(target.String(), err), nil
		}
		if unreadable, ok := errors.AsType[*connector.Unreadable](err); ok {
			return unreadable.Succeeded(call)
		}
		if location == "" {
			return result, err
		}
		target, err = parse(location, target.Parse)
		if err != nil {
			return notFollowed(location, err), nil
		}
		literal, err = askToFollow(ctx, call, target, hops)
		if err != nil {
			return notFollowed(target.String(), err), nil
		}
	}
}

// withTimeout gives a context that ends at the call's deadline, but for the time that the call waits for room.
func withTimeout(ctx context.Context, call connector.Call) (context.Context, connector.Call, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(time.Until(call.Deadline), panics.Guard(func() { cancel(context.DeadlineExceeded) }))
	timed := call
	timed.ReserveText = func(size int) error {
		if running := timer.Stop(); running {
			defer timer.Reset(time.Until(call.Deadline))
		}
		return call.MakeRoomToRead(size)
	}
	return ctx, timed, func() {
		timer.Stop()
		cancel(nil)
	}
}

// askToFollow puts a redirect to the gate, after hops others, and gives [connector.Call.Literal] for its target.
func askToFollow(ctx context.Context, call connector.Call, target *url.URL, hops int) (literal bool, err error) {
	if call.Follow == nil {
		return false, errors.New("this call may not be redirected; get that URL instead")
	}
	if hops == maxRedirects {
		return false, fmt.Errorf("there were more than %d redirects", maxRedirects)
	}
	return call.Follow(ctx, target.String())
}

func notFollowed(target string, reason error) operation.Result {
	return operation.Failure(fmt.Sprintf("the redirect to %.2000q was not followed: %v", target, reason))
}

func parse(text string, read func(string) (*url.URL, error)) (*url.URL, error) {
	u, err := read(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it is not an http or https URL; write one such as https://example.com/page")
	case u.User != nil:
		return nil, errors.New("it holds a user name or password; leave that out")
	}
	// net/url leaves a query as it is, and a space would end the request's target.
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

// get makes one request, and gives either its result or where it redirects to.
func (c *Connector) get(ctx context.Context, call connector.Call, target *url.URL, literal bool) (operation.Result, string, error) {
	via := &http.Transport{
		TLSClientConfig:        c.tls,
		MaxResponseHeaderBytes: 256 << 10,
		DialContext: func(ctx context.Context, _, address string) (_ net.Conn, err error) {
			defer panics.Into(&err) // The transport dials on a goroutine of its own.
			return exchange.Guard{Own: c.own, Lookup: c.lookup}.Dial(ctx, address, literal)
		},
	}
	header := http.Header{"User-Agent": {exchange.UserAgent}, "Accept": {"*/*"}}
	req := &http.Request{Method: http.MethodGet, URL: target, Header: header}
	resp, err := exchange.Send(via, req.WithContext(ctx), call.Deadline)
	if err != nil {
		return operation.Result{}, "", err
	}
	defer resp.Body.Close()
	location := resp.Header.Get("Location")
	if location != "" && slices.Contains(redirects, resp.StatusCode) {
		return operation.Result{}, location, nil
	}
	result, err := page(call, target, resp)
	return result, "", err
}
