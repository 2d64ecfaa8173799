package config

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/load/syntax"
)

// GrantTokens says how to get tokens for one tree.
type GrantTokens struct {
	By, Audience string
	// Scopes holds those of each operation; "*" holds those of every operation not named.
	Scopes map[string][]string
	// Probe is the whole name of a read, or empty.
	Probe     string
	ProbeArgs map[string]any
}

// GrantTokens is nil unless the connector has tokens for single grants.
func (c *Connector) GrantTokens() *GrantTokens {
	if c.Auth() == nil {
		return nil
	}
	return c.Auth().GrantTokens
}

// perGrant reads a connector's per_grant, once its operations' traits are known.
func (r *reader) perGrant(connector *syntax.Node) {
	c := r.config.Connectors[connector.Name]
	a := c.Auth()
	n := cmp.Or(connector.Get("mcp").Get("auth").Get("per_grant"), connector.Get("http").Get("auth").Get("per_grant"))
	if a == nil || !r.Object(n, "by!", "scopes", "audience", "probe") {
		return
	}
	tokens := &GrantTokens{
		By:       r.Choice(n.Get("by"), "exchange", "refresh", clientCredentials),
		Audience: r.Text(n.Get("audience")),
		Scopes:   map[string][]string{},
	}
	a.GrantTokens = tokens
	c.PerGrant = true
	switch {
	case tokens.By == "refresh" && a.Unattended, tokens.By == clientCredentials && !a.Unattended:
		r.Fail(n.Get("by"), "use exchange, or the way that goes with auth's flow", "this login cannot give a token by %s", tokens.By)
	case tokens.Audience != "" && tokens.By != "exchange":
		r.Fail(n.Get("audience"), "remove it", "only an exchange takes an audience")
	}
	for _, op := range r.Pairs(n.Get("scopes")) {
		tokens.Scopes[op.Name] = r.operationScopes(op, connector.Name)
		if tokens.By == "refresh" && a.Scopes != nil {
			r.checkNarrows(op, tokens.Scopes[op.Name], splitScopes(a.Scopes))
		}
	}
	r.probe(n.Get("probe"), connector.Name, tokens)
}

// splitScopes gives one scope an item, where an item may have held several with spaces between them.
func splitScopes(written []string) []string { return strings.Fields(strings.Join(written, " ")) }

func (r *reader) operationScopes(op *syntax.Node, connector string) []string {
	if name := connector + "." + op.Name; op.Name != "*" && !operation.IsMethod(name) {
		r.grants.Operation(op, name)
	}
	scopes := splitScopes(r.Texts(op))
	if len(scopes) == 0 {
		r.Fail(op, "name at least one", "a token asked for with no scopes has all of the login's")
	}
	return scopes
}

func (r *reader) checkNarrows(op *syntax.Node, scopes, login []string) {
	for _, scope := range scopes {
		if !slices.Contains(login, scope) {
			r.Fail(op, "add it to auth's scopes", "a refresh can only narrow a login, which lacks the scope %s", scope)
		}
	}
}

// probe reads the call by which a revoked token is shown to be dead.
func (r *reader) probe(n *syntax.Node, connector string, into *GrantTokens) {
	name := n
	if n.IsMap() {
		r.Object(n, "op!", "args")
		name = n.Get("op")
	}
	short := strings.TrimPrefix(r.Text(name), connector+".")
	if short == "" {
		return
	}
	into.Probe = connector + "." + short
	into.ProbeArgs = map[string]any{}
	for _, arg := range r.Pairs(n.Get("args")) {
		into.ProbeArgs[arg.Name] = arg.Value
	}
	op := r.grants.Operation(name, into.Probe)
	if r.config.Connectors[connector].Traits(short).Effect != operation.Read {
		r.Fail(name, "give it effect: read, if it changes nothing", "%s is not a read, so it cannot be a probe", into.Probe)
		return
	}
	if op == nil {
		return
	}
	if err := op.Input.Check(into.ProbeArgs); err != nil {
		r.Fail(n, "write probe: {op: NAME, args: {…}}", "the probe's arguments do not fit %s: %v", into.Probe, err)
	}
}
