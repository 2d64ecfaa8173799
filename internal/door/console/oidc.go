package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"behest/internal/auth/session"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/problem"
)

// attempt is a login under way. The browser keeps it, sealed, so any node can finish it and no other browser can.
type attempt struct {
	State, Nonce, Verifier, Redirect, Next string
	Until                                  time.Time
}

const attemptName = "a login to the console"

// providerClient follows no redirect, which could carry a code or a secret elsewhere.
var providerClient = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// relier is Behest as a client of the provider.
type relier struct {
	*load.OIDC
	provider *oidc.Provider
	client   oauth2.Config
}

func (v *visit) discover(redirect string) (context.Context, *relier, error) {
	ctx, settings := oidc.ClientContext(v.r.Context(), providerClient), v.Config().Console.OIDC
	if settings == nil {
		return ctx, nil, problem.NotFound.Errorf("no identity provider is set up; log in with `behest console`")
	}
	provider, err := findProvider(ctx, settings.Issuer)
	if err != nil {
		return ctx, nil, err
	}
	var published struct {
		Keys string `json:"jwks_uri"`
	}
	_ = provider.Claims(&published)
	ends := provider.Endpoint()
	for _, address := range []string{ends.AuthURL, ends.TokenURL, published.Keys, cmp.Or(provider.UserInfoEndpoint(), ends.TokenURL)} {
		if !load.Private(address) {
			return ctx, nil, problem.Unavailable.Errorf("the identity provider names the endpoint %q, which is not https", address)
		}
	}
	return ctx, &relier{settings, provider, oauth2.Config{ClientID: settings.ClientID, Endpoint: ends, RedirectURL: redirect, Scopes: settings.Scopes}}, nil
}

// findProvider reads an issuer's metadata. It overlooks a final slash, which Auth0 has and most others lack.
func findProvider(ctx context.Context, issuer string) (*oidc.Provider, error) {
	provider, err := oidc.NewProvider(ctx, issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		switch published := mismatch.Discovered; {
		case strings.TrimSuffix(published, "/") == strings.TrimSuffix(issuer, "/"):
			provider, err = oidc.NewProvider(ctx, published)
		case strings.Contains(published, "{tenantid}"):
			return nil, problem.Unavailable.Errorf("console.oidc.issuer admits every tenant, and anyone can make one; write %.200q with your own tenant's id", published)
		default:
			return nil, problem.Unavailable.Errorf("the identity provider calls itself %.200q; if that is yours, write it as console.oidc.issuer", published)
		}
	}
	if err != nil {
		return nil, problem.Unavailable.Errorf("the identity provider cannot be used: %.300s", err.Error())
	}
	return provider, nil
}

func beginOIDC(v *visit) error {
	site := "http://" + v.r.Host
	if v.secure() {
		site = "https://" + v.r.Host
	}
	a := attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), cmp.Or(v.Config().PublicURL, site) + root + "/login/callback", v.next(), v.Now().Add(session.LinkLife)}
	_, r, err := v.discover(a.Redirect)
	if err != nil {
		return v.again(err, showLogin)
	}
	v.setCookie(loginCookie, base64.RawURLEncoding.EncodeToString(v.Key.For("logins").Box().Seal(attemptName, []byte(value.Text(a)))), session.LinkLife)
	return v.redirect(r.client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)))
}

func finishOIDC(v *visit) error {
	var a attempt
	sealed, _ := base64.RawURLEncoding.DecodeString(v.cookie(loginCookie))
	text, err := v.Key.For("logins").Box().Open(attemptName, sealed)
	if err != nil || value.Decode(text, &a) != nil || !v.Now().Before(a.Until) || !hmac.Equal([]byte(a.State), []byte(v.query("state"))) {
		return v.again(problem.Unauthenticated.Errorf("this login was not begun in this browser at this address, or took too long; try again"), showLogin)
	}
	v.setCookie(loginCookie, "", 0)
	ticket, err := v.vouched(a)
	if err != nil {
		return v.again(err, showLogin)
	}
	return v.admit(ticket, a.Next)
}

func (v *visit) vouched(a attempt) (none session.Ticket, err error) {
	if refusal := v.query("error"); refusal != "" {
		return none, problem.Unauthenticated.Errorf("the identity provider did not log you in: %.60q", refusal)
	}
	ctx, r, err := v.discover(a.Redirect)
	if err == nil && r.ClientSecret != "" {
		r.client.ClientSecret, err = v.Secret(ctx, r.ClientSecret)
	}
	if err != nil {
		return none, err
	}
	claims, err := r.claims(ctx, v.query("code"), a)
	if err != nil {
		return none, err
	}
	name, err := claims.person(r.OIDC)
	if err != nil {
		return none, err
	}
	return v.Sessions.Open(ctx, name, r.Issuer, v.Config().Console.Session)
}

// claims gives those of the ID token, or those of the UserInfo endpoint where the token does not settle who this is.
// The two are never mixed, so that one address cannot borrow the verification of another.
func (r *relier) claims(ctx context.Context, code string, a attempt) (identityClaims, error) {
	token, err := r.client.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		// The provider's own words are left out, since they may quote the secret.
		return nil, problem.Unauthenticated.Errorf("the identity provider did not take the code; try again, or check the client's id and secret")
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := r.provider.Verifier(&oidc.Config{ClientID: r.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, problem.Unauthenticated.Errorf("the ID token is not valid: %w", err)
	}
	var claims identityClaims
	if err := id.Claims(&claims); err != nil || id.Subject == "" {
		return nil, problem.Unauthenticated.Errorf("the ID token is not valid: it is about nobody")
	}
	if id.Nonce != a.Nonce || claims["azp"] != nil && claims["azp"] != r.ClientID {
		return nil, problem.Unauthenticated.Errorf("the ID token belongs to another login")
	}
	if claims.settles(r.Claim) {
		return claims, nil
	}
	info, err := r.userInfo(ctx, token, id.Subject)
	switch {
	case err == nil && info.settles(r.Claim):
		return info, nil
	case claims[r.Claim] == nil && err != nil:
		return nil, problem.Unauthenticated.Errorf("the identity provider gave no claim %q, and %w; check console.oidc.claim and scopes", r.Claim, err)
	case claims[r.Claim] == nil && info[r.Claim] != nil:
		return info, nil
	case err != nil && !claims.fromEntra():
		return nil, problem.Forbidden.Errorf("the identity provider has not verified the claim %q in its ID token, and %w", r.Claim, err)
	}
	return claims, nil
}

// userInfo leaves the provider's own words out of its errors, since they may quote the token.
func (r *relier) userInfo(ctx context.Context, token *oauth2.Token, subject string) (identityClaims, error) {
	info, err := r.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, errors.New("its UserInfo endpoint gave no answer")
	}
	if info.Subject != subject {
		return nil, errors.New("its UserInfo endpoint spoke of someone else")
	}
	var claims identityClaims
	if err := info.Claims(&claims); err != nil {
		return nil, errors.New("the answer of its UserInfo endpoint cannot be read")
	}
	return claims, nil
}
