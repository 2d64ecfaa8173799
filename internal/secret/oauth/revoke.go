package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// ErrNoRevocation means that a provider has no revocation endpoint, or does not revoke that kind of token.
var ErrNoRevocation = errors.New("the provider offers no way to revoke it")

// maxReply bounds what is read of an authorization server's answer.
const maxReply = 1 << 20

// Revoker is all that it takes to end a token, even once its connector is gone. It holds a secret.
type Revoker struct {
	// Upstream says which addresses the operator chose.
	Upstream     Upstream         `json:"upstream"`
	URL          string           `json:"url"`
	Style        oauth2.AuthStyle `json:"style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret"`
}

func (u Upstream) revoker(ctx context.Context, l login) (Revoker, error) {
	secret, err := u.Secret(ctx)
	if err != nil {
		return Revoker{}, err
	}
	return Revoker{
		Upstream:     u,
		URL:          cmp.Or(u.Endpoints.Revoke, l.RevokeURL),
		Style:        l.Style,
		ClientID:     l.ClientID,
		ClientSecret: cmp.Or(secret, l.ClientSecret),
	}, nil
}

// Under brings r up to date with a connector's present settings, if they are for the same client at the same provider.
func (r Revoker) Under(ctx context.Context, u Upstream) Revoker {
	if u.terms() == r.Upstream.terms() {
		secret, _ := u.Secret(ctx) // If it has been removed, the old one may still serve.
		r.Upstream = u
		r.URL = cmp.Or(u.Endpoints.Revoke, r.URL)
		r.ClientSecret = cmp.Or(secret, r.ClientSecret)
	}
	return r
}

// Revoke ends an access token, by RFC 7009. It may be repeated.
func (k *Keeper) Revoke(ctx context.Context, r Revoker, access string) error {
	return k.revoke(ctx, r, access, "access_token")
}

func (k *Keeper) revoke(ctx context.Context, r Revoker, token, kind string) error {
	if r.URL == "" {
		return ErrNoRevocation
	}
	form := url.Values{"token": {token}, "token_type_hint": {kind}}
	if r.Style != oauth2.AuthStyleInHeader {
		form.Set("client_id", r.ClientID)
		if r.ClientSecret != "" {
			form.Set("client_secret", r.ClientSecret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if r.Style == oauth2.AuthStyleInHeader {
		request.SetBasicAuth(url.QueryEscape(r.ClientID), url.QueryEscape(r.ClientSecret))
	}
	response, err := k.client(r.Upstream).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A success may have any body, or none.
	var answer struct{ Error any }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&answer)
	code, _ := answer.Error.(string)
	switch status := response.StatusCode; {
	case code == "unsupported_token_type":
		return ErrNoRevocation
	case code == "invalid_token" && (status == http.StatusOK || status == http.StatusBadRequest):
		// Google and Keycloak say this of a token that has already ended. With a 401 it would be about the caller.
		return nil
	case answer.Error != nil && answer.Error != "", status/100 != 2:
		return denial{status: status, code: code}
	}
	return nil
}

// Logout removes a connector's login, which is a reset of its credential, and then revokes its tokens.
// The login is gone even if atProvider is an error. With no login, err is [ErrLogin].
func (k *Keeper) Logout(ctx context.Context, by string, u Upstream) (atProvider, err error) {
	var ended login
	err = k.hold(ctx, u.Name, func(l login) error {
		ended = l
		if l.Access == "" {
			return ErrLogin
		}
		return k.store.SetLogin(context.WithoutCancel(ctx), login{}.change(by, u.Name, "behest logout"))
	})
	if err != nil {
		return nil, err
	}
	if !ended.live(u) {
		return errors.New("it was made under other settings, and its tokens are sent nowhere"), nil
	}
	r, atProvider := u.revoker(ctx, ended)
	if atProvider != nil {
		return atProvider, nil
	}
	var refreshErr error
	if ended.Refresh != "" {
		refreshErr = k.revoke(ctx, r, ended.Refresh, "refresh_token")
	}
	// The access token is revoked even if the refresh token was not.
	accessErr := k.Revoke(ctx, r, ended.Access)
	return cmp.Or(refreshErr, accessErr), nil
}
