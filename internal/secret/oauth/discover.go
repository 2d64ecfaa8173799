package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// target is where to log in, and what to ask for there.
type target struct {
	server oauthex.AuthServerMeta
	// resource is the RFC 8707 indicator, or empty.
	resource string
	scopes   []string
}

// discover finds an upstream's authorization server.
func (k *Keeper) discover(ctx context.Context, u Upstream) (*target, error) {
	find := askUpstream
	if u.Direct {
		find = followSettings
	}
	t, err := find(ctx, k.client(u), u)
	if err != nil {
		return nil, err
	}
	// Entra ID takes a token's audience from its scopes, and refuses a resource that differs. The
	// resource stays where the upstream chose the scopes, so that it cannot choose another API's.
	if isEntra(t.server) && u.Scopes != nil && (!u.Direct || u.Resource == u.URL) {
		t.resource = ""
	}
	return t, nil
}

// followSettings takes the operator's word. A token endpoint that they wrote stands in for the metadata.
func followSettings(ctx context.Context, client *http.Client, u Upstream) (*target, error) {
	t := &target{server: oauthex.AuthServerMeta{Issuer: u.Issuer}, resource: u.Resource, scopes: u.Scopes}
	if u.Endpoints.Token == "" {
		server, err := serverMetadata(ctx, client, u.Issuer)
		if err != nil {
			return nil, err
		}
		if server == nil {
			return nil, fmt.Errorf("%s publishes no metadata; give its endpoints under auth", u.Issuer)
		}
		t.server = *server
	}
	t.server.AuthorizationEndpoint = cmp.Or(u.Endpoints.Authorize, t.server.AuthorizationEndpoint)
	t.server.TokenEndpoint = cmp.Or(u.Endpoints.Token, t.server.TokenEndpoint)
	return t, nil
}

// askUpstream follows the discovery of the MCP specification.
func askUpstream(ctx context.Context, client *http.Client, u Upstream) (*target, error) {
	params, err := challenge(ctx, client, u.URL)
	if err != nil {
		return nil, err
	}
	described, err := resourceMetadata(ctx, client, u.URL, params["resource_metadata"])
	if err != nil {
		return nil, err
	}
	issuer, err := u.chooseIssuer(ctx, described.AuthorizationServers)
	if err != nil {
		return nil, err
	}
	server, err := serverMetadata(ctx, client, issuer)
	switch {
	case err != nil:
		return nil, err
	case server == nil:
		// These are the paths that the specification of 2025-03-26 gives to a server with no metadata.
		base := strings.TrimSuffix(issuer, "/")
		server = &oauthex.AuthServerMeta{
			Issuer:                issuer,
			AuthorizationEndpoint: base + "/authorize",
			TokenEndpoint:         base + "/token",
			RegistrationEndpoint:  base + "/register",
		}
	case len(server.CodeChallengeMethodsSupported) == 0 && !isEntra(*server):
		// Entra ID has PKCE, and does not say so.
		return nil, errors.New("the authorization server does not say that it offers PKCE; if it does, give its endpoints under auth")
	}
	t := &target{server: *server, resource: described.Resource, scopes: u.Scopes}
	if t.scopes == nil {
		t.scopes = strings.Fields(cmp.Or(params["scope"], strings.Join(described.ScopesSupported, " ")))
	}
	return t, nil
}

// chooseIssuer picks one of the authorization servers that an upstream names. An upstream never chooses who is given a configured secret.
func (u Upstream) chooseIssuer(ctx context.Context, named []string) (string, error) {
	if len(named) == 0 {
		return "", errors.New("the upstream's metadata names no authorization server")
	}
	if u.Issuer == "" {
		secret, err := u.Secret(ctx)
		if err != nil {
			return "", err
		}
		if secret != "" {
			return "", fmt.Errorf("the client's secret goes only to an issuer that auth names; "+
				"if you registered the client at %.200q, add that as issuer", named[0])
		}
		return named[0], nil
	}
	if !slices.ContainsFunc(named, func(issuer string) bool { return sameAddress(issuer, u.Issuer) }) {
		return "", fmt.Errorf("the upstream names the issuer %.200q, which does not match %s; "+
			"to log in there all the same, add resource: %s to auth", named[0], u.Issuer, u.URL)
	}
	return u.Issuer, nil
}

// challenge pings the upstream with no token, and gives the parameters of its bearer challenge.
// There may be none: an upstream may answer a ping from anyone, and still publish where to log in.
func challenge(ctx context.Context, client *http.Client, address string) (map[string]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	challenges, err := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
	if err != nil {
		return nil, fmt.Errorf("the upstream's WWW-Authenticate header cannot be read: %w", err)
	}
	params := map[string]string{}
	for _, c := range challenges {
		if strings.EqualFold(c.Scheme, "Bearer") {
			params["scope"] = cmp.Or(params["scope"], c.Params["scope"])
			params["resource_metadata"] = cmp.Or(c.Params["resource_metadata"], params["resource_metadata"])
		} else {
			params["resource_metadata"] = cmp.Or(params["resource_metadata"], c.Params["resource_metadata"])
		}
	}
	return params, nil
}

// resourceMetadata follows RFC 9728, and passes over a document about any other resource.
// An upstream that publishes none is its own authorization server.
func resourceMetadata(ctx context.Context, client *http.Client, upstream, hinted string) (*oauthex.ProtectedResourceMetadata, error) {
	address, err := url.Parse(upstream)
	if err != nil {
		return nil, err
	}
	origin := address.Scheme + "://" + address.Host
	wellKnown := origin + "/.well-known/oauth-protected-resource"
	bare, _, _ := strings.Cut(upstream, "?")
	for _, place := range []string{hinted, wellKnown + address.RequestURI(), wellKnown} {
		var described oauthex.ProtectedResourceMetadata
		found, err := getDocument(ctx, client, place, &described)
		if err != nil || !found {
			continue
		}
		about := described.Resource
		if sameAddress(about, upstream) || sameAddress(about, bare) || place == wellKnown && sameAddress(about, origin) {
			return &described, nil
		}
	}
	return &oauthex.ProtectedResourceMetadata{Resource: upstream, AuthorizationServers: []string{origin}}, nil
}

// serverMetadata follows RFC 8414 and then OpenID Connect Discovery. It gives nil if the issuer publishes neither.
func serverMetadata(ctx context.Context, client *http.Client, issuer string) (*oauthex.AuthServerMeta, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return nil, err
	}
	const oauth = "/.well-known/oauth-authorization-server"
	const openID = "/.well-known/openid-configuration"
	origin := address.Scheme + "://" + address.Host
	path := strings.TrimSuffix(address.EscapedPath(), "/")
	for _, place := range slices.Compact([]string{oauth + path, openID + path, path + openID}) {
		var server oauthex.AuthServerMeta
		found, err := getDocument(ctx, client, origin+place, &server)
		if err != nil {
			return nil, err
		}
		if !found || server.Issuer == "" {
			continue
		}
		if !sameAddress(server.Issuer, issuer) && !isEntraAlias(server, address) {
			return nil, fmt.Errorf("the metadata names the issuer %.200q, which does not match %s", server.Issuer, issuer)
		}
		return &server, nil
	}
	return nil, nil
}

// getDocument reads a JSON document. A page that is no JSON is not found, since many sites serve their front page at every path.
func getDocument(ctx context.Context, client *http.Client, address string, into any) (found bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests {
		return false, fmt.Errorf("%.200q answered %d", address, response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return false, err
	}
	if response.StatusCode != http.StatusOK || !json.Valid(text) {
		return false, nil
	}
	if err := json.Unmarshal(text, into); err != nil {
		return false, fmt.Errorf("the metadata at %.200q cannot be read: %w", address, err)
	}
	return true, nil
}

func sameAddress(a, b string) bool {
	return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
}
