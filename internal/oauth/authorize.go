package oauth

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// authorize runs the SDK's flow: discovery, registration, PKCE, and the checks of state and
// issuer. Browse shows a person a page, and gives the query that their browser came back with.
func (k *Keeper) authorize(ctx context.Context, u Upstream, redirect string, browse func(*url.URL) (url.Values, error)) (login, error) {
	if u.Direct {
		return k.authorizeDirectly(ctx, u, redirect, browse)
	}
	l := login{Terms: u.terms()}
	config := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect, Client: k.client(u), RequestRefreshToken: true, AcceptUnadvertisedIss: true}
	metadata := &overhearing{RoundTripper: config.Client.Transport}
	config.Client.Transport = metadata
	if u.Scopes != nil {
		config.ScopeFilter = func([]string) []string { return append([]string{}, u.Scopes...) }
	}
	config.AuthorizationCodeFetcher = func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		if _, err := u.admit(args.URL); err != nil {
			return nil, err
		}
		page, _ := url.Parse(args.URL)
		l.Resource = page.Query().Get("resource")
		query, err := browse(page)
		if err != nil {
			return nil, err
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, refusal(query)
	}
	config.NewTokenSource = func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		l = l.with(token, k.Now())
		if l.TokenURL, l.Style, l.ClientID = client.Endpoint.TokenURL, style(client), client.ClientID; u.ClientID == "" {
			l.ClientSecret = client.ClientSecret
		}
		if metadata.heard.Token == l.TokenURL {
			l.RevokeURL = metadata.heard.Revoke
		}
		return oauth2.StaticTokenSource(token), nil
	}
	if err := u.identify(ctx, config); err != nil {
		return l, err
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return l, err
	}
	request, header, err := challenge(ctx, config.Client, u.URL)
	if err == nil {
		// An upstream may answer a ping from anyone, and still publish where to log in.
		err = handler.Authorize(ctx, request, &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody})
	}
	return l, err
}

func (u Upstream) identify(ctx context.Context, config *auth.AuthorizationCodeHandlerConfig) error {
	if u.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Behest", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}}}
		return nil
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: u.ClientID, Issuer: u.Issuer}
	secret, err := u.Secret(ctx)
	if secret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: secret}
	}
	return err
}

// style is never left for the library to detect, which it does by sending a refresh token twice.
func style(client *oauth2.Config) oauth2.AuthStyle {
	switch {
	case client.ClientSecret == "":
		return oauth2.AuthStyleInParams
	case client.Endpoint.AuthStyle == oauth2.AuthStyleAutoDetect:
		return oauth2.AuthStyleInHeader
	}
	return client.Endpoint.AuthStyle
}

// challenge pings the upstream with no token, for the header that says where to get one.
func challenge(ctx context.Context, client *http.Client, address string) (*http.Request, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return nil, nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	return request, response.Header, response.Body.Close()
}
