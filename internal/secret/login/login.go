// Package login joins the OAuth keeper to a home: [Store] keeps its logins in the vault,
// and [Manager] makes or ends one for a person, who can never read it.
package login

import (
	"context"
	"errors"
	"time"

	"behest/internal/problem"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/oauth"
)

// Parts is what a manager needs.
type Parts struct {
	Keeper      *oauth.Keeper
	GrantTokens *granttoken.Store
	// Upstream gives a connector's OAuth settings, or says why a person cannot log in to it.
	Upstream func(connector string) (oauth.Upstream, error)
	// Changed replaces a connector whose login has changed.
	Changed func(connector string)
	// Resume decides again the calls that waited for a login.
	Resume func(context.Context) error
	Scrub  func(string) string
}

// Manager makes and ends logins.
type Manager struct{ parts Parts }

// New makes a manager.
func New(parts Parts) *Manager { return &Manager{parts: parts} }

// Begin gives the page at which a person logs in.
func (m *Manager) Begin(ctx context.Context, connector, redirect string) (string, error) {
	u, err := m.parts.Upstream(connector)
	if err != nil {
		return "", err
	}
	page, err := m.parts.Keeper.Begin(ctx, u, redirect)
	if err != nil {
		return "", m.scrubbed(err)
	}
	return page, nil
}

// Finish takes the address that the browser came back to. It gives the login's end, if that cannot be put off by a refresh.
func (m *Manager) Finish(ctx context.Context, by, connector, address string, rotation bool) (ends time.Time, err error) {
	if err := m.parts.Keeper.Finish(ctx, by, connector, address, rotation); err != nil {
		return time.Time{}, m.scrubbed(err)
	}
	m.parts.Changed(connector)
	if err := m.parts.Resume(context.WithoutCancel(ctx)); err != nil {
		return time.Time{}, err
	}
	u, err := m.parts.Upstream(connector)
	if err != nil {
		return time.Time{}, nil //nolint:nilerr // The login is stored, though the operator's file has changed meanwhile.
	}
	held, err := m.parts.Keeper.Held(u)
	return held.Ends, err
}

// Ended says what became of a login's tokens at the provider.
type Ended struct {
	// Provider is "stopped", "open" if it offers no revocation, or "failed".
	Provider, Detail string
	// Revoked and Left count the per-grant tokens that came from the login.
	Revoked, Left int
}

// End removes a login, whatever the provider then does with its tokens.
func (m *Manager) End(ctx context.Context, by, connector string) (Ended, error) {
	u, err := m.parts.Upstream(connector)
	if err != nil {
		return Ended{}, err
	}
	ctx = context.WithoutCancel(ctx)
	atProvider, err := m.parts.Keeper.Logout(ctx, by, u)
	if errors.Is(err, oauth.ErrLogin) {
		return Ended{}, problem.Conflict.Errorf("%s has no login to end", connector)
	}
	if err != nil {
		return Ended{}, m.scrubbed(err)
	}
	m.parts.Changed(connector)

	revoked, left, err := m.parts.GrantTokens.RecallAll(ctx, u)
	if atProvider == nil {
		atProvider = err
	}
	ended := Ended{Provider: "stopped", Detail: "the provider revoked the login's tokens", Revoked: revoked, Left: left}
	if atProvider == nil {
		return ended, nil
	}
	ended.Detail = m.parts.Scrub(atProvider.Error())
	ended.Provider = "failed"
	if errors.Is(atProvider, oauth.ErrNoRevocation) {
		ended.Provider = "open"
	}
	return ended, nil
}

func (m *Manager) scrubbed(err error) error {
	return problem.Of(err).Errorf("%s", m.parts.Scrub(err.Error()))
}
