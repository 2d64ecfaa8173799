package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// defaultWindow is how long a provider is taken to remember an idempotency key.
const defaultWindow = value.Day

// Traits gives what the operator says of one of the connector's operations.
func (c *Connector) Traits(name string) operation.Traits {
	if traits, named := c.Operations[name]; named {
		return traits
	}
	return c.Operations["*"]
}

// Traits gives what the operator says of an operation, by its whole name.
func (o *Operator) Traits(op string) operation.Traits {
	if name, short := operation.Split(op); o.Connectors[name] != nil {
		return o.Connectors[name].Traits(short)
	}
	return operation.Traits{}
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
		c, keys := g.config.Connectors[connector.name], []string{"outward", "on_doubt", "timeout"}
		if c.Model == nil {
			keys = append(keys, "effect", "trusted", "cost", "atomic", "once_within", "lock")
		}
		if c.HTTP != nil {
			keys = append(keys, replyKeys...)
		}
		if c.HTTP != nil && n.name != "*" {
			keys = append(keys, routeKeys...)
		}
		if !g.object(n, keys...) {
			continue
		}
		s := scope{"args": argumentsOf(ops)}
		traits := operation.Traits{Effect: g.effect(n.get("effect")), Outward: g.flag(n.get("outward")), Atomic: g.flag(n.get("atomic")),
			Timeout: g.period(n.get("timeout")), OnceWithin: g.duration(n.get("once_within")), OnDoubt: g.doubt(n.get("on_doubt"), connector.name, s),
			Lock: g.template(n.get("lock"), s)}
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
			traits.Cost = append(traits.Cost, g.cost(cost, s))
		}
		all[n.name] = traits
	}
	return all
}

func (g *grants) doubt(n *node, connector string, s scope) (d operation.Doubt) {
	if !n.isMap() {
		d.Policy = g.choice(n, operation.DoubtAsk, operation.DoubtSafe, operation.DoubtCompensate, operation.DoubtIndeterminate, operation.DoubtKeyed, operation.DoubtVerify)
		if d.Policy == operation.DoubtKeyed || d.Policy == operation.DoubtVerify {
			g.wrong(n, "a map", `{keyed: {header: Idempotency-Key, window: 24h}} or {verify: {op: NAME, args: {…}, test: "…", settle: 30s}}`)
		}
		return d
	}
	g.object(n, operation.DoubtKeyed, operation.DoubtVerify)
	switch how := g.oneKey(n, operation.DoubtKeyed, operation.DoubtVerify); {
	case how == nil:
	case how.name == operation.DoubtKeyed && g.object(how, "header", "arg", "window"):
		g.oneKey(how, "header", "arg")
		d = operation.Doubt{Policy: how.name, Header: g.text(how.get("header")), Arg: g.text(how.get("arg")), Window: cmp.Or(g.period(how.get("window")), defaultWindow)}
		if d.Header != "" && (g.config.Connectors[connector].HTTP == nil || !settingName.MatchString(d.Header)) {
			g.fail(how, "name the argument that carries it, with arg", "only an http connector can send a key in a header, and only in one with a plain name")
		}
	case how.name == operation.DoubtVerify && g.object(how, "op!", "args", "test!", "result", "settle!"):
		s = s.with("key", []string{})
		d = operation.Doubt{Policy: how.name, Op: g.text(how.get("op")), Args: g.template(how.get("args"), s), Settle: *cmp.Or(g.duration(how.get("settle")), new(time.Duration)),
			Test: g.condition(how.get("test"), s.with("result", nil)), Result: g.template(how.get("result"), s.with("result", nil))}
		if name, _ := operation.Split(d.Op); d.Op != "" && (name == d.Op || g.config.Connectors[name] == nil) {
			d.Op = connector + "." + d.Op
		}
		if op := g.operation(how.get("op"), d.Op); op != nil && op.Effect != operation.Read {
			g.fail(how.get("op"), "give it effect: read, if it changes nothing", "%s is not a read, so it cannot verify", d.Op)
		} else if op != nil {
			g.checkArgs(how.get("args"), op)
		}
	}
	return d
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

// netTraits adds what holds of net whatever the operator says: it is outward, and a
// connection in doubt has died with its client, so nobody need be asked about it.
func netTraits(written map[string]operation.Traits) map[string]operation.Traits {
	all := map[string]operation.Traits{"*": {}}
	maps.Copy(all, written)
	for name, traits := range all {
		traits.Outward, traits.OnDoubt = true, operation.Doubt{Policy: operation.DoubtIndeterminate}
		all[name] = traits
	}
	return all
}
