package connectors

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/operation"
	"behest/internal/load/config"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/oauth"
	"behest/internal/upstream"
)

// protected is an upstream that takes OAuth tokens.
type protected struct {
	connector.Connector
	keeper      *oauth.Keeper
	upstream    oauth.Upstream
	grantTokens *granttoken.Store
	// terms is nil if all runs share the login's token.
	terms *granttoken.Terms
}

// protect leaves the connector itself to be set, which needs [protected.token].
func (b *Builder) protect(name string, c *config.Connector) (*protected, error) {
	auth := c.Auth()
	resolve := b.parts.Secrets.Resolver(credential.Named(auth.ClientSecret))
	login := oauth.Upstream{
		Name:       name,
		URL:        urlOf(c),
		ClientID:   auth.ClientID,
		Secret:     func(ctx context.Context) (string, error) { return resolve(ctx, auth.ClientSecret) },
		Issuer:     auth.Issuer,
		Scopes:     auth.Scopes,
		Params:     auth.Params,
		Direct:     auth.Direct,
		Endpoints:  oauth.Endpoints(auth.Endpoints),
		Resource:   auth.Resource,
		Unattended: auth.Unattended,
	}
	if err := login.Check(); err != nil {
		return nil, err
	}
	p := &protected{keeper: b.parts.Keeper, grantTokens: b.parts.GrantTokens, upstream: login}
	if l := auth.GrantTokens; l != nil {
		p.terms = &granttoken.Terms{Upstream: login, By: l.By, Audience: l.Audience, Scopes: l.Scopes, Probe: l.Probe, ProbeArgs: l.ProbeArgs}
	}
	return p, nil
}

func urlOf(c *config.Connector) string {
	if c.HTTP != nil {
		return c.HTTP.URL
	}
	return c.MCP.URL
}

// LoginOf gives the upstream to which a connector logs in, if it uses OAuth.
func LoginOf(c connector.Connector) (upstream oauth.Upstream, usesOAuth bool) {
	p, ok := c.(*protected)
	if !ok {
		return oauth.Upstream{}, false
	}
	return p.upstream, true
}

// callKey holds, in the context of each request that a call makes, that call.
type callKey struct{}

// Do lets [protected.token] know whose call it is.
func (p *protected) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	result, err := p.Connector.Do(context.WithValue(ctx, callKey{}, call), call) //nolint:forbidigo // It only passes on the gate's call.
	if p.terms != nil {
		// The result is yet to be scrubbed, and may hold a token that another node was given.
		if err := p.grantTokens.Learn(); err != nil {
			slog.Warn("other nodes' tokens could not be read", "error", err)
		}
	}
	return result, p.markLoggedOut(ctx, err)
}

// markLoggedOut gives back its type to the error of a login that has ended, of which only the text
// returns from a broker. It takes the core's own word that the login has.
func (p *protected) markLoggedOut(ctx context.Context, err error) error {
	needed := upstream.LoginNeeded(p.upstream.Name)
	if _, notDone := errors.AsType[*connector.NotDone](err); !notDone || !strings.Contains(err.Error(), needed.Error()) {
		return err
	}
	if _, now := p.token(ctx, ""); !errors.Is(now, needed) {
		return err
	}
	return alsoError{error: err, also: needed}
}

// alsoError is an error that wraps a second one, and keeps its own text.
type alsoError struct {
	error
	also error
}

func (e alsoError) Unwrap() []error { return []error{e.error, e.also} }

// token gives the login's own token for what is no call, such as a handshake or a listing.
func (p *protected) token(ctx context.Context, rejected string) (token string, err error) {
	switch call, isCall := ctx.Value(callKey{}).(connector.Call); {
	case call.RecalledToken != "" && rejected != "":
		return "", connector.ErrRejected
	case call.RecalledToken != "":
		return p.grantTokens.Recalled(p.upstream, call.RecalledToken)
	case isCall && p.terms != nil:
		token, err = p.grantTokens.Token(ctx, *p.terms, call.Run, call.Op(), rejected)
	default:
		token, err = p.keeper.Token(ctx, p.upstream, rejected)
	}
	if errors.Is(err, oauth.ErrLogin) {
		err = upstream.LoginNeeded(p.upstream.Name)
	}
	return token, err
}

// Tools refreshes the token if it is due, so that a login which has ended is found before any intent.
func (p *protected) Tools(ctx context.Context) (*connector.Listing, error) {
	if _, err := p.token(ctx, ""); err != nil {
		return nil, err
	}
	listing, err := p.Connector.Tools(ctx)
	if err != nil {
		if _, ended := p.token(ctx, ""); ended != nil {
			return nil, ended
		}
	}
	return listing, err
}

// Probe is the upstream's, so that its outages and its throttling are waited out as any other's are.
func (p *protected) Probe(ctx context.Context, ask bool) error {
	prober, ok := p.Connector.(connector.Prober)
	if !ok {
		return nil
	}
	return prober.Probe(ctx, ask)
}

// ChangeCounts are the upstream's, if it has any.
func (p *protected) ChangeCounts() connector.ChangeCounts {
	if announcer, ok := p.Connector.(connector.Announcer); ok {
		return announcer.ChangeCounts()
	}
	return connector.ChangeCounts{}
}
