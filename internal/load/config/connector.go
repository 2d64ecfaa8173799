package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/load/syntax"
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

var (
	connectorName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	reservedNames = []string{"behest"}
	builtIn       = []string{Files, Web, Net, Memory}
	// connectorKinds are the keys of which each other connector has one.
	connectorKinds = []string{"mcp", "http", "model"}
)

func (r *reader) connectors(n *syntax.Node) {
	all := r.config.Connectors
	nodes := r.Pairs(n)
	for _, one := range nodes {
		all[one.Name] = r.connector(one)
	}
	// Traits may speak of any connector, so they are read once all are named.
	for _, one := range nodes {
		all[one.Name].Operations = r.operations(one)
		r.perGrant(one)
		r.checkChoices(one, nodes)
	}
	all[Net].Operations = netTraits(all[Net].Operations)
}

func (r *reader) connector(n *syntax.Node) *Connector {
	if !connectorName.MatchString(n.Name) || slices.Contains(reservedNames, n.Name) {
		hint := "use up to 32 of a-z, 0-9 and -, and none of " + strings.Join(reservedNames, ", ")
		r.Fail(n, hint, "%q cannot be the name of a connector", n.Name)
	}
	keys := []string{"domain", "account", "operations", "rate", "parallel", "shared_signals"}
	if slices.Contains(builtIn, n.Name) {
		r.Object(n, keys...)
	} else if r.Object(n, append(keys, connectorKinds...)...) {
		r.OneKey(n, connectorKinds...)
	}
	c := &Connector{
		Line:     n.Line,
		Domain:   r.Text(n.Get("domain")),
		Account:  r.Text(n.Get("account")),
		Parallel: r.Count(n.Get("parallel"), 1, 10_000),
		Per:      time.Second,
		MCP:      r.mcp(n.Get("mcp")),
		HTTP:     r.http(n.Get("http"), n.Get("operations")),
		Model:    r.model(n.Get("model")),
		Signals:  r.sharedSignals(n.Get("shared_signals")),
	}
	rate := n.Get("rate")
	if rate.IsMap() {
		r.Object(rate, "max!", "per!")
		c.Per = r.Period(rate.Get("per"))
		rate = rate.Get("max")
	}
	c.Rate = r.Count(rate, 1, 100_000)
	return c
}
