package load

import (
	"maps"
	"path"
	"slices"
	"strings"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Catalog gives a connector's operations, reaching it if need be. SetAside says
// why each of its other tools cannot be used.
type Catalog func(connector string) (ops []*operation.Spec, setAside map[string]string, err error)

// Outage is a catalog's error when the home failed, and not the connector. No file is at fault, so reading one gives it in place of [Problems].
type Outage struct{ Err error }

func (o Outage) Error() string { return o.Err.Error() }
func (o Outage) Unwrap() error { return o.Err }

// filePaths names the arguments of the files connector that are paths.
var filePaths = []string{"path", "from", "to"}

func (g *grants) paths(op string) []string {
	if connector, _ := operation.Split(op); connector == Files {
		return filePaths
	}
	return nil
}

// offered gives a connector's operations, and false if they are not known.
func (g *grants) offered(n *node, connector string) ([]*operation.Spec, bool) {
	if g.config.Connectors[connector] == nil {
		g.fail(n, Suggest(connector, g.config.ConnectorNames())+" (others are added in behest.yaml)", "there is no connector %q", connector)
		return nil, false
	}
	if g.catalog == nil {
		return nil, false
	}
	ops, _, err := g.catalog(connector)
	if err != nil && !g.live {
		g.fail(n, "mend it in behest.yaml; `behest doctor` tries each connector", "connector %s cannot be used: %v", connector, err)
	}
	return ops, err == nil
}

// everyOperation is nil unless all connectors can be reached.
func (g *grants) everyOperation() (all []*operation.Spec) {
	for _, connector := range g.config.ConnectorNames() {
		ops, _, err := g.catalog(connector)
		if err != nil {
			return nil
		}
		all = append(all, ops...)
	}
	return all
}

// operation finds one by its exact name.
func (g *grants) operation(n *node, name string) *operation.Spec {
	connector, short := operation.Split(name)
	if name == "" {
		return nil
	}
	if short == "" {
		g.fail(n, "write CONNECTOR.OPERATION, as `behest ops` lists them", "%q is not the name of an operation", name)
		return nil
	}
	ops, known := g.offered(n, connector)
	if i := slices.IndexFunc(ops, func(op *operation.Spec) bool { return op.Name == name }); i >= 0 {
		return ops[i]
	}
	if known {
		g.noSuch(n, name, ops)
	}
	return nil
}

func (g *grants) noSuch(n *node, name string, ops []*operation.Spec) {
	connector, _ := operation.Split(name)
	if g.config.Connectors[connector] != nil {
		if _, setAside, _ := g.catalog(connector); setAside[name] != "" {
			if !g.live {
				g.fail(n, "its server must mend it", "%s is set aside: %s", name, setAside[name])
			}
			return
		}
	}
	g.fail(n, Suggest(name, names(ops)), "there is no operation %q", name)
}

func names(ops []*operation.Spec) (all []string) {
	for _, op := range ops {
		all = append(all, op.Name)
	}
	return all
}

// expand finds the operations that a permit selects and, in a task, pins the permit to them.
func (g *grants) expand(n *node, p *grant.Permit) (ops []*operation.Spec) {
	if p.Op == "" {
		return nil
	}
	if _, err := path.Match(p.Op, ""); err != nil || strings.Contains(p.Op, "${{") || p.Op != "*" && !strings.Contains(p.Op, ".") {
		g.wrong(n, "an operation or a glob of them", `files.read or "files.*"`)
		return nil
	}
	pattern, _ := operation.Split(p.Op)
	connectors := slices.DeleteFunc(g.config.ConnectorNames(), func(name string) bool { matches, _ := path.Match(pattern, name); return !matches })
	if len(connectors) == 0 {
		connectors = []string{pattern}
	}
	if g.live && len(connectors) > 1 {
		return nil
	}
	var all []*operation.Spec
	complete := true
	for _, connector := range connectors {
		offered, known := g.offered(n, connector)
		all, complete = append(all, offered...), complete && known
	}
	ops = slices.DeleteFunc(slices.Clone(all), func(op *operation.Spec) bool { return !p.Covers(op) })
	anyEffect := &grant.Permit{Op: p.Op}
	switch {
	case len(ops) > 0 || !complete:
	case slices.ContainsFunc(all, anyEffect.Covers):
		g.fail(n, "an operation is irreversible until behest.yaml gives it another effect", "no operation matching %s has the effect %s", p.Op, p.Effect)
	default:
		g.noSuch(n, p.Op, all)
	}
	if !g.live {
		p.Ops = append([]string{}, names(ops)...)
	}
	return ops
}

// argumentsOf lists the arguments that some operations take, or gives nil if they may take any.
func argumentsOf(ops []*operation.Spec) (known []string) {
	for _, op := range ops {
		source, _ := op.Input.Source().(map[string]any)
		extra, declared := source["additionalProperties"]
		open := slices.ContainsFunc([]string{"patternProperties", "$ref", "allOf", "anyOf", "oneOf"}, func(key string) bool { return source[key] != nil })
		if open || declared && extra != false || !declared && op.Input.Properties() == nil {
			return nil
		}
		known = slices.AppendSeq(append([]string{}, known...), maps.Keys(op.Input.Properties()))
	}
	return known
}

// checkArgs finds names that none of the operations takes, and literals of a type that it would refuse.
func (g *grants) checkArgs(n *node, ops ...*operation.Spec) {
	known := argumentsOf(ops)
	if !n.isMap() || known == nil {
		return
	}
	for _, arg := range g.pairs(n) {
		property, _ := ops[0].Input.Properties()[arg.name].(map[string]any)
		if arg.name != "*" && !slices.Contains(known, arg.name) {
			g.fail(arg, Suggest(arg.name, known), "%s takes no argument %q", strings.Join(names(ops), " or "), arg.name)
		} else if kind := value.Kind(arg.v); len(ops) == 1 && property["type"] == "string" && (kind == "a number" || kind == "a boolean") {
			g.fail(arg, "put it in quotes", "%s is a string in %s, and %s is %s", arg.name, ops[0].Name, value.Text(arg.v), kind)
		}
	}
}
