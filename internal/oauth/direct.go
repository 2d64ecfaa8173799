package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// discover gives a login with no tokens yet. A token endpoint that the operator wrote stands in for the metadata.
func (k *Keeper) discover(ctx context.Context, u Upstream) (l login, meta *oauthex.AuthServerMeta, err error) {
	if meta = (&oauthex.AuthServerMeta{Issuer: u.Issuer}); u.Endpoints.Token == "" {
		if meta, err = auth.GetAuthServerMetadata(ctx, u.Issuer, k.client(u)); err != nil {
			return l, nil, err
		} else if meta == nil {
			return l, nil, fmt.Errorf("%s publishes no metadata; give its endpoints under auth", u.Issuer)
		}
	}
	l = login{Terms: u.terms(), Resource: u.Resource, ClientID: u.ClientID, Style: oauth2.AuthStyleInHeader,
		TokenURL: cmp.Or(u.Endpoints.Token, meta.TokenEndpoint), RevokeURL: meta.RevocationEndpoint}
	secret, err := u.Secret(ctx)
	if methods := meta.TokenEndpointAuthMethodsSupported; secret == "" || slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic") {
		l.Style = oauth2.AuthStyleInParams
	}
	return l, meta, err
}

// unattended logs in with the client's own credentials.
func (k *Keeper) unattended(ctx context.Context, u Upstream) (login, error) {
	l, _, err := k.discover(ctx, u)
	if err != nil {
		return l, err
	}
	token, err := k.ask(ctx, u, l, u.Scopes, url.Values{})
	if err != nil {
		return l, err
	}
	return l.with(token, k.Now()), nil
}

// authorizeDirectly is [Keeper.authorize] for an upstream that does not say where to log in.
func (k *Keeper) authorizeDirectly(ctx context.Context, u Upstream, redirect string, browse func(*url.URL) (url.Values, error)) (login, error) {
	l, meta, err := k.discover(ctx, u)
	if err != nil {
		return l, err
	} else if methods := meta.CodeChallengeMethodsSupported; len(methods) > 0 && !slices.Contains(methods, "S256") {
		return l, errors.New("the authorization server does not offer PKCE with S256")
	}
	client := oauth2.Config{ClientID: u.ClientID, RedirectURL: redirect, Scopes: slices.Clone(u.Scopes),
		Endpoint: oauth2.Endpoint{AuthURL: cmp.Or(u.Endpoints.Authorize, meta.AuthorizationEndpoint)}}
	if slices.Contains(meta.ScopesSupported, offline) && !slices.Contains(client.Scopes, offline) {
		client.Scopes = append(client.Scopes, offline)
	}
	verifier := oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if u.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", u.Resource))
	}
	address := client.AuthCodeURL(rand.Text(), options...)
	if _, err := u.admit(address); err != nil {
		return l, err
	}
	page, _ := url.Parse(address)
	query, err := browse(page) // Its state has been compared by then.
	if err = cmp.Or(err, refusal(query)); err != nil {
		return l, err
	}
	if from := query.Get("iss"); meta.Issuer != "" && from != meta.Issuer && (from != "" || meta.AuthorizationResponseIssParameterSupported) {
		return l, fmt.Errorf("the browser came back from the issuer %.200q, which does not match %s", from, meta.Issuer)
	}
	token, err := k.ask(ctx, u, l, nil, url.Values{"grant_type": {"authorization_code"}, "code": {query.Get("code")}, "redirect_uri": {redirect}, "code_verifier": {verifier}})
	if err != nil {
		return l, err
	}
	return l.with(token, k.Now()), nil
}
