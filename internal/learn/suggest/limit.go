package suggest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/value"
)

// few is the most values that are listed where something more general can be said.
const few = 8

// sample is one value that an argument had.
type sample struct {
	v    any
	call *call
}

// site is an argument, or a part of one.
type site struct {
	name string
	// path says that the gate makes it absolute.
	path  bool
	level level
	prior prior
}

// arguments limits those of some calls.
func (d *draft) arguments(calls []*call, was prior, l level) *yaml.Node {
	samples := make([]sample, len(calls))
	for i, c := range calls {
		samples[i] = sample{c.args, c}
	}
	return d.fields(samples, was, l, calls[0].op.Paths)
}

func (d *draft) fields(objects []sample, was prior, l level, paths []string) *yaml.Node {
	byName := map[string][]sample{}
	for _, object := range objects {
		for name, v := range object.v.(map[string]any) {
			// No task can name these: "*" would admit every other name, and "<<" does not load.
			if name != "*" && name != "<<" {
				byName[name] = append(byName[name], sample{v, object.call})
			}
		}
	}
	// They keep the task's order, and a path comes first.
	names := slices.SortedFunc(maps.Keys(byName), func(a, b string) int {
		return cmp.Or(was.position(a)-was.position(b), slices.Index(paths, b)-slices.Index(paths, a), cmp.Compare(a, b))
	})
	fields := mapping()
	for _, name := range names {
		limit := d.limit(byName[name], site{name: name, path: slices.Contains(paths, name), level: l, prior: was.field(name)})
		if len(byName[name]) < len(objects) {
			limit = asMapping(limit)
			set(limit, "optional", literal(true))
		}
		set(fields, name, limit)
	}
	return fields
}

// asMapping gives a constraint as a map of its own.
func asMapping(limit *yaml.Node) *yaml.Node {
	if limit.Kind == yaml.MappingNode {
		return &yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(limit.Content)}
	}
	return mapping("eq", limit)
}

// limit is the constraint on one argument. It is never wider than the one that the task had.
func (d *draft) limit(samples []sample, at site) *yaml.Node {
	if was := at.prior.node; was != nil && was.Kind == yaml.ScalarNode && (!at.path || computed(was)) {
		return was
	}
	limit := at.prior.narrow(d.infer(samples, at))
	if eq := get(limit, "eq"); len(limit.Content) == 2 && eq != nil && eq.Kind == yaml.ScalarNode && eq.Value != "null" {
		return eq
	}
	return limit
}

// identifier matches the names of arguments whose numbers name things, and so have no range.
var identifier = regexp.MustCompile(`(?i:(^|[_-])(id|ids|port|number|no|code|account|order|zip))$|[a-z]Ids?$`)

func (d *draft) infer(samples []sample, at site) *yaml.Node {
	values := distinct(samples)
	kind := value.Kind(samples[0].v)
	if slices.ContainsFunc(values, func(v any) bool { return value.Kind(v) != kind }) {
		kind = "mixed"
	}
	named := kind == "a string" || kind == "a number" && identifier.MatchString(at.name)
	switch {
	case at.level >= pinned:
	case kind == "an object":
		return mapping("fields", d.fields(samples, at.prior.fields(), at.level, nil))
	case kind == "a list":
		return d.items(samples, values, at)
	case at.level >= listed:
	case get(at.prior.node, "from") != nil:
		return mapping()
	case named:
		if limit := d.traced(samples, values, at); limit != nil {
			return limit
		}
		if kind == "a string" {
			return d.texts(values, at)
		}
	case kind == "a number" && len(values) > 1:
		order := func(a, b any) int {
			x, _ := value.AsDecimal(a)
			y, _ := value.AsDecimal(b)
			return x.Cmp(y)
		}
		return mapping("min", literal(slices.MinFunc(values, order)), "max", literal(slices.MaxFunc(values, order)))
	}
	return d.oneOf(values, at)
}

func (d *draft) items(lists []sample, values []any, at site) *yaml.Node {
	var items []sample
	for _, list := range lists {
		for _, item := range list.v.([]any) {
			items = append(items, sample{item, list.call})
		}
	}
	if items == nil || at.level >= listed {
		return d.oneOf(values, at)
	}
	return mapping("each", d.limit(items, site{name: at.name, level: at.level, prior: at.prior.each()}))
}

// traced ties an argument to the input or the earlier result that gave it, or gives nil.
func (d *draft) traced(samples []sample, values []any, at site) *yaml.Node {
	for _, name := range slices.Sorted(maps.Keys(d.task.Grant.Input)) {
		differs := func(s sample) bool { return !value.Equal(d.inputs[s.call.tree][name], s.v) }
		if len(values) > 1 && plainName.MatchString(name) && !slices.ContainsFunc(samples, differs) {
			return mapping("eq", text("${{ input."+name+" }}"))
		}
	}
	o := originOf(samples)
	if o == nil || at.level > general {
		return nil
	}
	// A value that never varies is better named than left to whoever writes that field, and so is a code such as EUR.
	first, _ := values[0].(string)
	isCode := first != "" && len(first) <= 3
	if !o.trusted && len(values) == 1 && (len(samples) > 1 || isCode) {
		return nil
	}
	limit := mapping()
	if _, isText := values[0].(string); isText && !o.trusted {
		limit = cmp.Or(d.place(values, at), limit)
	}
	set(limit, "from", d.from(o))
	return limit
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func distinct(samples []sample) (values []any) {
	seen := map[string]bool{}
	for _, s := range samples {
		if key := value.Key(s.v); !seen[key] {
			seen[key] = true
			values = append(values, s.v)
		}
	}
	return values
}

func (d *draft) oneOf(values []any, at site) *yaml.Node {
	nodes := make([]*yaml.Node, len(values))
	for i, v := range values {
		if path, ok := v.(string); ok && at.path {
			v = d.shorten(path)
		}
		nodes[i] = literal(v)
	}
	if len(nodes) == 1 {
		return mapping("eq", nodes[0])
	}
	return mapping("in", sequence(nodes...))
}

// admits reports whether every value fits a constraint that needs nothing else.
func admits(c constraint.Constraint, values ...any) bool {
	return !slices.ContainsFunc(values, func(v any) bool {
		return (&constraint.Fields{Rest: &c}).Check(map[string]any{"": v}, nil, &constraint.Env{}) != constraint.Fits
	})
}
