package load

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
)

// Connector is one system's settings. A built-in one has none of MCP, HTTP and Model.
type Connector struct {
	MCP   *MCP
	HTTP  *HTTP
	Model *Model
	// Line is where it is written.
	Line   int
	Domain string
	// Account names the account behind it. While that stays the same, no edit counts as repointing it.
	Account string
	// PerGrant means that its provider issues a credential for each tree.
	PerGrant bool
	Signals  *Signals
	// At most Rate calls begin in any Per, and at most Parallel are in flight. Zero is no limit.
	Rate, Parallel int
	Per            time.Duration
	// Operations holds traits by name; "*" holds those of every operation not named.
	Operations map[string]operation.Traits
}

// MCP says how to reach an MCP server: by Command, or by URL. Any value but the
// command and its folder may hold credential://NAME.
//
// A digest of its JSON is stored with the server's list of tools, so a new field must be omitted when it is unset.
type MCP struct {
	Command string `json:"Command"`
	// Dir is the cwd that is written. With none it is the file's own folder, or empty if there is a Sandbox.
	Dir string `json:"Dir"`
	// DirGiven means that cwd is written.
	DirGiven bool              `json:"-"`
	Args     []string          `json:"Args"`
	Env      map[string]string `json:"Env"`
	URL      string            `json:"URL"`
	Headers  map[string]string `json:"Headers"`
	// Auth goes with a URL, and Sandbox with a command.
	Auth    *Auth        `json:"Auth"`
	Sandbox *act.Sandbox `json:"Sandbox"`
	// Log keeps what the command writes to standard error, which may quote calls, in the server's log.
	Log bool `json:"Log"`
	// Shared gives all trees one process or session of the server, in place of one each.
	Shared bool `json:"Shared,omitempty"`
}

var (
	connectorName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	reservedNames = []string{"behest"}
	settingName   = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

func (g *grants) connector(n *node) *Connector {
	if !connectorName.MatchString(n.name) || slices.Contains(reservedNames, n.name) {
		g.fail(n, "use up to 32 of a-z, 0-9 and -, and none of "+strings.Join(reservedNames, ", "), "%q cannot be the name of a connector", n.name)
	}
	keys, sorts := []string{"domain", "account", "operations", "rate", "parallel", "shared_signals"}, []string{"mcp", "http", "model"}
	if slices.Contains([]string{Files, Web, Net, Memory}, n.name) {
		g.object(n, keys...)
	} else if g.object(n, append(keys, sorts...)...) {
		g.oneKey(n, sorts...)
	}
	c := &Connector{Line: n.line, Domain: g.text(n.get("domain")), Account: g.text(n.get("account")), Parallel: g.count(n.get("parallel"), 1, 10_000), Per: time.Second,
		MCP: g.mcp(n.get("mcp")), HTTP: g.http(n.get("http"), n.get("operations")), Model: g.model(n.get("model")), Signals: g.sharedSignals(n.get("shared_signals"))}
	rate := n.get("rate")
	if rate.isMap() && g.object(rate, "max!", "per!") {
		rate, c.Per = rate.get("max"), g.period(rate.get("per"))
	}
	c.Rate = g.count(rate, 1, 100_000)
	return c
}

func (g *grants) mcp(n *node) *MCP {
	keys := []string{"command!", "args", "env", "cwd", "sandbox", "log", "shared"}
	if n.get("url") != nil {
		keys = []string{"url!", "headers", "auth", "shared"}
	}
	if !g.object(n, keys...) {
		return nil
	}
	m := &MCP{Command: g.text(n.get("command")), Dir: constraint.Absolute(g.dir(), g.text(n.get("cwd"))),
		Env: g.settings(n.get("env")), URL: g.address(n.get("url")), Headers: g.settings(n.get("headers")), Log: g.flag(n.get("log")), Auth: g.auth(n), Sandbox: g.upstreamSandbox(n)}
	m.Shared = g.flag(n.get("shared"))
	m.DirGiven = n.get("cwd") != nil
	if m.Sandbox != nil && !m.DirGiven {
		m.Dir = ""
	}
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
