package load

import (
	"slices"
	"strings"

	"behest/internal/kernel/expr"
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

	// KeyHeader is the header that carries the idempotency key of its on_doubt.
	KeyHeader       string
	FailsWhen       *expr.Expr
	ResponseHeaders []string
}

var (
	routeKeys = []string{"method", "path", "description", "input", "query", "headers", "form"}
	// replyKeys may stand on any operation of an http connector, and under http itself for all of them.
	replyKeys  = []string{"fails_when", "response_headers"}
	replyScope = scope{"body": nil, "status": {}, "headers": nil, "args": nil}
)

func (g *grants) http(n, operations *node) *HTTP {
	if !g.object(n, append([]string{"url!", "headers", "openapi", "auth"}, replyKeys...)...) {
		return nil
	}
	h := &HTTP{URL: g.address(n.get("url")), Headers: g.settings(n.get("headers")), Auth: g.auth(n)}
	if document := n.get("openapi"); document != nil {
		if h.OpenAPI, _ = g.other(document); len(h.OpenAPI) > maxOpenAPI {
			g.fail(document, "keep only the operations that you need", "the document is larger than %d MiB", maxOpenAPI>>20)
		}
	}
	shared := g.replySettings(n, Route{})
	h.Routes = map[string]Route{"*": shared}
	for _, op := range g.pairs(operations) {
		route := g.replySettings(op, shared)
		if header := op.get("on_doubt").get("keyed").get("header"); header != nil {
			// Its faults are reported with the other traits.
			route.KeyHeader, _ = header.v.(string)
		}
		if slices.ContainsFunc(routeKeys, func(key string) bool { return op.get(key) != nil }) {
			route = g.requestSettings(op, route)
		}
		h.Routes[op.name] = route
	}
	return h
}

// requestSettings adds to route the request of an operation that is written by hand.
func (g *grants) requestSettings(op *node, route Route) Route {
	if op.get("method") == nil || op.get("path") == nil {
		g.fail(op, "add them, as in method: POST, path: /orders/{id}", "%s is written by hand, so it needs a method and a path", op.name)
	}
	route.Method = strings.ToUpper(g.text(op.get("method")))
	route.Path = g.text(op.get("path"))
	route.Description = g.text(op.get("description"))
	route.Query = g.texts(op.get("query"))
	route.Headers = g.texts(op.get("headers"))
	route.Form = g.flag(op.get("form"))
	if op.get("input") != nil {
		route.Input = shapeOf(g.fields(op.get("input")).Source())
	}
	return route
}

// replySettings replaces those of route's settings for replies that n gives.
func (g *grants) replySettings(n *node, route Route) Route {
	if test := n.get("fails_when"); test != nil {
		route.FailsWhen = g.condition(test, replyScope)
		for _, ref := range route.FailsWhen.Refs() {
			if name := ref.Key(0); ref.Root == "headers" && name != strings.ToLower(name) {
				g.fail(test, "write "+strings.ToLower(name), "the names in headers are in lower case")
			}
		}
	}
	if names := n.get("response_headers"); names != nil {
		route.ResponseHeaders = g.texts(names)
	}
	return route
}
