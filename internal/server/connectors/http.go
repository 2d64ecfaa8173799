package connectors

import (
	"behest/internal/connector"
	"behest/internal/connector/http"
	"behest/internal/load"
)

func (b *Builder) buildHTTP(name string, c *load.Connector, resolve connector.Resolver) (connector.Connector, error) {
	options := http.Options{URL: c.HTTP.URL, Headers: c.HTTP.Headers, OpenAPI: c.HTTP.OpenAPI, Resolve: resolve, Scrub: b.Secrets.Scrub,
		Routes: map[string]http.Route{}, Settings: map[string]http.Settings{}}
	for op, r := range c.HTTP.Routes {
		options.Settings[op] = http.Settings{KeyHeader: r.KeyHeader, FailsWhen: r.FailsWhen, ResponseHeaders: r.ResponseHeaders}
		if r.Method != "" {
			options.Routes[op] = http.Route{Method: r.Method, Path: r.Path, Description: r.Description, Input: r.Input, Query: r.Query, Headers: r.Headers, Form: r.Form}
		}
	}
	build := func(token bearer) (connector.Connector, error) {
		options.Bearer = token
		return http.New(options)
	}
	if c.HTTP.Auth != nil {
		return b.protect(name, c.HTTP.URL, c.HTTP.Auth, resolve, build)
	}
	return build(nil)
}
