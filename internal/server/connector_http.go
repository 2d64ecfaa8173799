package server

import (
	"behest/internal/connector"
	"behest/internal/connector/http"
	"behest/internal/load"
)

func (s *Server) buildHTTP(name string, c *load.Connector, resolve connector.Resolver) (connector.Connector, error) {
	routes := map[string]http.Route{}
	for op, route := range c.HTTP.Routes {
		routes[op] = http.Route(route)
	}
	build := func(token bearer) (connector.Connector, error) {
		return http.New(http.Options{URL: c.HTTP.URL, Headers: c.HTTP.Headers, OpenAPI: c.HTTP.OpenAPI, Routes: routes, Resolve: resolve, Bearer: token})
	}
	if c.HTTP.Auth != nil {
		return s.protect(name, c.HTTP.URL, c.HTTP.Auth, resolve, build)
	}
	return build(nil)
}
