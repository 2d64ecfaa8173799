package mcp

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

// settingsError marks a connector's own settings that cannot be filled in.
type settingsError struct{ error }

func (e settingsError) Unwrap() error { return e.error }

// markAway marks a failure to connect or to list as one that waiting may mend, unless it needs a person:
// a credential, a login or a certificate.
func markAway(err error) error {
	if err == nil {
		return nil
	}
	if login, loggedOut := errors.AsType[*bearerError](err); loggedOut {
		// The 401 that led to it is left out, since it is no sign of an outage.
		return login
	}
	_, unset := errors.AsType[settingsError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	status, answered := errors.AsType[*statusError](err)
	denied := answered && (status.code == http.StatusUnauthorized || status.code == http.StatusForbidden)
	if unset || untrusted || denied {
		return err
	}
	return &connector.Away{Err: err}
}

// Probe asks the upstream for its tools, starting or reconnecting it if need be.
func (c *Connector) Probe(ctx context.Context, _ bool) error {
	c.forgetFailure()
	silent, err := c.probeOnce(ctx)
	if silent == nil || ctx.Err() != nil {
		return err
	}
	// The session may be dead though the upstream is up.
	silent.retire()
	_, err = c.probeOnce(ctx)
	return err
}

// probeOnce gives, with its error, the session on which no answer came, if it got as far as asking.
func (c *Connector) probeOnce(ctx context.Context) (*session, error) {
	a, err := c.ready(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	var asked *session
	if err == nil {
		asked = a.session
		_, err = asked.ask(ctx, connector.Call{}, "tools/list", nil)
	}
	// Even an error shows that the upstream is up, if it is the upstream's own.
	_, answered := errors.AsType[*jsonrpc.Error](err)
	if err == nil || answered {
		return nil, nil
	}
	return asked, markAway(err)
}

// forgetFailure has the next use try again at once.
func (c *Connector) forgetFailure() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil && c.latest.finished() {
		c.latest.forgotten.Store(true)
	}
}
