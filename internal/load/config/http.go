package config

import (
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// HTTP is an API whose operations come from an OpenAPI document, from Routes, or both.
type HTTP struct {
	URL     string
	Headers map[string]string
	OpenAPI []byte
	Routes  map[string]Route
	Auth    *Auth
}

// Route is what the operator writes of an operation of an HTTP API. One with no Method only adds to the
// document's operation of its name, and the one named * holds for every operation that has no Route.
type Route struct {
	Method, Path, Description string
	Input                     map[string]any
	Query, Headers            []string
	Form                      bool
	Multipart                 bool `json:",omitempty"`

	// KeyHeader is the header that carries the idempotency key of its on_doubt.
	KeyHeader       string
	FailsWhen       *expr.Expr
	ResponseHeaders []string
	AsBytes         bool `json:",omitempty"`
}

var (
	routeKeys = []string{"method", "path", "description", "input", "query", "headers", "form", "multipart"}
	// replyKeys may stand on any operation of an http connector, and under http itself for all of them.
	replyKeys  = []string{"fails_when", "response_headers", "as_bytes"}
	replyScope = syntax.Scope{"body": nil, "status": {}, "headers": nil, "args": nil}
)

func (r *reader) http(n, operations *syntax.Node) *HTTP {
	if !r.Object(n, append([]string{"url!", "headers", "openapi", "auth"}, replyKeys...)...) {
		return nil
	}
	h := &HTTP{
		URL:     r.address(n.Get("url")),
		Headers: r.settings(n.Get("headers")),
		Auth:    r.auth(n),
	}
	if document := n.Get("openapi"); document != nil {
		h.OpenAPI, _ = r.Referenced(document)
		if len(h.OpenAPI) > source.MaxOpenAPI {
			r.Fail(document, "keep only the operations that you need", "the document is larger than %d MiB", source.MaxOpenAPI>>20)
		}
	}
	shared := r.replySettings(n, Route{})
	h.Routes = map[string]Route{"*": shared}
	for _, op := range r.Pairs(operations) {
		route := r.replySettings(op, shared)
		if header := op.Get("on_doubt").Get("keyed").Get("header"); header != nil {
			// Its faults are reported with the other traits.
			route.KeyHeader, _ = header.Value.(string)
		}
		if op.Has(routeKeys...) {
			route = r.requestSettings(op, route)
		}
		h.Routes[op.Name] = route
	}
	return h
}

// requestSettings adds to route the request of an operation that is written by hand.
func (r *reader) requestSettings(op *syntax.Node, route Route) Route {
	if !op.Has("method") || !op.Has("path") {
		r.Fail(op, "add them, as in method: POST, path: /orders/{id}", "%s is written by hand, so it needs a method and a path", op.Name)
	}
	route.Method = strings.ToUpper(r.Text(op.Get("method")))
	route.Path = r.Text(op.Get("path"))
	route.Description = r.Text(op.Get("description"))
	route.Query = r.Texts(op.Get("query"))
	route.Headers = r.Texts(op.Get("headers"))
	route.Form = r.Flag(op.Get("form"))
	route.Multipart = r.Flag(op.Get("multipart"))
	if op.Has("input") {
		route.Input, _ = r.Schema(op.Get("input")).Source().(map[string]any)
	}
	return route
}

// replySettings replaces those of route's settings for replies that n gives.
func (r *reader) replySettings(n *syntax.Node, route Route) Route {
	if test := n.Get("fails_when"); test != nil {
		route.FailsWhen = r.Condition(test, replyScope)
		for _, ref := range route.FailsWhen.Refs() {
			if name := ref.Key(0); ref.Root == "headers" && name != strings.ToLower(name) {
				r.Fail(test, "write "+strings.ToLower(name), "the names in headers are in lower case")
			}
		}
	}
	if names := n.Get("response_headers"); names != nil {
		route.ResponseHeaders = r.Texts(names)
	}
	if wanted := n.Get("as_bytes"); wanted != nil {
		route.AsBytes = r.Flag(wanted)
	}
	return route
}
