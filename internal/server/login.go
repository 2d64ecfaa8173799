package server

import (
	"context"
	"errors"
	"net"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/connector/mcp"
	"behest/internal/gate"
	"behest/internal/load"
	"behest/internal/oauth"
	"behest/internal/problem"
)

// loginOf stands among a connector's credentials for its login. No real one can have that name.
func loginOf(name string) string { return "login:" + name }

func (s *Server) newKeeper() *oauth.Keeper {
	guard := exchange.Guard{Own: s.listensAt, Lookup: net.DefaultResolver.LookupNetIP}
	return &oauth.Keeper{Store: s.vault, Now: s.options.Now, DialPublic: func(ctx context.Context, _, address string) (net.Conn, error) {
		return guard.Dial(ctx, address, false)
	}}
}

// protected is an upstream that takes OAuth tokens.
type protected struct {
	*mcp.Connector
	keeper   *oauth.Keeper
	upstream oauth.Upstream
}

func (s *Server) protected(name string, m *load.MCP, o mcp.Options) (connector.Connector, error) {
	p := &protected{keeper: s.keeper, upstream: oauth.Upstream{Name: name, URL: m.URL, ClientID: m.Auth.ClientID, Issuer: m.Auth.Issuer, Scopes: m.Auth.Scopes,
		Secret: func(ctx context.Context) (string, error) { return o.Resolve(ctx, m.Auth.ClientSecret) }}}
	if err := p.upstream.Check(); err != nil {
		return nil, err
	}
	o.Bearer = p.token
	p.Connector = mcp.New(o)
	return p, nil
}

func (p *protected) token(ctx context.Context, rejected string) (string, error) {
	token, err := p.keeper.Token(ctx, p.upstream, rejected)
	if errors.Is(err, oauth.ErrLogin) {
		err = gate.LoginNeeded(p.upstream.Name)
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

// logins is the keeper as the API may use it: it can make a login, and never read one.
type logins struct{ server *Server }

func (l logins) Begin(ctx context.Context, name, redirect string) (string, error) {
	v := l.server.worlds.look()
	if v.problem != nil {
		return "", v.problem
	} else if v.connectors[name] == nil {
		return "", problem.NotFound.Errorf("there is no connector %q; %s", name, load.Suggest(name, v.world.Config.ConnectorNames()))
	}
	p, ok := v.connectors[name].Connector.(*protected)
	if !ok {
		return "", problem.Usage.Errorf("%s takes no login; if it is an MCP server that uses OAuth, add `auth: {}` beside its url in behest.yaml", name)
	}
	page, err := l.server.keeper.Begin(ctx, p.upstream, redirect)
	return page, l.scrubbed(err)
}

func (l logins) Finish(ctx context.Context, by, name, address string) error {
	if err := l.server.keeper.Finish(ctx, by, name, address); err != nil {
		return l.scrubbed(err)
	}
	// An MCP session belongs to the login that opened it.
	l.server.worlds.reconnect(loginOf(name))
	return l.server.gate.TakeUpAll(context.WithoutCancel(ctx))
}

func (l logins) scrubbed(err error) error {
	if err == nil {
		return nil
	}
	return problem.Of(err).Errorf("%s", l.server.vault.Scrub(err.Error()))
}
