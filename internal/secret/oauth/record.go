package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/oauth2"

	"behest/internal/kernel/value"
)

// margin is how long before its end a token is replaced, so that it outlasts the call that it is for.
const margin = 30 * time.Second

// assumedLife is how long a token is used if its provider does not say when it ends, and a new one is to be had.
// Such tokens do end, and a write that found this out would be in doubt.
const assumedLife = 10 * time.Minute

// login is the stored record. Its zero value is no login.
type login struct {
	Terms string `json:"terms"`
	// ID differs each time that a person logs in.
	ID        string           `json:"id,omitempty"`
	Resource  string           `json:"resource"`
	TokenURL  string           `json:"token_url"`
	RevokeURL string           `json:"revoke_url,omitempty"`
	Style     oauth2.AuthStyle `json:"style"`
	ClientID  string           `json:"client_id"`
	// ClientSecret is set only for a client that registered itself.
	ClientSecret string `json:"client_secret,omitempty"`
	Access       string `json:"access"`
	Refresh      string `json:"refresh,omitempty"`
	// Due is when to refresh, or zero if only the upstream can tell.
	Due      time.Time `json:"due,omitzero"`
	Identity Identity  `json:"identity,omitzero"`
}

func (l login) with(token *oauth2.Token, now time.Time) login {
	l.Access = token.AccessToken
	l.Refresh = cmp.Or(token.RefreshToken, l.Refresh)
	l.Due = tokenOf(token, now).Due
	if l.Due.IsZero() && l.Refresh != "" {
		l.Due = now.Add(assumedLife)
	}
	l.Identity = cmp.Or(l.Identity, identityIn(token))
	return l
}

func (l login) live(u Upstream) bool { return l.Terms == u.terms() && l.Access != "" }

func (l login) change(by, name, reset string) Change {
	return Change{
		By:        by,
		Connector: name,
		Record:    []byte(value.Text(l)),
		Secrets:   []string{l.Access, l.Refresh, l.ClientSecret},
		Reset:     reset,
	}
}

// refreshed is what a provider gave for a login, and the store has yet to take.
type refreshed struct {
	from, to login
	reset    string
}

// read takes a record that is missing, or cannot be decoded, for no login.
func (k *Keeper) read(name string) (login, error) {
	record, err := k.store.Login(name)
	if err != nil {
		return login{}, err
	}
	var l login
	if json.Unmarshal(record, &l) != nil {
		return login{}, nil //nolint:nilerr // A new login replaces it.
	}
	return l, nil
}

func (k *Keeper) pending(name string) *refreshed {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.unsaved[name]
}

// hold runs fn with a connector's login, which nobody else changes meanwhile.
func (k *Keeper) hold(ctx context.Context, name string, fn func(login) error) error {
	release, err := k.store.Take(ctx, "login "+name)
	if err != nil {
		return err
	}
	defer release()
	l, err := k.read(name)
	if err != nil {
		return err
	}
	if r := k.pending(name); r != nil && r.from.Access == l.Access && r.from.Refresh == l.Refresh {
		if err := k.keep(ctx, name, r); err != nil {
			return err
		}
		l = r.to
	} else {
		k.setPending(name, nil)
	}
	return fn(l)
}

// keep stores a refresh, or else remembers it for the next caller, since the old refresh token is spent.
func (k *Keeper) keep(ctx context.Context, name string, r *refreshed) error {
	if err := k.store.SetLogin(context.WithoutCancel(ctx), r.to.change("", name, r.reset)); err != nil {
		k.setPending(name, r)
		return fmt.Errorf("the refreshed login could not be stored: %w", err)
	}
	k.setPending(name, nil)
	return nil
}

func (k *Keeper) setPending(name string, r *refreshed) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unsaved[name] = r
}
