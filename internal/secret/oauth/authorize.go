package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// authorize runs the authorization code flow. Browse shows a person a page, and gives
// the query that their browser came back with, once its state has been compared.
func (k *Keeper) authorize(ctx context.Context, u Upstream, redirect string, browse func(*url.URL) (url.Values, error)) (login, error) {
	t, err := k.discover(ctx, u)
	if err != nil {
		return login{}, err
	}
	if methods := t.server.CodeChallengeMethodsSupported; len(methods) > 0 && !slices.Contains(methods, "S256") {
		return login{}, errors.New("the authorization server does not offer PKCE with S256")
	}
	l := t.newLogin(u)
	if u.ClientID == "" {
		l, err = k.register(ctx, u, l, t.server.RegistrationEndpoint, redirect)
		if err != nil {
			return login{}, err
		}
	}
	verifier := oauth2.GenerateVerifier()
	page, err := t.page(u, l.ClientID, redirect, verifier)
	if err != nil {
		return login{}, err
	}
	query, err := browse(page)
	if err != nil {
		return login{}, err
	}
	if err := refusal(query); err != nil {
		return login{}, err
	}
	if err := t.checkIssuer(query.Get("iss")); err != nil {
		return login{}, err
	}
	form := url.Values{
		"grant_type":    {"authorization_code"},
		"code":          {query.Get("code")},
		"redirect_uri":  {redirect},
		"code_verifier": {verifier},
	}
	return k.firstToken(ctx, u, l, nil, form)
}

// unattended logs in with the client's own credentials.
func (k *Keeper) unattended(ctx context.Context, u Upstream) (login, error) {
	t, err := k.discover(ctx, u)
	if err != nil {
		return login{}, err
	}
	l, err := k.firstToken(ctx, u, t.newLogin(u), u.Scopes, u.withParams(url.Values{}))
	if err != nil {
		return login{}, err
	}
	if l.Due.IsZero() {
		l.Due = k.now().Add(assumedLife)
	}
	return l, nil
}

// newLogin has no tokens yet.
func (t *target) newLogin(u Upstream) login {
	l := login{
		Terms:     u.terms(),
		Resource:  t.resource,
		ClientID:  u.ClientID,
		Style:     oauth2.AuthStyleInHeader,
		TokenURL:  t.server.TokenEndpoint,
		RevokeURL: t.server.RevocationEndpoint,
	}
	methods := t.server.TokenEndpointAuthMethodsSupported
	if slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic") {
		l.Style = oauth2.AuthStyleInParams
	}
	return l
}

// register gives a login a client of its own, by RFC 7591.
func (k *Keeper) register(ctx context.Context, u Upstream, l login, endpoint, redirect string) (login, error) {
	if endpoint == "" {
		return login{}, errors.New("the authorization server lets no client register itself; register one there, and add its client_id to auth")
	}
	client, err := oauthex.RegisterClient(ctx, endpoint, &oauthex.ClientRegistrationMetadata{
		ClientName:              "Behest",
		ApplicationType:         "native",
		RedirectURIs:            []string{redirect},
		TokenEndpointAuthMethod: "none",
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		ResponseTypes:           []string{"code"},
	}, k.client(u))
	if err != nil {
		return login{}, fmt.Errorf("no client could be registered, so register one yourself and add its client_id to auth: %w", err)
	}
	l.ClientID = client.ClientID
	l.ClientSecret = client.ClientSecret
	switch client.TokenEndpointAuthMethod {
	case "client_secret_post", "none":
		l.Style = oauth2.AuthStyleInParams
	case "client_secret_basic":
		l.Style = oauth2.AuthStyleInHeader
	}
	return l, nil
}

// page is where a person logs in. What the endpoint's own query says outranks Behest's defaults.
func (t *target) page(u Upstream, clientID, redirect, verifier string) (*url.URL, error) {
	if _, err := u.admit(t.server.AuthorizationEndpoint); err != nil {
		return nil, err
	}
	page, err := url.Parse(t.server.AuthorizationEndpoint)
	if err != nil {
		return nil, err
	}
	query := page.Query()
	scopes := strings.Fields(strings.Join(t.scopes, " "))
	switch {
	case slices.Contains(scopes, offline):
	case slices.Contains(t.server.ScopesSupported, offline), isEntra(t.server):
		// No prompt goes with it: Entra ID would ask again for an administrator's consent.
		scopes = append(scopes, offline)
	default:
		// This is Google's way to a refresh token. Others must ignore what they do not know (RFC 6749, section 3.1).
		setDefault(query, "access_type", "offline")
		if u.ClientID != "" {
			// Google gives one only with a consent, and does not ask twice for the same client.
			setDefault(query, "prompt", "consent")
		}
	}
	query = u.withParams(query)
	query.Set("response_type", "code")
	query.Set("client_id", clientID)
	query.Set("redirect_uri", redirect)
	query.Set("state", rand.Text())
	query.Set("code_challenge", oauth2.S256ChallengeFromVerifier(verifier))
	query.Set("code_challenge_method", "S256")
	if len(scopes) > 0 {
		query.Set("scope", strings.Join(scopes, " "))
	}
	if t.resource != "" {
		query.Set("resource", t.resource)
	}
	page.RawQuery = query.Encode()
	return page, nil
}

func setDefault(query url.Values, name, text string) {
	if !query.Has(name) {
		query.Set(name, text)
	}
}

// withParams lays the operator's parameters over a request's.
func (u Upstream) withParams(form url.Values) url.Values {
	for name, text := range u.Params {
		if text == "" {
			form.Del(name)
		} else {
			form.Set(name, text)
		}
	}
	return form
}

// checkIssuer follows RFC 9207.
func (t *target) checkIssuer(from string) error {
	switch {
	case from == "" && t.server.AuthorizationResponseIssParameterSupported:
		return fmt.Errorf("the browser's answer does not match %s, which promises an iss: none was received", t.server.Issuer)
	case from != "" && t.server.Issuer != "" && !sameAddress(from, t.server.Issuer) && !isEntraTenant(t.server, from):
		return fmt.Errorf("the browser came back from the issuer %.200q, which does not match %s", from, t.server.Issuer)
	}
	return nil
}

// firstToken gets a login's first tokens, and settles whether its client's secret goes in a header or in the form.
// Metadata says only what a server takes from some client, so a refusal earns one try of the other way.
// A refresh never tries both, since a provider ends a login whose refresh token comes twice.
func (k *Keeper) firstToken(ctx context.Context, u Upstream, l login, scopes []string, form url.Values) (login, error) {
	secret, err := u.Secret(ctx)
	if err != nil {
		return login{}, err
	}
	styles := []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	if secret == "" && l.ClientSecret == "" {
		styles = []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	} else if l.Style == oauth2.AuthStyleInParams {
		slices.Reverse(styles)
	}
	var failure error
	for _, style := range styles {
		l.Style = style
		token, err := k.ask(ctx, u, l, scopes, form)
		if err == nil {
			return l.with(token, k.now()), nil
		}
		// A refusal of the client says less than any other, once the other way has got further.
		if failure == nil || codeOf(failure) == "invalid_client" && codeOf(err) != "invalid_grant" {
			failure = err
		}
		refused, answered := errors.AsType[denial](err)
		if !answered || refused.status >= http.StatusInternalServerError || refused.code == "invalid_grant" {
			break
		}
	}
	return login{}, failure
}
