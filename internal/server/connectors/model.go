package connectors

import (
	"behest/internal/connector"
	"behest/internal/connector/model"
	"behest/internal/load"
)

func (b *Builder) buildModel(m *load.Model, resolve connector.Resolver) connector.Connector {
	return model.New(model.Options{API: m.API, URL: m.URL, Name: m.Name, Key: m.Key, Headers: m.Headers, Format: m.Format, Body: m.Body,
		Resolve: resolve, Secrets: model.Secrets{Scrub: b.Secrets.Scrub, Unfinished: b.Secrets.Unfinished}})
}
