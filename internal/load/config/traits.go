package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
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
func (c *Config) Traits(op string) operation.Traits {
	connector, short := operation.Split(op)
	if !c.HasConnector(connector) {
		return operation.Traits{}
	}
	return c.Connectors[connector].Traits(short)
}

func (r *reader) operations(connector *syntax.Node) map[string]operation.Traits {
	all := map[string]operation.Traits{}
	for _, n := range r.Pairs(connector.Get("operations")) {
		// This holds the one operation that n is about, if that is known.
		var ops []*operation.Spec
		if n.Name != "*" {
			if op := r.grants.Operation(n, connector.Name+"."+n.Name); op != nil {
				ops = append(ops, op)
			}
		}
		if r.Object(n, traitKeys(r.config.Connectors[connector.Name], n.Name)...) {
			all[n.Name] = r.traits(n, connector.Name, ops)
		}
	}
	return all
}

// traitKeys lists the keys that one of c's operations may have.
func traitKeys(c *Connector, op string) []string {
	keys := []string{"outward", "on_doubt", "timeout"}
	if c.Model == nil {
		keys = append(keys, "effect", "trusted", "cost", "atomic", "once_within", "lock")
	}
	if c.HTTP != nil {
		keys = append(keys, replyKeys...)
	}
	if c.HTTP != nil && op != "*" {
		keys = append(keys, routeKeys...)
	}
	return keys
}

func (r *reader) traits(n *syntax.Node, connector string, ops []*operation.Spec) operation.Traits {
	s := syntax.Scope{"args": permit.ArgumentsOf(ops)}
	traits := operation.Traits{
		Effect:     r.grants.Effect(n.Get("effect")),
		Outward:    r.Flag(n.Get("outward")),
		Atomic:     r.Flag(n.Get("atomic")),
		Timeout:    r.Period(n.Get("timeout")),
		OnceWithin: r.Duration(n.Get("once_within")),
		OnDoubt:    r.doubt(n.Get("on_doubt"), connector, s),
		Lock:       r.Template(n.Get("lock"), s),
	}
	for _, trust := range r.Several(n.Get("trusted")) {
		traits.Trusted = append(traits.Trusted, r.trust(trust, connector, ops))
	}
	for _, cost := range r.Several(n.Get("cost")) {
		traits.Cost = append(traits.Cost, r.cost(cost, s))
	}
	return traits
}

// trust reads a field that no outsider can write: its place alone, or with the calls of which that holds.
func (r *reader) trust(n *syntax.Node, connector string, ops []*operation.Spec) operation.Trust {
	if !n.IsMap() {
		return operation.Trust{Field: r.grants.Field(n)}
	}
	r.Object(n, "field!", "args")
	r.grants.CheckArgs(n.Get("args"), ops...)
	return operation.Trust{
		Field: r.grants.Field(n.Get("field")),
		Args:  r.grants.RecordedArgs(n.Get("args"), connector),
	}
}

func (r *reader) doubt(n *syntax.Node, connector string, s syntax.Scope) operation.Doubt {
	if !n.IsMap() {
		policy := r.Choice(n, operation.DoubtAsk, operation.DoubtSafe, operation.DoubtCompensate,
			operation.DoubtIndeterminate, operation.DoubtKeyed, operation.DoubtVerify)
		if policy == operation.DoubtKeyed || policy == operation.DoubtVerify {
			r.Wrong(n, "a map",
				`{keyed: {header: Idempotency-Key, window: 24h}} or {verify: {op: NAME, args: {…}, test: "…", settle: 30s}}`)
		}
		return operation.Doubt{Policy: policy}
	}
	r.Object(n, operation.DoubtKeyed, operation.DoubtVerify)
	how := r.OneKey(n, operation.DoubtKeyed, operation.DoubtVerify)
	switch {
	case how == nil:
		return operation.Doubt{}
	case how.Name == operation.DoubtKeyed:
		return r.keyed(how, connector)
	default:
		return r.verify(how, connector, s)
	}
}

func (r *reader) keyed(n *syntax.Node, connector string) operation.Doubt {
	if !r.Object(n, "header", "arg", "window") {
		return operation.Doubt{}
	}
	r.OneKey(n, "header", "arg")
	d := operation.Doubt{
		Policy: operation.DoubtKeyed,
		Header: r.Text(n.Get("header")),
		Arg:    r.Text(n.Get("arg")),
		Window: cmp.Or(r.Period(n.Get("window")), defaultWindow),
	}
	if d.Header != "" && (r.config.Connectors[connector].HTTP == nil || !settingName.MatchString(d.Header)) {
		r.Fail(n, "name the argument that carries it, with arg",
			"only an http connector can send a key in a header, and only in one with a plain name")
	}
	return d
}

func (r *reader) verify(n *syntax.Node, connector string, s syntax.Scope) operation.Doubt {
	if !r.Object(n, "op!", "args", "test!", "result", "settle!") {
		return operation.Doubt{}
	}
	s = s.With("key", []string{})
	d := operation.Doubt{
		Policy: operation.DoubtVerify,
		Op:     r.Text(n.Get("op")),
		Args:   r.Template(n.Get("args"), s),
	}
	if settle := r.Duration(n.Get("settle")); settle != nil {
		d.Settle = *settle
	}
	d.Test = r.Condition(n.Get("test"), s.With("result", nil))
	d.Result = r.Template(n.Get("result"), s.With("result", nil))
	// A name that does not begin with a connector's is of this connector.
	prefix, _ := operation.Split(d.Op)
	if d.Op != "" && (prefix == d.Op || !r.config.HasConnector(prefix)) {
		d.Op = connector + "." + d.Op
	}
	switch op := r.grants.Operation(n.Get("op"), d.Op); {
	case op == nil:
	case op.Effect != operation.Read:
		r.Fail(n.Get("op"), "give it effect: read, if it changes nothing", "%s is not a read, so it cannot verify", d.Op)
	default:
		r.grants.CheckArgs(n.Get("args"), op)
	}
	return d
}

func (r *reader) cost(n *syntax.Node, s syntax.Scope) operation.Cost {
	if !r.Object(n, "amount!", "unit!", "units") || !n.Has("amount") || !n.Has("unit") {
		return operation.Cost{}
	}
	amount := n.Get("amount")
	cost := operation.Cost{
		Amount: r.Template(amount, s),
		Unit:   r.Template(n.Get("unit"), s),
		Units:  r.Texts(n.Get("units")),
	}
	if cost.Amount != nil && cost.Amount.Refs() == nil {
		if _, err := operation.Amount(amount.Value); err != nil {
			r.Wrong(amount, "an amount", `0.05 or "${{ args.amount }}"`)
		}
	}
	if unit := r.Text(n.Get("unit")); !strings.Contains(unit, "${{") {
		cost.Units = []string{unit}
	} else if cost.Units == nil {
		r.Fail(n, "add units: [EUR, USD]", "a unit that is an expression needs the list of units that it may come to")
	}
	for _, unit := range cost.Units {
		if slices.Contains(operation.BuiltInMeters, unit) {
			r.Fail(n, "choose another unit", "a cost cannot charge the built-in meter %s", unit)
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
		traits.Outward = true
		traits.OnDoubt = operation.Doubt{Policy: operation.DoubtIndeterminate}
		all[name] = traits
	}
	return all
}
