package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/problem"
	"behest/internal/watch/notify"
)

// Watchers are the parts that tell the outside how Behest is doing.
type Watchers struct {
	Notifier *notify.Notifier
	// ScrapeToken gives the home's own token for /metrics, or nothing where a credential takes its place.
	ScrapeToken func() string
}

func (p *Parts) watchRoutes() {
	route(p, "GET /notify", "list-receivers", "Say how each receiver of notifications is doing", func(c caller, _ *none) ([]notify.Status, error) {
		return p.Notifier.Statuses(c)
	})
	route(p, "POST /notify/test", "test-receivers", "Send a test message", func(c caller, in *struct {
		Name string `query:"name" doc:"One receiver; the default is all."`
	}) ([]notify.TestResult, error) {
		if _, err := p.Config(); err != nil {
			return nil, err
		}
		return p.Notifier.Try(c, in.Name)
	})
	route(p, "GET /notify/secret", "get-signing-secret", "Give the secret that verifies this home's webhooks", func(caller, *none) (wire.SigningSecret, error) {
		return wire.SigningSecret{p.Notifier.Secret()}, nil
	})
	route(p, "GET /metrics/token", "get-scrape-token", "Give the token that opens /metrics", func(caller, *none) (wire.ScrapeToken, error) {
		token := p.ScrapeToken()
		if token == "" {
			return wire.ScrapeToken{}, problem.Conflict.Errorf("behest.yaml names a credential for this, and a credential is never shown")
		}
		return wire.ScrapeToken{token}, nil
	})
}
