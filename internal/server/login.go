package server

import (
	"context"
	"errors"
	"net"

	"behest/internal/connector/exchange"
	"behest/internal/door/api"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/oauth"
	"behest/internal/server/connectors"
	"behest/internal/store/lease"
)

// loginOf stands among a connector's credentials for its login. No real one can have that name.
func loginOf(name string) string { return "login:" + name }

func (s *Server) newKeeper() *oauth.Keeper {
	guard := exchange.Guard{Own: s.listensAt, Lookup: net.DefaultResolver.LookupNetIP}
	return oauth.NewKeeper(loginStore{lease.New(s.store), s}, s.options.Now, func(ctx context.Context, _, address string) (net.Conn, error) {
		return guard.Dial(ctx, address, false)
	})
}

// loginStore keeps logins in the vault.
type loginStore struct {
	*lease.Table
	server *Server
}

func (l loginStore) Login(name string) ([]byte, error) {
	return l.server.vault.Login(l.server.store, name)
}

// SetLogin records a reset together with its cause, so that neither is there without the other.
func (l loginStore) SetLogin(ctx context.Context, c oauth.Change) error {
	return l.server.vault.SetLogin(ctx, c.By, c.Connector, c.Record, c.Secrets, func(tx *ledger.Tx) {
		if c.Reset != "" {
			tx.Announce(c.By, entry.Notice{Connector: c.Connector, Kind: ledger.CredentialReset, Source: c.Reset})
		}
	})
}

// logins is the keeper as the API may use it: it can make or end a login, and never read one.
type logins struct{ server *Server }

func (l logins) upstream(name string) (oauth.Upstream, error) {
	v := l.server.worlds.look()
	if v.problem != nil {
		return oauth.Upstream{}, v.problem
	} else if v.connectors[name] == nil {
		return oauth.Upstream{}, problem.NotFound.Errorf("there is no connector %q; %s", name, load.Suggest(name, v.world.Config.ConnectorNames()))
	}
	login, ok := connectors.LoginOf(v.connectors[name].Connector)
	if !ok {
		return oauth.Upstream{}, problem.Usage.Errorf("%s takes no login; if it uses OAuth, add `auth` beside its url in behest.yaml", name)
	}
	return login, nil
}

func (l logins) Begin(ctx context.Context, name, redirect string) (string, error) {
	u, err := l.upstream(name)
	if err != nil {
		return "", err
	}
	page, err := l.server.keeper.Begin(ctx, u, redirect)
	return page, l.scrubbed(err)
}

func (l logins) Finish(ctx context.Context, by, name, address string, rotation bool) (api.Login, error) {
	if err := l.server.keeper.Finish(ctx, by, name, address, rotation); err != nil {
		return api.Login{}, l.scrubbed(err)
	}
	// An MCP session belongs to the login that opened it.
	l.server.worlds.reconnect(loginOf(name))
	if err := l.server.gate.TakeUpAll(context.WithoutCancel(ctx)); err != nil {
		return api.Login{}, err
	}
	w := l.server.worlds.look().connectors[name]
	if w == nil {
		return api.Login{Name: name}, nil
	}
	login, usesOAuth := connectors.LoginOf(w.Connector)
	if !usesOAuth {
		return api.Login{Name: name}, nil
	}
	held, err := l.server.keeper.Held(login)
	return api.Login{Name: name, Ends: held.Ends}, err
}

func (l logins) End(ctx context.Context, by, name string) (api.Logout, error) {
	out := api.Logout{Name: name, Provider: "stopped", Detail: "the provider revoked the login's tokens"}
	u, err := l.upstream(name)
	if err != nil {
		return out, err
	}
	ctx = context.WithoutCancel(ctx)
	atProvider, err := l.server.keeper.Logout(ctx, by, u)
	if errors.Is(err, oauth.ErrLogin) {
		return out, problem.Conflict.Errorf("%s has no login to end", name)
	} else if err != nil {
		return out, l.scrubbed(err)
	}
	l.server.worlds.reconnect(loginOf(name))
	if out.LoansRevoked, out.LoansLeft, err = l.server.loans.RecallAll(ctx, u); atProvider == nil {
		atProvider = err
	}
	if atProvider != nil {
		if out.Provider, out.Detail = "failed", l.scrubbed(atProvider).Error(); errors.Is(atProvider, oauth.ErrNoRevocation) {
			out.Provider = "open"
		}
	}
	return out, nil
}

func (l logins) scrubbed(err error) error {
	if err == nil {
		return nil
	}
	return problem.Of(err).Errorf("%s", l.server.vault.Scrub(err.Error()))
}
