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
	route(p, "GET /notify", "list-receivers", "Say how each receiver of notifications is doing", p.listReceivers)
	route(p, "POST /notify/test", "test-receivers", "Send a test message", p.testReceivers)
	route(p, "GET /notify/secret", "get-signing-secret", "Give the secret that verifies this home's webhooks", p.signingSecret)
	route(p, "GET /metrics/token", "get-scrape-token", "Give the token that opens /metrics", p.scrapeToken)
}

func (p *Parts) listReceivers(c caller, _ *none) ([]notify.Status, error) {
	return p.Notifier.Statuses(c)
}

type receiverQuery struct {
	Name string `query:"name" doc:"One receiver; the default is all."`
}

func (p *Parts) testReceivers(c caller, in *receiverQuery) ([]notify.TestResult, error) {
	if _, err := p.Config(); err != nil {
		return nil, err
	}
	return p.Notifier.Try(c, in.Name)
}

func (p *Parts) signingSecret(caller, *none) (wire.SigningSecret, error) {
	return wire.SigningSecret{Secret: p.Notifier.Secret()}, nil
}

func (p *Parts) scrapeToken(caller, *none) (wire.ScrapeToken, error) {
	token := p.ScrapeToken()
	if token == "" {
		return wire.ScrapeToken{}, problem.Conflict.Errorf("behest.yaml names a credential for this, and a credential is never shown")
	}
	return wire.ScrapeToken{Token: token}, nil
}
