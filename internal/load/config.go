package load

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Files is the name of the built-in connector.
const Files = "files"

// DefaultHold is how long a call waits for a person before it answers "waiting".
const DefaultHold = 45 * time.Second

// Operator is the operator's file. It is never changed once loaded.
type Operator struct {
	File File
	// Version is the digest of the file's text.
	Version    string
	Listen     string
	Hold       time.Duration
	Connectors map[string]*Connector
	Roles      map[string]*grant.Grant
	Policy     []*decision.Rule

	userHome string
}

// Connector is one system's settings. MCP is nil for a built-in one.
type Connector struct {
	MCP    *MCP
	Domain string
	// Operations holds traits by name; "*" holds those of every operation not named.
	Operations map[string]operation.Traits
}

// Config reads the operator's file, in which ~ stands for userHome. It checks
// all that can be checked without reaching a connector; [Operator.Check] does the rest.
func Config(file File, userHome string) (*Operator, error) { return config(file, userHome, nil) }

// Check compares the file with the operations that its connectors really offer.
// It passes over a connector for which the catalog gives an error.
func (o *Operator) Check(catalog Catalog) error {
	_, err := config(o.File, o.userHome, catalog)
	return err
}

func config(file File, userHome string, catalog Catalog) (*Operator, error) {
	o := &Operator{File: file, Version: value.Digest(string(file.Text)), Hold: DefaultHold, userHome: userHome,
		Connectors: map[string]*Connector{Files: {}},
		Roles:      map[string]*grant.Grant{decision.Owner: {Permits: []*grant.Permit{{Name: "everything", Op: "*"}}}}}
	g := &grants{reader: &reader{path: file.Path, home: userHome}, config: o, catalog: catalog, live: true}
	top := g.parse(file.Text)
	if !g.object(top, "database", "listen", "hold", "connectors", "roles", "policy") {
		return nil, g.err()
	}
	if database := top.get("database"); database != nil && database.v != "sqlite" {
		g.fail(database, "remove the key", "this version keeps its database in SQLite, in the home folder")
	}
	if o.Listen = g.text(top.get("listen")); o.Listen != "" {
		_, port, _ := net.SplitHostPort(o.Listen)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			g.wrong(top.get("listen"), "a host and a port", "127.0.0.1:7420")
		}
	}
	o.Hold = *cmp.Or(g.duration(top.get("hold")), &o.Hold)
	connectors := g.pairs(top.get("connectors"))
	for _, n := range connectors {
		o.Connectors[n.name] = g.connector(n)
	}
	// Traits may speak of any connector, so they are read once all are named.
	for _, n := range connectors {
		o.Connectors[n.name].Operations = g.operations(n)
	}
	for _, role := range g.pairs(top.get("roles")) {
		if g.object(role, "permits!", "budget") {
			o.Roles[g.named(role)] = &grant.Grant{Permits: g.permits(role.get("permits"), nil), Budget: g.budget(role.get("budget"))}
		}
	}
	o.Policy = g.policy(top.get("policy"))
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

// Traits gives what the operator says of one of the connector's operations.
func (c *Connector) Traits(name string) operation.Traits {
	if traits, named := c.Operations[name]; named {
		return traits
	}
	return c.Operations["*"]
}

func (g *grants) operations(connector *node) map[string]operation.Traits {
	all := map[string]operation.Traits{}
	for _, n := range g.pairs(connector.get("operations")) {
		var ops []*operation.Spec
		if n.name != "*" {
			if op := g.operation(n, connector.name+"."+n.name); op != nil {
				ops = append(ops, op)
			}
		}
		if !g.object(n, "effect", "outward", "trusted", "cost", "atomic", "on_doubt", "timeout", "once_within") {
			continue
		}
		traits := operation.Traits{Effect: g.effect(n.get("effect")), Outward: g.flag(n.get("outward")), Atomic: g.flag(n.get("atomic")),
			Timeout: g.period(n.get("timeout")), OnceWithin: g.duration(n.get("once_within")), OnDoubt: g.doubt(n.get("on_doubt"))}
		for _, trust := range g.several(n.get("trusted")) {
			if !trust.isMap() {
				traits.Trusted = append(traits.Trusted, operation.Trust{Field: g.field(trust)})
			} else if g.object(trust, "field!", "args") {
				g.checkArgs(trust.get("args"), ops...)
				traits.Trusted = append(traits.Trusted, operation.Trust{Field: g.field(trust.get("field")),
					Args: g.args(trust.get("args"), site{paths: g.paths(connector.name), recorded: true})})
			}
		}
		for _, cost := range g.several(n.get("cost")) {
			traits.Cost = append(traits.Cost, g.cost(cost, scope{"args": argumentsOf(ops)}))
		}
		all[n.name] = traits
	}
	return all
}

func (g *grants) doubt(n *node) operation.Doubt {
	return operation.Doubt{Policy: g.choice(n, operation.DoubtAsk, operation.DoubtSafe)}
}

func (g *grants) cost(n *node, s scope) (cost operation.Cost) {
	if !g.object(n, "amount!", "unit!", "units") || n.get("amount") == nil || n.get("unit") == nil {
		return cost
	}
	cost = operation.Cost{Amount: g.template(n.get("amount"), s), Unit: g.template(n.get("unit"), s), Units: g.texts(n.get("units"))}
	if _, err := operation.Amount(n.get("amount").v); err != nil && cost.Amount != nil && cost.Amount.Refs() == nil {
		g.wrong(n.get("amount"), "an amount", `0.05 or "${{ args.amount }}"`)
	}
	if unit := g.text(n.get("unit")); !strings.Contains(unit, "${{") {
		cost.Units = []string{unit}
	} else if cost.Units == nil {
		g.fail(n, "add units: [EUR, USD]", "a unit that is an expression needs the list of units that it may come to")
	}
	for _, unit := range cost.Units {
		if slices.Contains(operation.BuiltInMeters, unit) {
			g.fail(n, "choose another unit", "a cost cannot charge the built-in meter %s", unit)
		}
	}
	return cost
}
