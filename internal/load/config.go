package load

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
)

// The built-in connectors.
const (
	Files  = "files"
	Web    = "web"
	Net    = "net"
	Memory = "memory"
)

// defaultHold is how long a call waits for a person before it answers "waiting".
const defaultHold = 45 * time.Second

// DefaultMaxProcesses is how many processes of MCP servers may run at once, unless max_processes says.
const DefaultMaxProcesses = 32

// Operator is the operator's file. It is never changed once loaded.
type Operator struct {
	File File
	// Version is the digest of the file and of those that it refers to.
	Version string
	Node
	// PublicURL is where people reach Behest, and AgentURL where agents do. Each is empty unless set, and has no final slash.
	PublicURL, AgentURL string

	// MaxProcesses is how many processes of MCP servers may run at once.
	MaxProcesses int

	Hold       time.Duration
	Connectors map[string]*Connector
	Roles      map[string]*grant.Grant
	Policy     []*decision.Rule
	Notify     []*Receiver
	Telemetry  Telemetry
	Console    Console

	// Misread is set only by [StoredConfig]. No new call may be decided by a file that has any.
	Misread Problems

	userHome string
}

// Config reads the operator's file, in which ~ stands for userHome. It checks
// all that can be checked without reaching a connector; [Operator.Check] does the rest.
func Config(file File, userHome string) (*Operator, error) {
	return config(file, userHome, nil, refuseAll)
}

// StoredConfig is Config for a version that a home has already taken, which it reads as it was read then.
func StoredConfig(file File, userHome string) (*Operator, error) {
	o, err := config(file, userHome, nil, refuseNone)
	if err != nil {
		return nil, err
	}
	o.Misread = Misread(file.Path, file.Text)
	return o, nil
}

// Check compares the file with the operations that its connectors really offer.
// It passes over a connector for which the catalog gives an error.
func (o *Operator) Check(catalog Catalog) error {
	_, err := config(o.File, o.userHome, catalog, refuseDecisive)
	return err
}

func config(file File, userHome string, catalog Catalog, scrutiny scrutiny) (*Operator, error) {
	o := &Operator{File: file, Version: file.version(), Hold: defaultHold, userHome: userHome,
		Connectors: map[string]*Connector{Files: {}, Web: {}, Net: {}, Memory: {}},
		Roles:      map[string]*grant.Grant{decision.Owner: {Permits: []*grant.Permit{{Name: "everything", Op: "*"}}}}}
	g := &grants{reader: &reader{path: file.Path, home: userHome, others: file.Others, scrutiny: scrutiny}, config: o, catalog: catalog, live: true}
	top := g.parse(file.Text)
	if !g.object(top, "database", "listen", "agent_listen", "tls", "drain", "public_url", "agent_url", "hold", "max_processes", "connectors", "roles", "policy", "notify", "telemetry", "console") {
		return nil, g.err()
	}
	o.Node, o.PublicURL, o.AgentURL = g.node(top), g.site(top.get("public_url")), g.site(top.get("agent_url"))
	o.Hold = *cmp.Or(g.duration(top.get("hold")), &o.Hold)
	o.MaxProcesses = cmp.Or(g.count(top.get("max_processes"), 1, 4096), DefaultMaxProcesses)
	connectors := g.pairs(top.get("connectors"))
	for _, n := range connectors {
		o.Connectors[n.name] = g.connector(n)
	}
	// Traits may speak of any connector, so they are read once all are named.
	for _, n := range connectors {
		o.Connectors[n.name].Operations = g.operations(n)
		g.lending(n)
	}
	o.Connectors[Net].Operations = netTraits(o.Connectors[Net].Operations)
	for _, role := range g.pairs(top.get("roles")) {
		if g.object(role, "permits!", "budget") {
			o.Roles[g.named(role)] = &grant.Grant{Permits: g.permits(role.get("permits")), Budget: g.budget(role.get("budget"))}
		}
	}
	o.Policy = g.policy(top.get("policy"))
	o.Notify, o.Telemetry = g.receivers(top.get("notify")), g.telemetry(top.get("telemetry"))
	o.Console = g.console(top.get("console"))
	if err := g.err(); err != nil {
		return nil, err
	}
	return o, nil
}

// ConnectorNames lists the connectors in order.
func (o *Operator) ConnectorNames() []string { return slices.Sorted(maps.Keys(o.Connectors)) }

func (o *Operator) meters() []string {
	meters := slices.Clone(operation.BuiltInMeters)
	for _, c := range o.Connectors {
		if c.Model != nil && c.Model.Price.Unit != "" {
			meters = append(meters, c.Model.Price.Unit)
		}
		for _, traits := range c.Operations {
			for _, cost := range traits.Cost {
				meters = append(meters, cost.Units...)
			}
		}
	}
	return meters
}

func (o *Operator) domains() (domains []string) {
	for _, c := range o.Connectors {
		if c.Domain != "" {
			domains = append(domains, c.Domain)
		}
	}
	return domains
}
