package config

import (
	"regexp"
	"slices"
	"strings"

	"behest/internal/load/syntax"
)

// Auth says how to log in to an MCP server or an HTTP API. With no ClientID, Behest registers itself.
type Auth struct {
	ClientID string `json:"ClientID"`
	Issuer   string `json:"Issuer"`
	// ClientSecret is credential://NAME, or empty.
	ClientSecret string   `json:"ClientSecret"`
	Scopes       []string `json:"Scopes"`
	// Params are a provider's own parameters. An empty one is left out.
	Params map[string]string `json:"Params,omitempty"`

	// Direct means that Issuer or Endpoints say where to log in, and the upstream is not asked.
	Direct    bool      `json:"Direct,omitempty"`
	Endpoints Endpoints `json:"Endpoints,omitzero"`
	Resource  string    `json:"Resource,omitempty"`
	// Unattended is the flow client_credentials.
	Unattended bool `json:"Unattended,omitempty"`
	// GrantTokens is per_grant. It is left out of the text, since it does not change whose account is reached.
	GrantTokens *GrantTokens `json:"-"`
}

// Endpoints are an authorization server's.
type Endpoints struct {
	Authorize string `json:"Authorize"`
	Token     string `json:"Token"`
	Revoke    string `json:"Revoke"`
}

// Auth is nil unless the connector uses OAuth.
func (c *Connector) Auth() *Auth {
	switch {
	case c.MCP != nil:
		return c.MCP.Auth
	case c.HTTP != nil:
		return c.HTTP.Auth
	}
	return nil
}

const clientCredentials = "client_credentials"

var wholeCredential = regexp.MustCompile(`^credential://[A-Za-z0-9_-]+$`)

// auth reads the auth of an mcp or an http.
func (r *reader) auth(upstream *syntax.Node) *Auth {
	n := upstream.Get("auth")
	if !r.Object(n, "client_id", "client_secret", "issuer", "scopes", "endpoints", "resource", "flow", "params", "per_grant") {
		return nil
	}
	a := &Auth{
		ClientID:     r.Text(n.Get("client_id")),
		ClientSecret: r.Text(n.Get("client_secret")),
		Issuer:       r.address(n.Get("issuer")),
		Scopes:       r.Texts(n.Get("scopes")),
		Resource:     r.Text(n.Get("resource")),
		Unattended:   r.Choice(n.Get("flow"), "authorization_code", clientCredentials) == clientCredentials,
		Endpoints:    r.endpoints(n.Get("endpoints")),
	}
	a.Direct = upstream.Name == "http" || a.Unattended || a.Endpoints.Token != "" || a.Endpoints.Authorize != "" || a.Resource != ""
	if a.Direct && a.Resource == "" && upstream.Name == "mcp" {
		a.Resource = r.Text(upstream.Get("url"))
	}
	if a.Resource == "none" {
		a.Resource = ""
	}
	a.Params = r.loginParams(n.Get("params"))
	r.checkClient(n, a)
	r.checkPublic(upstream)
	for _, header := range r.Pairs(upstream.Get("headers")) {
		if strings.EqualFold(header.Name, "Authorization") {
			r.Fail(header, "remove this header, or auth", "auth sets the header Authorization")
		}
	}
	return a
}

func (r *reader) endpoints(n *syntax.Node) Endpoints {
	if !r.Object(n, "authorize", "token", "revoke") {
		return Endpoints{}
	}
	return Endpoints{
		Authorize: r.address(n.Get("authorize")),
		Token:     r.address(n.Get("token")),
		Revoke:    r.address(n.Get("revoke")),
	}
}

// checkClient refuses settings with which no login could succeed, and a secret that is written out.
func (r *reader) checkClient(n *syntax.Node, a *Auth) {
	if a.ClientSecret != "" && !wholeCredential.MatchString(a.ClientSecret) {
		r.Fail(n.Get("client_secret"), storeSecret, "a client's secret belongs in the vault")
	}
	switch {
	case a.ClientID == "" && (a.ClientSecret != "" || a.Issuer != ""):
		r.Fail(n, "add client_id", "client_secret and issuer belong to a client that was registered beforehand")
	case a.Direct && (a.ClientID == "" || a.Issuer == "" && a.Endpoints.Token == ""):
		r.Fail(n, "add client_id, and issuer or endpoints: {authorize, token, revoke}",
			"auth does not say where to log in, and as which client")
	case a.Unattended && a.ClientSecret == "":
		r.Fail(n, "add client_secret", "the flow %s needs the client's secret", clientCredentials)
	case !a.Unattended && a.Endpoints.Token != "" && a.Endpoints.Authorize == "":
		r.Fail(n.Get("endpoints"), "add authorize",
			"with a token endpoint no metadata is read, so a person would have no page to log in at")
	}
}

// checkPublic refuses a credential in any setting that a login shows to the browser.
func (r *reader) checkPublic(upstream *syntax.Node) {
	auth := upstream.Get("auth")
	endpoints := auth.Get("endpoints")
	shown := []*syntax.Node{
		upstream.Get("url"),
		auth.Get("client_id"), auth.Get("issuer"), auth.Get("resource"),
		endpoints.Get("authorize"), endpoints.Get("token"), endpoints.Get("revoke"),
	}
	for _, n := range shown {
		if holdsCredential(r.Text(n)) {
			r.Fail(n, "write it out", "a login shows %s to the browser, so it cannot hold a credential", n.Name)
		}
	}
}

// ownParams are the parameters of a login that Behest sets itself.
var ownParams = []string{
	"client_id", "client_secret", "code_challenge", "code_challenge_method", "grant_type",
	"redirect_uri", "resource", "response_type", "scope", "state",
}

func (r *reader) loginParams(n *syntax.Node) map[string]string {
	if n == nil {
		return nil
	}
	params := map[string]string{}
	for _, param := range r.Pairs(n) {
		text := ""
		if param.Value != "" {
			text = r.Text(param)
		}
		switch {
		case slices.Contains(ownParams, param.Name):
			r.Fail(param, "remove it; auth has keys for the client, the scopes and the resource",
				"Behest sets the parameter %s itself", param.Name)
		case holdsCredential(text):
			r.Fail(param, "write it out", "a login shows its params to the browser, so they cannot hold a credential")
		}
		params[param.Name] = text
	}
	return params
}
