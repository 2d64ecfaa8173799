package load

import (
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/operation"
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
	// Lending is per_grant. It is left out of the text, since it does not change whose account is reached.
	Lending *Lending `json:"-"`
}

// Endpoints are an authorization server's.
type Endpoints struct {
	Authorize string `json:"Authorize"`
	Token     string `json:"Token"`
	Revoke    string `json:"Revoke"`
}

// Lending says how to get tokens for one tree.
type Lending struct {
	By, Audience string
	// Scopes holds those of each operation; "*" holds those of every operation not named.
	Scopes map[string][]string
	// Probe is the whole name of a read, or empty.
	Probe     string
	ProbeArgs map[string]any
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

// Lending is nil unless the connector has tokens for single grants.
func (c *Connector) Lending() *Lending {
	if c.Auth() == nil {
		return nil
	}
	return c.Auth().Lending
}

const clientCredentials = "client_credentials"

var wholeCredential = regexp.MustCompile(`^credential://[A-Za-z0-9_-]+$`)

// auth reads the auth of an mcp or an http.
func (g *grants) auth(upstream *node) *Auth {
	n := upstream.get("auth")
	if !g.object(n, "client_id", "client_secret", "issuer", "scopes", "endpoints", "resource", "flow", "params", "per_grant") {
		return nil
	}
	a := &Auth{ClientID: g.text(n.get("client_id")), ClientSecret: g.text(n.get("client_secret")), Issuer: g.address(n.get("issuer")), Scopes: g.texts(n.get("scopes")),
		Resource: g.text(n.get("resource")), Unattended: g.choice(n.get("flow"), "authorization_code", clientCredentials) == clientCredentials}
	ends := n.get("endpoints")
	if g.object(ends, "authorize", "token", "revoke") {
		a.Endpoints = Endpoints{g.address(ends.get("authorize")), g.address(ends.get("token")), g.address(ends.get("revoke"))}
	}
	a.Direct = upstream.name == "http" || a.Unattended || a.Endpoints.Token != "" || a.Endpoints.Authorize != "" || a.Resource != ""
	if a.Direct && a.Resource == "" && upstream.name == "mcp" {
		a.Resource = g.text(upstream.get("url"))
	}
	if a.Resource == "none" {
		a.Resource = ""
	}
	a.Params = g.loginParams(n.get("params"))
	if a.ClientSecret != "" && !wholeCredential.MatchString(a.ClientSecret) {
		g.fail(n.get("client_secret"), "store it with `behest credential set NAME`, and write credential://NAME", "a client's secret belongs in the vault")
	}
	switch {
	case a.ClientID == "" && (a.ClientSecret != "" || a.Issuer != ""):
		g.fail(n, "add client_id", "client_secret and issuer belong to a client that was registered beforehand")
	case a.Direct && (a.ClientID == "" || a.Issuer == "" && a.Endpoints.Token == ""):
		g.fail(n, "add client_id, and issuer or endpoints: {authorize, token, revoke}", "auth does not say where to log in, and as which client")
	case a.Unattended && a.ClientSecret == "":
		g.fail(n, "add client_secret", "the flow %s needs the client's secret", clientCredentials)
	case !a.Unattended && a.Endpoints.Token != "" && a.Endpoints.Authorize == "":
		g.fail(ends, "add authorize", "with a token endpoint no metadata is read, so a person would have no page to log in at")
	}
	for _, public := range []*node{upstream.get("url"), n.get("client_id"), n.get("issuer"), n.get("resource"), ends.get("authorize"), ends.get("token"), ends.get("revoke")} {
		if strings.Contains(g.text(public), "credential://") {
			g.fail(public, "write it out", "a login shows %s to the browser, so it cannot hold a credential", public.name)
		}
	}
	for _, header := range g.pairs(upstream.get("headers")) {
		if strings.EqualFold(header.name, "Authorization") {
			g.fail(header, "remove this header, or auth", "auth sets the header Authorization")
		}
	}
	return a
}

// ownParams are the parameters of a login that Behest sets itself.
var ownParams = []string{"client_id", "client_secret", "code_challenge", "code_challenge_method", "grant_type", "redirect_uri", "resource", "response_type", "scope", "state"}

func (g *grants) loginParams(n *node) map[string]string {
	if n == nil {
		return nil
	}
	params := map[string]string{}
	for _, param := range g.pairs(n) {
		text := ""
		if param.v != "" {
			text = g.text(param)
		}
		if slices.Contains(ownParams, param.name) {
			g.fail(param, "remove it; auth has keys for the client, the scopes and the resource", "Behest sets the parameter %s itself", param.name)
		} else if strings.Contains(text, "credential://") {
			g.fail(param, "write it out", "a login shows its params to the browser, so they cannot hold a credential")
		}
		params[param.name] = text
	}
	return params
}

// lending reads a connector's per_grant, once its operations' traits are known.
func (g *grants) lending(connector *node) {
	c := g.config.Connectors[connector.name]
	a, n := c.Auth(), connector.get("mcp").get("auth").get("per_grant")
	if n == nil {
		n = connector.get("http").get("auth").get("per_grant")
	}
	if a == nil || !g.object(n, "by!", "scopes", "audience", "probe") {
		return
	}
	l := &Lending{By: g.choice(n.get("by"), "exchange", "refresh", clientCredentials), Audience: g.text(n.get("audience")), Scopes: map[string][]string{}}
	a.Lending, c.PerGrant = l, true
	switch {
	case l.By == "refresh" && a.Unattended, l.By == clientCredentials && !a.Unattended:
		g.fail(n.get("by"), "use exchange, or the way that goes with auth's flow", "this login cannot give a token by %s", l.By)
	case l.Audience != "" && l.By != "exchange":
		g.fail(n.get("audience"), "remove it", "only an exchange takes an audience")
	}
	for _, op := range g.pairs(n.get("scopes")) {
		if op.name != "*" && !operation.IsMethod(connector.name+"."+op.name) {
			g.operation(op, connector.name+"."+op.name)
		}
		scopes := strings.Fields(strings.Join(g.texts(op), " "))
		if l.Scopes[op.name] = scopes; len(scopes) == 0 {
			g.fail(op, "name at least one", "a token asked for with no scopes has all of the login's")
		}
		for _, scope := range scopes {
			if login := strings.Fields(strings.Join(a.Scopes, " ")); l.By == "refresh" && a.Scopes != nil && !slices.Contains(login, scope) {
				g.fail(op, "add it to auth's scopes", "a refresh can only narrow a login, which lacks the scope %s", scope)
			}
		}
	}
	g.probe(n.get("probe"), connector.name, l)
}

func (g *grants) probe(n *node, connector string, l *Lending) {
	name, args := n, n.get("args")
	if n.isMap() && g.object(n, "op!", "args") {
		name = n.get("op")
	}
	short := strings.TrimPrefix(g.text(name), connector+".")
	if short == "" {
		return
	}
	l.Probe, l.ProbeArgs = connector+"."+short, map[string]any{}
	for _, arg := range g.pairs(args) {
		l.ProbeArgs[arg.name] = arg.v
	}
	op := g.operation(name, l.Probe)
	if g.config.Connectors[connector].Traits(short).Effect != operation.Read {
		g.fail(name, "give it effect: read, if it changes nothing", "%s is not a read, so it cannot be a probe", l.Probe)
	} else if op != nil {
		if err := op.Input.Check(l.ProbeArgs); err != nil {
			g.fail(n, "write probe: {op: NAME, args: {…}}", "the probe's arguments do not fit %s: %v", l.Probe, err)
		}
	}
}
