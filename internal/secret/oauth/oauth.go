// Package oauth logs in to MCP servers and HTTP APIs, keeps each login fresh, and
// derives narrower tokens from it. Start at [Keeper.Begin] and [Keeper.Token].
package oauth

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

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
	Secret func(context.Context) (string, error) `json:"-"`
	// Issuer, if set, is the only authorization server that may be given the configured client.
	Issuer string
	// Scopes replace those that the upstream asks for.
	Scopes []string
	// Params are added to the login page, or to a request with the client's own credentials. An empty one is left out.
	Params map[string]string `json:",omitempty"`

	// Direct means that the upstream is not asked where to log in: Issuer or Endpoints say.
	Direct    bool
	Endpoints Endpoints
	// Resource is the RFC 8707 indicator of a direct login, if it has one.
	Resource string
	// Unattended means that the client's own credentials are the login. It needs Direct.
	Unattended bool
}

// Endpoints replace those of the authorization server's metadata.
type Endpoints struct{ Authorize, Token, Revoke string }

// terms is what a login is bound to. Under any others it gives no token.
func (u Upstream) terms() string {
	terms := []any{u.URL, u.ClientID, u.Issuer, u.Scopes}
	if u.Direct {
		terms = append(terms, u.Endpoints.Authorize, u.Endpoints.Token, u.Resource, u.Unattended)
	}
	if len(u.Params) > 0 {
		terms = append(terms, u.Params)
	}
	return value.Text(terms)
}

// Store keeps one record for each connector, and is shared by all nodes.
type Store interface {
	Login(connector string) (record []byte, err error)
	// SetLogin returns once the change is on disk.
	SetLogin(context.Context, Change) error
	// Take waits until nobody else is working on what has that name.
	Take(ctx context.Context, name string) (release func(), err error)
}

// Change is a connector's new record.
type Change struct {
	// By is empty unless a person logged in or out.
	By, Connector string
	Record        []byte
	Secrets       []string
	// Reset, if set, says why the change is a reset of the account's credential.
	Reset string
}

// Dialer connects to an address.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Keeper holds a home's logins.
type Keeper struct {
	store      Store
	now        func() time.Time
	dialPublic Dialer

	mu       sync.Mutex
	unsaved  map[string]*refreshed
	attempts map[string]*attempt
}

// NewKeeper keeps logins in a store. DialPublic must connect to a host only if all its addresses are public.
func NewKeeper(store Store, now func() time.Time, dialPublic Dialer) *Keeper {
	return &Keeper{
		store:      store,
		now:        now,
		dialPublic: dialPublic,
		unsaved:    map[string]*refreshed{},
		attempts:   map[string]*attempt{},
	}
}

// Lock waits until no node is working on what has that name.
func (k *Keeper) Lock(ctx context.Context, name string) (release func(), err error) {
	return k.store.Take(ctx, name)
}
