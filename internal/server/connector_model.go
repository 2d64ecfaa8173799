package server

import (
	"behest/internal/connector"
	"behest/internal/connector/model"
	"behest/internal/load"
)

func (s *Server) buildModel(m *load.Model, resolve connector.Resolver) connector.Connector {
	return model.New(model.Options{API: m.API, URL: m.URL, Name: m.Name, Key: m.Key, Headers: m.Headers, Format: m.Format, Body: m.Body,
		Resolve: resolve, Secrets: model.Secrets{Scrub: s.vault.Scrub, Unfinished: s.vault.Unfinished}})
}
