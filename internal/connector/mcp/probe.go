package mcp

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

// unsettled marks a connector's own settings that cannot be filled in.
type unsettled struct{ error }

func (e unsettled) Unwrap() error { return e.error }

// away marks a failure to connect or to list as one that waiting may mend, unless it needs a person: a credential, a login or a certificate.
func away(err error) error {
	if login, loggedOut := errors.AsType[*bearerError](err); loggedOut {
		// The 401 that led to it is left out, since it is no sign of an outage.
		return login
	}
	_, unset := errors.AsType[unsettled](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	status, answered := errors.AsType[*statusError](err)
	if err == nil || unset || untrusted || answered && (status.code == http.StatusUnauthorized || status.code == http.StatusForbidden) {
		return err
	}
	return &connector.Away{Err: err}
}

// Probe asks the upstream for its tools, starting or reconnecting it if need be.
func (c *Connector) Probe(ctx context.Context, _ bool) error {
	c.forgetFailure()
	for again := true; ; again = false {
		a, err := c.ready(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		} else if err == nil {
			_, err = a.session.ask(ctx, connector.Call{}, "tools/list", nil)
		}
		if _, spoke := errors.AsType[*jsonrpc.Error](err); err == nil || spoke {
			return nil
		} else if ctx.Err() != nil || !again {
			return away(err)
		}
		a.session.spend()
	}
}

// forgetFailure has the next use try again at once.
func (c *Connector) forgetFailure() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		return
	}
	select {
	case <-c.latest.done:
		c.latest.forgotten.Store(true)
	default:
	}
}
