package client

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/watch/notify"
)

// Status says who is asking, and what answers.
func (c *Client) Status() (wire.Status, error) {
	return call[wire.Status](c, "GET /status", nil)
}

// Stop stops the server.
func (c *Client) Stop() (wire.Status, error) {
	return call[wire.Status](c, "POST /stop", nil)
}

// Unpause lets a paused server work.
func (c *Client) Unpause() (wire.Status, error) {
	return call[wire.Status](c, "POST /unpause", nil)
}

// Doctor tries all that the server depends on.
func (c *Client) Doctor() (wire.Diagnosis, error) {
	return call[wire.Diagnosis](c, "GET /doctor", nil)
}

// Operations lists the operations that match a connector, an operation or a glob.
func (c *Client) Operations(match string) ([]report.Operation, error) {
	return call[[]report.Operation](c, fill("GET /operations?match=%s", match), nil)
}

// AcceptOperations accepts a changed operation, or all of a connector's, and names them.
func (c *Client) AcceptOperations(name string) ([]string, error) {
	return call[[]string](c, "POST /operations/accept", wire.Named{Name: name})
}

// Connectors says which connectors are up, throttled or down.
func (c *Client) Connectors() ([]wire.Health, error) {
	return call[[]wire.Health](c, "GET /connectors", nil)
}

// Receivers says how each receiver of notifications is doing.
func (c *Client) Receivers() ([]notify.Status, error) {
	return call[[]notify.Status](c, "GET /notify", nil)
}

// TestReceivers sends a test message to one receiver, or with none to all.
func (c *Client) TestReceivers(name string) ([]notify.TestResult, error) {
	return call[[]notify.TestResult](c, fill("POST /notify/test?name=%s", name), nil)
}

// SigningSecret gives the secret that verifies the home's webhooks.
func (c *Client) SigningSecret() (wire.SigningSecret, error) {
	return call[wire.SigningSecret](c, "GET /notify/secret", nil)
}

// ScrapeToken gives the token that opens /metrics.
func (c *Client) ScrapeToken() (wire.ScrapeToken, error) {
	return call[wire.ScrapeToken](c, "GET /metrics/token", nil)
}
