package permit

import (
	"maps"
	"path"
	"slices"
	"strings"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
)

// Catalog gives a connector's operations, reaching it if need be. SetAside says
// why each of its other tools cannot be used.
type Catalog func(connector string) (ops []*operation.Spec, setAside map[string]string, err error)

// Outage is a catalog's error when the home failed, and not the connector.
// No file is at fault, so reading a task gives it in place of [syntax.Problems].
type Outage struct{ Err error }

func (o Outage) Error() string { return o.Err.Error() }
func (o Outage) Unwrap() error { return o.Err }

// offered gives a connector's operations, and false if they are not known.
func (r *Reader) offered(n *syntax.Node, connector string) ([]*operation.Spec, bool) {
	if !r.home.HasConnector(connector) {
		hint := r.file.Suggest(connector, r.home.ConnectorNames()) + " (others are added in behest.yaml)"
		r.file.Fail(n, hint, "there is no connector %q", connector)
		return nil, false
	}
	if r.catalog == nil {
		return nil, false
	}
	ops, _, err := r.catalog(connector)
	if err != nil && r.holder != Operator {
		r.file.Fail(n, "mend it in behest.yaml; `behest doctor` tries each connector", "connector %s cannot be used: %v", connector, err)
	}
	return ops, err == nil
}

// everyOperation is nil unless all connectors can be reached.
func (r *Reader) everyOperation() []*operation.Spec {
	if r.catalog == nil {
		return nil
	}
	var all []*operation.Spec
	for _, connector := range r.home.ConnectorNames() {
		ops, _, err := r.catalog(connector)
		if err != nil {
			return nil
		}
		all = append(all, ops...)
	}
	return all
}

// Operation finds one by its exact name, which is written at n. It gives nil
// if there is none, which is a problem, or if the connector's operations are not known.
func (r *Reader) Operation(n *syntax.Node, name string) *operation.Spec {
	if name == "" {
		return nil
	}
	connector, short := operation.Split(name)
	if short == "" {
		r.file.Fail(n, "write CONNECTOR.OPERATION, as `behest ops` lists them", "%q is not the name of an operation", name)
		return nil
	}
	if operation.OnFolder(name) {
		r.file.Fail(n, "remove it: `write` under `sandbox` implies it, and a rule can bind it", "only Behest calls %s", name)
		return nil
	}
	ops, known := r.offered(n, connector)
	if i := slices.IndexFunc(ops, func(op *operation.Spec) bool { return op.Name == name }); i >= 0 {
		return ops[i]
	}
	if known {
		r.noSuchOperation(n, name, ops)
	}
	return nil
}

func (r *Reader) noSuchOperation(n *syntax.Node, name string, ops []*operation.Spec) {
	var setAside map[string]string
	if connector, _ := operation.Split(name); r.home.HasConnector(connector) {
		_, setAside, _ = r.catalog(connector)
	}
	switch {
	case setAside[name] == "":
		r.file.Fail(n, r.file.Suggest(name, namesOf(ops)), "there is no operation %q", name)
	case r.holder != Operator:
		r.file.Fail(n, "its server must mend it", "%s is set aside: %s", name, setAside[name])
	}
}

// namesOf is never nil.
func namesOf(ops []*operation.Spec) []string {
	names := []string{}
	for _, op := range ops {
		names = append(names, op.Name)
	}
	return names
}

// IsOperationGlob reports whether text is the name of an operation, or a glob of them.
func IsOperationGlob(text string) bool {
	if len(text) > maxName {
		return false
	}
	if _, err := path.Match(text, ""); err != nil {
		return false
	}
	return text == "*" || strings.Contains(text, ".")
}

// expand finds the operations that a permit selects and, unless it is the operator's, pins the permit to them.
func (r *Reader) expand(n *syntax.Node, p *grant.Permit) []*operation.Spec {
	if p.Op == "" {
		return nil
	}
	if !IsOperationGlob(p.Op) || strings.Contains(p.Op, "${{") {
		r.file.Wrong(n, "an operation or a glob of them", `files.read or "files.*"`)
		return nil
	}
	connectors := r.connectorsOf(p.Op)
	if r.holder == Operator && len(connectors) > 1 {
		return nil
	}
	var all []*operation.Spec
	complete := true
	for _, connector := range connectors {
		offered, known := r.offered(n, connector)
		all = append(all, offered...)
		complete = complete && known
	}
	ops := slices.DeleteFunc(slices.Clone(all), func(op *operation.Spec) bool { return !p.Covers(op) })
	anyEffect := &grant.Permit{Op: p.Op}
	switch {
	case len(ops) > 0 || !complete:
	case slices.ContainsFunc(all, anyEffect.Covers):
		r.file.Fail(n, "an operation is irreversible until behest.yaml gives it another effect",
			"no operation matching %s has the effect %s", p.Op, p.Effect)
	default:
		r.noSuchOperation(n, p.Op, all)
	}
	if r.holder != Operator {
		p.Ops = namesOf(ops)
	}
	return ops
}

// connectorsOf lists the connectors that a glob of operations matches. If none does, it gives the name as it is written.
func (r *Reader) connectorsOf(glob string) []string {
	pattern, _ := operation.Split(glob)
	var connectors []string
	for _, name := range r.home.ConnectorNames() {
		if matches, _ := path.Match(pattern, name); matches {
			connectors = append(connectors, name)
		}
	}
	if connectors == nil {
		return []string{pattern}
	}
	return connectors
}

// ArgumentsOf lists the arguments that some operations take, or gives nil if they may take any.
func ArgumentsOf(ops []*operation.Spec) []string {
	if len(ops) == 0 || slices.ContainsFunc(ops, takesAnyArgument) {
		return nil
	}
	known := []string{}
	for _, op := range ops {
		known = slices.AppendSeq(known, maps.Keys(op.Input.Properties()))
		if op.Price != nil {
			// The model endpoint puts the model that it chose in each call.
			known = append(known, "model")
		}
	}
	return known
}

func takesAnyArgument(op *operation.Spec) bool {
	source, _ := op.Input.Source().(map[string]any)
	for _, key := range []string{"patternProperties", "$ref", "allOf", "anyOf", "oneOf"} {
		if source[key] != nil {
			return true
		}
	}
	if extra, declared := source["additionalProperties"]; declared {
		return extra != false
	}
	return op.Input.Properties() == nil
}

// CheckArgs finds names in n that none of the operations takes, and literals of a type that it would refuse.
func (r *Reader) CheckArgs(n *syntax.Node, ops ...*operation.Spec) {
	known := ArgumentsOf(ops)
	if !n.IsMap() || known == nil {
		return
	}
	for _, arg := range r.file.Pairs(n) {
		if r.file.Swamped() {
			return
		}
		if arg.Name != "*" && !slices.Contains(known, arg.Name) {
			r.file.Fail(arg, r.file.Suggest(arg.Name, known), "%s takes no argument %q", strings.Join(namesOf(ops), " or "), arg.Name)
			continue
		}
		property, _ := ops[0].Input.Properties()[arg.Name].(map[string]any)
		kind := value.Kind(arg.Value)
		if len(ops) == 1 && property["type"] == "string" && (kind == "a number" || kind == "a boolean") {
			r.file.Fail(arg, "put it in quotes", "%s is a string in %s, and %s is %s", arg.Name, ops[0].Name, value.Text(arg.Value), kind)
		}
	}
}
