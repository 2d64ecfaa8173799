package load

import (
	"regexp"
	"strings"

	"behest/internal/kernel/act"
)

// Auth says how to log in to an MCP server. With no ClientID, Behest registers itself.
type Auth struct {
	ClientID, Issuer string
	// ClientSecret is credential://NAME, or empty.
	ClientSecret string
	Scopes       []string
}

var wholeCredential = regexp.MustCompile(`^credential://[A-Za-z0-9_-]+$`)

func (g *grants) auth(mcp *node) *Auth {
	n := mcp.get("auth")
	if !g.object(n, "client_id", "client_secret", "issuer", "scopes") {
		return nil
	}
	a := &Auth{ClientID: g.text(n.get("client_id")), ClientSecret: g.text(n.get("client_secret")), Issuer: g.address(n.get("issuer")), Scopes: g.texts(n.get("scopes"))}
	if a.ClientSecret != "" && !wholeCredential.MatchString(a.ClientSecret) {
		g.fail(n.get("client_secret"), "store it with `behest credential set NAME`, and write credential://NAME", "a client's secret belongs in the vault")
	}
	if a.ClientID == "" && (a.ClientSecret != "" || a.Issuer != "") {
		g.fail(n, "add client_id", "client_secret and issuer belong to a client that was registered beforehand")
	}
	for _, public := range []*node{mcp.get("url"), n.get("client_id"), n.get("issuer")} {
		if strings.Contains(g.text(public), "credential://") {
			g.fail(public, "write it out", "a login shows %s to the browser, so it cannot hold a credential", public.name)
		}
	}
	for _, header := range g.pairs(mcp.get("headers")) {
		if strings.EqualFold(header.name, "Authorization") {
			g.fail(header, "remove this header, or auth", "auth sets the header Authorization")
		}
	}
	return a
}

func (g *grants) upstreamSandbox(mcp *node) *act.Sandbox {
	s := g.sandbox(mcp.get("sandbox"))
	for _, arg := range g.list(mcp.get("args")) {
		if s != nil && strings.Contains(g.setting(arg), "credential://") {
			g.fail(arg, "give it in env", "a command line can be read from outside the sandbox, so it cannot hold a credential")
		}
	}
	return s
}
