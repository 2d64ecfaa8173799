package server

import (
	"context"
	"net"

	"behest/internal/connector/exchange"
	"behest/internal/door/api/wire"
	"behest/internal/door/signals"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/secret/login"
	"behest/internal/secret/oauth"
	"behest/internal/server/connectors"
)

func (s *Server) newKeeper() *oauth.Keeper {
	guard := exchange.Guard{Own: s.listensAt, Lookup: net.DefaultResolver.LookupNetIP}
	dialPublic := func(ctx context.Context, _, address string) (net.Conn, error) { return guard.Dial(ctx, address, false) }
	return oauth.NewKeeper(login.NewStore(s.store, s.vault), s.options.Now, dialPublic)
}

// logins gives a [login.Manager] the API's shapes.
type logins struct{ *login.Manager }

func (s *Server) logins() logins {
	return logins{login.New(login.Parts{
		Keeper:      s.keeper,
		GrantTokens: s.grantTokens,
		Upstream:    s.oauthUpstream,
		Changed:     s.settings.LoginChanged,
		Resume:      s.gate.RedecideAllHeld,
		Scrub:       s.vault.Scrub,
	})}
}

func (l logins) Finish(ctx context.Context, by, name, address string, rotation bool) (wire.Login, error) {
	ends, err := l.Manager.Finish(ctx, by, name, address, rotation)
	return wire.Login{Name: name, Ends: ends}, err
}

func (l logins) End(ctx context.Context, by, name string) (wire.Logout, error) {
	ended, err := l.Manager.End(ctx, by, name)
	return wire.Logout{Name: name, Provider: ended.Provider, Detail: ended.Detail, LoansRevoked: ended.Revoked, LoansLeft: ended.Left}, err
}

// oauthUpstream says where a connector logs in, or why a person cannot log in to it.
func (s *Server) oauthUpstream(name string) (oauth.Upstream, error) {
	v := s.settings.Refresh()
	if v.Problem != nil {
		return oauth.Upstream{}, v.Problem
	}
	if v.Connectors[name] == nil {
		return oauth.Upstream{}, problem.NotFound.Errorf("there is no connector %q; %s", name, syntax.Suggest(name, v.Set.Config.ConnectorNames()))
	}
	u, usesOAuth := connectors.LoginOf(v.Connectors[name].Connector)
	if !usesOAuth {
		return oauth.Upstream{}, problem.Usage.Errorf("%s takes no login; if it uses OAuth, add `auth` beside its url in behest.yaml", name)
	}
	return u, nil
}

// signalStream gives a connector's stream of shared signals, with its login if it takes one.
func (s *Server) signalStream(name string) *signals.Stream {
	c := s.settings.Refresh().Connectors[name]
	if c == nil || c.Stream == nil {
		return nil
	}
	u, usesOAuth := connectors.LoginOf(c.Connector)
	if !usesOAuth {
		return c.Stream
	}
	stream := *c.Stream
	stream.Login = func() (signals.Login, error) {
		held, err := s.keeper.Held(u)
		who := held.Identity
		return signals.Login{Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, Tokens: held.Tokens}, err
	}
	return &stream
}
