// Package http is the connector to an HTTP API, described by an OpenAPI
// document or by hand. Start at [New].
//
// Arguments fill the path, the query, the body and the headers that an operation declares.
// They never choose the host or another operation, and never replace a credential.
package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/expr"
)

type object = map[string]any

// Options configure a [Connector]. It needs OpenAPI, Routes or both.
type Options struct {
	// URL is what each operation's path is added to. It may have a path and a query.
	URL string
	// Headers go with every request.
	Headers map[string]string
	// OpenAPI is a document of version 3.0 or 3.1, in JSON or YAML. Its servers are ignored.
	OpenAPI []byte
	// Routes are operations by name. Each replaces the document's operation of that name.
	Routes map[string]Route
	// Settings are by operation. Those named * hold for each operation that is not named.
	Settings map[string]Settings
	// Resolve fills URL and the headers' values at each call. Nil leaves them as they are.
	Resolve connector.Resolver `json:"-"`
	// Scrub removes known secrets from a binary body before it is put in base64. Nil leaves it as it is.
	Scrub func(string) string `json:"-"`
	// Bearer, if set, gives the token for each call, with rejected empty. After a 401 it is
	// called once with the token that was rejected. An error of its own is wrapped in the one returned.
	Bearer connector.Bearer `json:"-"`
}

// Settings are what the operator says of one operation, be it a route or the document's.
type Settings struct {
	// KeyHeader is the header in which each call's idempotency key is sent, so that it is no argument.
	KeyHeader string
	// FailsWhen tells a failure among 2xx replies, from body, status, headers and args. It replaces the default test.
	FailsWhen *expr.Expr
	// ResponseHeaders, if there are any, make the result {status, headers, body}.
	ResponseHeaders []string
	// AsBytes makes a bytes value of any body that comes with a success, and leaves its base64 out.
	AsBytes bool
}

func (o Options) settings(op string) Settings {
	if s, named := o.Settings[op]; named {
		return s
	}
	return o.Settings["*"]
}

// Connector calls one API. It holds nothing open between calls.
type Connector struct {
	url       string
	headers   map[string]string
	resolve   connector.Resolver
	scrub     func(string) string
	bearer    func(ctx context.Context, rejected string) (string, error)
	endpoints map[string]*endpoint
	// addresses holds those of all the API's operations, even of the ones that cannot be called.
	addresses []address
	expiries  connector.Expiries
	listing   connector.Listing
	transport *http.Transport
}

// New checks the options and reaches no network. A faulty route is an error;
// a faulty operation in the document is set aside.
func New(o Options) (*Connector, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.Resolve == nil {
		o.Resolve = func(_ context.Context, setting string) (string, error) { return setting, nil }
	}
	if o.Scrub == nil {
		o.Scrub = func(text string) string { return text }
	}
	c := &Connector{
		url:       o.URL,
		headers:   maps.Clone(o.Headers),
		resolve:   o.Resolve,
		scrub:     o.Scrub,
		bearer:    o.Bearer,
		endpoints: map[string]*endpoint{},
		transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			DialContext:     exchange.Dial,
			HTTP2:           exchange.HTTP2(),
			TLSClientConfig: &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		},
	}
	policy := newHeaderPolicy(o)
	if o.OpenAPI != nil {
		doc, err := readDocument(o.OpenAPI)
		if err != nil {
			return nil, fmt.Errorf("the OpenAPI document cannot be used: %w", err)
		}
		policy.credentials = doc.credentialHeaders()
		c.endpoints, c.listing.SetAside = doc.endpoints(policy)
		c.addresses = doc.addresses()
	}
	for _, name := range sorted(o.Routes) {
		e, err := o.Routes[name].endpoint(name, policy)
		if err != nil {
			return nil, fmt.Errorf("operation %q: %w", name, err)
		}
		c.endpoints[name] = e
		c.addresses = append(c.addresses, newAddress(e.method, e.path))
		delete(c.listing.SetAside, name)
	}
	if len(c.endpoints)+len(c.listing.SetAside) == 0 {
		return nil, errors.New("there are no operations; give an OpenAPI document that has paths, or write a route")
	}
	for _, name := range sorted(c.endpoints) {
		e := c.endpoints[name]
		e.Settings = o.settings(name)
		c.listing.Tools = append(c.listing.Tools, connector.Tool{Name: name, Definition: e.definition, Bytes: e.files})
	}
	return c, nil
}

// framing lists the headers that decide how a message is read.
var framing = []string{"Accept-Encoding", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}

func (o Options) check() error {
	seen := map[string]bool{}
	for _, name := range sorted(o.Headers) {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return errors.New("a header's name is not valid; write it with no space or colon")
		case seen[canonical]:
			return fmt.Errorf("the header %s is given twice; keep one", canonical)
		case slices.Contains(framing, canonical):
			return fmt.Errorf("the header %s is set by Behest; remove it", canonical)
		}
		seen[canonical] = true
	}
	for _, op := range sorted(o.Settings) {
		for _, name := range o.Settings[op].ResponseHeaders {
			if !httpguts.ValidHeaderFieldName(name) {
				return fmt.Errorf("response_headers has %q, which is no header's name; write it with no space or colon", name)
			}
			if credentialName.MatchString(headerKey(name)) {
				return fmt.Errorf("response_headers has %s, which would hand a credential to the caller; remove it", name)
			}
		}
	}
	if strings.Contains(o.URL, "credential://") {
		return nil
	}
	_, err := parseBase(o.URL)
	return err
}

// Tools lists the operations, which never change.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &c.listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

func sorted[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// as is v if that is a T, and else the zero T.
func as[T any](v any) T {
	t, _ := v.(T)
	return t
}
