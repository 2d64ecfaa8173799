package load

import (
	"slices"
	"strings"
)

// HTTP is an API whose operations come from an OpenAPI document, from Routes, or both.
type HTTP struct {
	URL     string
	Headers map[string]string
	OpenAPI []byte
	Routes  map[string]Route
	Auth    *Auth
}

// Route is an operation of an HTTP API, written by hand.
type Route struct {
	Method, Path, Description string
	Input                     map[string]any
	Query                     []string
	Form                      bool
}

var routeKeys = []string{"method", "path", "description", "input", "query", "form"}

func (g *grants) http(n, operations *node) *HTTP {
	if !g.object(n, "url!", "headers", "openapi", "auth") {
		return nil
	}
	h := &HTTP{URL: g.address(n.get("url")), Headers: g.settings(n.get("headers")), Routes: map[string]Route{}, Auth: g.auth(n)}
	if document := n.get("openapi"); document != nil {
		if h.OpenAPI, _ = g.other(document); len(h.OpenAPI) > maxOpenAPI {
			g.fail(document, "keep only the operations that you need", "the document is larger than %d MiB", maxOpenAPI>>20)
		}
	}
	for _, op := range g.pairs(operations) {
		if !slices.ContainsFunc(routeKeys, func(key string) bool { return op.get(key) != nil }) {
			continue
		}
		if op.get("method") == nil || op.get("path") == nil {
			g.fail(op, "add them, as in method: POST, path: /orders/{id}", "%s is written by hand, so it needs a method and a path", op.name)
		}
		route := Route{Method: strings.ToUpper(g.text(op.get("method"))), Path: g.text(op.get("path")), Description: g.text(op.get("description")),
			Query: g.texts(op.get("query")), Form: g.flag(op.get("form"))}
		if op.get("input") != nil {
			route.Input = shapeOf(g.fields(op.get("input")).Source())
		}
		h.Routes[op.name] = route
	}
	return h
}
