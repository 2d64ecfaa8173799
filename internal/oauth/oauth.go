// Package oauth logs in to remote MCP servers by the protocol's profile of OAuth 2.1,
// and keeps each login fresh. Start at [Keeper.Begin] and [Keeper.Token].
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"behest/internal/kernel/value"
)

// ErrLogin means that there is no token, and that only a person can get one.
var ErrLogin = errors.New("a login is needed")

// Upstream is a connector's settings.
type Upstream struct {
	Name, URL string
	// ClientID is empty for a client that registers itself.
	ClientID string
	// Secret gives the configured client's secret, or nothing if it has none.
	Secret func(context.Context) (string, error)
	// Issuer, if set, is the only authorization server that may be given the configured client.
	Issuer string
	// Scopes replace those that the upstream asks for.
	Scopes []string
}

// terms is what a login is bound to. Under any others it gives no token.
func (u Upstream) terms() string { return value.Text([]any{u.URL, u.ClientID, u.Issuer, u.Scopes}) }

// Store keeps one record for each connector.
type Store interface {
	Login(connector string) (record []byte)
	// SetLogin returns once the record is on disk. By is empty unless a person logged in.
	SetLogin(ctx context.Context, by, connector string, record []byte, secrets ...string) error
}

// Keeper holds a home's logins. Set its fields before first use.
type Keeper struct {
	Store Store
	Now   func() time.Time
	// DialPublic connects to a host only if all its addresses are public.
	DialPublic func(ctx context.Context, network, address string) (net.Conn, error)

	mu       sync.Mutex
	accounts map[string]*account
	attempts map[string]*attempt
}

// account is one connector's login. It outlives the connectors that use it.
type account struct {
	// turn is held to read or change the rest.
	turn chan struct{}
	login
	// unsaved means that the store has yet to take a refresh.
	unsaved bool
}

// login is the stored record. Its zero value is no login.
type login struct {
	Terms    string           `json:"terms"`
	Resource string           `json:"resource"`
	TokenURL string           `json:"token_url"`
	Style    oauth2.AuthStyle `json:"style"`
	ClientID string           `json:"client_id"`
	// ClientSecret is set only for a client that registered itself.
	ClientSecret string `json:"client_secret,omitempty"`
	Access       string `json:"access"`
	Refresh      string `json:"refresh,omitempty"`
	// Due is when to refresh, or zero if only the upstream can tell.
	Due time.Time `json:"due,omitzero"`
}

// lock waits for a connector's account. The caller must unlock it.
func (k *Keeper) lock(ctx context.Context, name string) (*account, error) {
	k.mu.Lock()
	a := k.accounts[name]
	if a == nil {
		a = &account{turn: make(chan struct{}, 1)}
		if json.Unmarshal(k.Store.Login(name), &a.login) != nil {
			a.login = login{}
		}
		if k.accounts == nil {
			k.accounts = map[string]*account{}
		}
		k.accounts[name] = a
	}
	k.mu.Unlock()
	select {
	case a.turn <- struct{}{}:
		return a, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *account) unlock() { <-a.turn }

func (k *Keeper) save(ctx context.Context, by, name string, l login) error {
	return k.Store.SetLogin(context.WithoutCancel(ctx), by, name, []byte(value.Text(l)), l.Access, l.Refresh, l.ClientSecret)
}
