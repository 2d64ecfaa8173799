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
	"behest/internal/load/config"
	"behest/internal/problem"
)

// attempt is a login under way. The browser keeps it, sealed, so any node can finish it and no other browser can.
type attempt struct {
	State, Nonce, Verifier, Redirect, Next string
	Until                                  time.Time
}

const attemptName = "a login to the console"

// providerClient follows no redirect, which could carry a code or a secret elsewhere.
var providerClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// relyingParty is Behest as a client of the provider.
type relyingParty struct {
	*config.OIDC
	provider *oidc.Provider
	client   oauth2.Config
}

// providerContext makes the libraries use [providerClient].
func (v *visit) providerContext() context.Context {
	return oidc.ClientContext(v.r.Context(), providerClient)
}

func (v *visit) discover(ctx context.Context, redirect string) (*relyingParty, error) {
	settings := v.Config().Console.OIDC
	if settings == nil {
		return nil, problem.NotFound.Errorf("no identity provider is set up; log in with `behest console`")
	}
	provider, err := findProvider(ctx, settings.Issuer)
	if err != nil {
		return nil, err
	}
	var published struct {
		Keys string `json:"jwks_uri"`
	}
	_ = provider.Claims(&published)
	endpoint := provider.Endpoint()
	userInfo := cmp.Or(provider.UserInfoEndpoint(), endpoint.TokenURL)
	for _, address := range []string{endpoint.AuthURL, endpoint.TokenURL, published.Keys, userInfo} {
		if !config.Private(address) {
			return nil, problem.Unavailable.Errorf("the identity provider names the endpoint %q, which is not https", address)
		}
	}
	client := oauth2.Config{ClientID: settings.ClientID, Endpoint: endpoint, RedirectURL: redirect, Scopes: settings.Scopes}
	return &relyingParty{OIDC: settings, provider: provider, client: client}, nil
}

// findProvider reads an issuer's metadata. It overlooks a final slash, which Auth0 has and most others lack.
func findProvider(ctx context.Context, issuer string) (*oidc.Provider, error) {
	provider, err := oidc.NewProvider(ctx, issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		if strings.TrimSuffix(mismatch.Discovered, "/") != strings.TrimSuffix(issuer, "/") {
			return nil, wrongIssuer(mismatch.Discovered)
		}
		provider, err = oidc.NewProvider(ctx, mismatch.Discovered)
	}
	if err != nil {
		return nil, problem.Unavailable.Errorf("the identity provider cannot be used: %.300s", err.Error())
	}
	return provider, nil
}

func wrongIssuer(published string) error {
	if strings.Contains(published, "{tenantid}") {
		return problem.Unavailable.Errorf("console.oidc.issuer admits every tenant, and anyone can make one; "+
			"write %.200q with your own tenant's id", published)
	}
	return problem.Unavailable.Errorf("the identity provider calls itself %.200q; if that is yours, write it as console.oidc.issuer",
		published)
}

func beginOIDC(v *visit) error {
	site := "http://" + v.r.Host
	if v.secure() {
		site = "https://" + v.r.Host
	}
	a := attempt{
		State:    rand.Text(),
		Nonce:    rand.Text(),
		Verifier: oauth2.GenerateVerifier(),
		Redirect: cmp.Or(v.Config().PublicURL, site) + root + "/login/callback",
		Next:     v.next(),
		Until:    v.Now().Add(session.LinkLife),
	}
	r, err := v.discover(v.providerContext(), a.Redirect)
	if err != nil {
		return v.showRefused(err, showLogin)
	}
	sealed := v.Key.For("logins").Box().Seal(attemptName, []byte(value.Text(a)))
	v.setCookie(loginCookie, base64.RawURLEncoding.EncodeToString(sealed), session.LinkLife)
	return v.redirect(r.client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)))
}

func finishOIDC(v *visit) error {
	a, ok := v.attemptUnderWay()
	if !ok {
		err := problem.Unauthenticated.Errorf("this login was not begun in this browser at this address, or took too long; try again")
		return v.showRefused(err, showLogin)
	}
	v.setCookie(loginCookie, "", 0)
	ticket, err := v.openSession(a)
	if err != nil {
		return v.showRefused(err, showLogin)
	}
	return v.admit(ticket, a.Next)
}

// attemptUnderWay opens the browser's attempt, and reports whether it is unexpired and the one that the provider answers.
func (v *visit) attemptUnderWay() (attempt, bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(v.cookie(loginCookie))
	text, err := v.Key.For("logins").Box().Open(attemptName, sealed)
	if err != nil {
		return attempt{}, false
	}
	var a attempt
	if err := value.Decode(text, &a); err != nil {
		return attempt{}, false
	}
	return a, v.Now().Before(a.Until) && hmac.Equal([]byte(a.State), []byte(v.query("state")))
}

// openSession opens one for the person whom the provider vouches for.
func (v *visit) openSession(a attempt) (session.Ticket, error) {
	if refusal := v.query("error"); refusal != "" {
		return session.Ticket{}, problem.Unauthenticated.Errorf("the identity provider did not log you in: %.60q", refusal)
	}
	ctx := v.providerContext()
	r, err := v.discover(ctx, a.Redirect)
	if err != nil {
		return session.Ticket{}, err
	}
	if r.ClientSecret != "" {
		r.client.ClientSecret, err = v.Secret(ctx, r.ClientSecret)
		if err != nil {
			return session.Ticket{}, err
		}
	}
	claims, err := r.claims(ctx, v.query("code"), a)
	if err != nil {
		return session.Ticket{}, err
	}
	name, err := claims.person(r.OIDC)
	if err != nil {
		return session.Ticket{}, err
	}
	return v.Sessions.Open(ctx, name, r.Issuer, v.Config().Console.Session)
}

// claims gives those of the ID token, or those of the UserInfo endpoint where the token does not settle who this is.
// The two are never mixed, so that one address cannot borrow the verification of another.
func (r *relyingParty) claims(ctx context.Context, code string, a attempt) (identityClaims, error) {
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
		return nil, problem.Unauthenticated.Errorf("the identity provider gave no claim %q, and %w; check console.oidc.claim and scopes",
			r.Claim, err)
	case claims[r.Claim] == nil && info[r.Claim] != nil:
		return info, nil
	case err != nil && !claims.fromEntra():
		return nil, problem.Forbidden.Errorf("the identity provider has not verified the claim %q in its ID token, and %w", r.Claim, err)
	}
	return claims, nil
}

// userInfo leaves the provider's own words out of its errors, since they may quote the token.
func (r *relyingParty) userInfo(ctx context.Context, token *oauth2.Token, subject string) (identityClaims, error) {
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
