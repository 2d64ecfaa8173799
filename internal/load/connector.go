package load

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
)

// MCP says how to reach an MCP server: by Command, or by URL. Any value but the
// command and its folder may hold credential://NAME.
type MCP struct {
	Command, Dir string
	Args         []string
	Env          map[string]string
	URL          string
	Headers      map[string]string
}

var (
	connectorName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	reservedNames = []string{"behest", "web", "net", "memory"}
	settingName   = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

func (g *grants) connector(n *node) *Connector {
	if !connectorName.MatchString(n.name) || slices.Contains(reservedNames, n.name) {
		g.fail(n, "use up to 32 of a-z, 0-9 and -, and none of "+strings.Join(reservedNames, ", "), "%q cannot be the name of a connector", n.name)
	}
	keys := []string{"domain", "operations"}
	if n.name != Files {
		keys = append(keys, "mcp!")
	}
	g.object(n, keys...)
	return &Connector{Domain: g.text(n.get("domain")), MCP: g.mcp(n.get("mcp"))}
}

func (g *grants) mcp(n *node) *MCP {
	keys := []string{"command!", "args", "env", "cwd"}
	if n.get("url") != nil {
		keys = []string{"url!", "headers"}
	}
	if !g.object(n, keys...) {
		return nil
	}
	m := &MCP{Command: g.text(n.get("command")), Dir: constraint.Absolute(g.dir(), g.text(n.get("cwd"))),
		Env: g.settings(n.get("env")), URL: g.address(n.get("url")), Headers: g.settings(n.get("headers"))}
	if filepath.Base(m.Command) != m.Command && m.Command != "" {
		m.Command = constraint.Absolute(g.dir(), m.Command)
	}
	for _, arg := range g.list(n.get("args")) {
		m.Args = append(m.Args, g.setting(arg))
	}
	return m
}

func (g *grants) address(n *node) string {
	text := g.text(n)
	if u, err := url.Parse(text); text != "" && !strings.HasPrefix(text, "credential://") && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		g.wrong(n, "an http or https URL", "https://tools.example/mcp")
	}
	return text
}

func (g *grants) settings(n *node) map[string]string {
	all := map[string]string{}
	for _, field := range g.pairs(n) {
		if all[field.name] = g.setting(field); !settingName.MatchString(field.name) {
			g.fail(field, "use letters, digits, _ and -", "%q cannot be a name in %s", field.name, n.name)
		}
	}
	return all
}

// setting takes any scalar, since a process sees a port or a flag as text.
func (g *grants) setting(n *node) string {
	if kind := value.Kind(n.v); kind == "null" || kind == "a list" || kind == "an object" {
		g.wrong(n, "text", `"some text" or "credential://NAME"`)
	}
	return expr.AsText(n.v)
}
