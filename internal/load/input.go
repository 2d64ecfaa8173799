package load

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Given holds a run's inputs as its issuer gave them.
type Given struct {
	Values map[string]any `json:"Values"`
	// Texts were typed on a command line, and take their type from the task.
	Texts map[string]string `json:"Texts"`
}

// Names lists the inputs that are given.
func (g Given) Names() []string {
	return slices.Concat(slices.Collect(maps.Keys(g.Values)), slices.Collect(maps.Keys(g.Texts)))
}

// inputs is a task's inputs. One that is declared and has no value is unknown,
// which only a check allows.
type inputs struct {
	names  []string
	values map[string]any
	shape  shape
}

// fields reads a map of JSON Schemas into the schema of an object with just
// those fields. Each is required unless it has a default or is `optional`.
func (r *reader) fields(n *node) *schema.Schema {
	properties, required := map[string]any{}, []any{}
	for _, field := range r.pairs(n) {
		source, ok := field.v.(map[string]any)
		if !ok {
			r.wrong(field, "a JSON Schema", "{type: string}")
			continue
		}
		r.keywords(field)
		source = maps.Clone(source)
		delete(source, "optional")
		if _, err := schema.New(source); err != nil {
			r.fail(field, "write a JSON Schema such as {type: string}", "the schema of %s is wrong: %v", field.name, err)
			source = map[string]any{}
		}
		if properties[field.name] = source; !r.flag(field.get("optional")) && field.get("default") == nil {
			required = append(required, field.name)
		}
	}
	s, _ := schema.New(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
	return s
}

var keywords = strings.Fields(`type enum const default description title examples format pattern minLength maxLength minimum maximum
	exclusiveMinimum exclusiveMaximum multipleOf items prefixItems contains minContains maxContains minItems maxItems uniqueItems
	properties patternProperties propertyNames required dependentRequired additionalProperties minProperties maxProperties
	anyOf oneOf allOf not if then else $comment optional`)

// keywords refuses a misspelt keyword, which JSON Schema itself would ignore.
func (r *reader) keywords(n *node) {
	if !n.isMap() {
		return
	}
	r.object(n, keywords...)
	for _, key := range []string{"items", "prefixItems", "contains", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else"} {
		for _, inner := range r.several(n.get(key)) {
			r.keywords(inner)
		}
	}
	for _, property := range r.pairs(n.get("properties")) {
		r.keywords(property)
	}
}

func (r *reader) inputs(n, top *node, given Given, mayLack bool) *inputs {
	in := &inputs{values: map[string]any{}}
	before := len(r.problems)
	in.shape = shapeOf(r.fields(n).Source())
	properties := shapeOf(in.shape["properties"])
	if len(r.problems) > before {
		return in
	}
	in.names = slices.Sorted(maps.Keys(properties))
	for _, name := range given.Names() {
		if n.get(name) == nil {
			r.fail(top, Suggest(name, in.names), "the task has no input %q", name)
		}
	}
	for _, name := range in.names {
		field := n.get(name)
		s, _ := schema.New(properties[name])
		v, known := given.Values[name]
		if text, typed := given.Texts[name]; typed {
			v, known = fromText(text, s), true
		} else if fallback := field.get("default"); !known && fallback != nil {
			v, known = fallback.v, true
		}
		switch {
		case known:
			if in.values[name] = v; s.Check(v) != nil {
				r.fail(field, "give another with --input "+name+"=VALUE", "input %s cannot be %s: %v", name, value.Brief(v), s.Check(v))
			}
		case r.flag(field.get("optional")):
			in.values[name] = nil
		case !mayLack:
			r.fail(field, "give it with --input "+name+"=VALUE", "input %s is missing", name)
		}
	}
	return in
}

// fromText keeps text as a string where the schema takes one, and reads it as JSON otherwise.
func fromText(text string, s *schema.Schema) any {
	if v, err := value.Parse([]byte(text)); err == nil && s.Check(text) != nil && s.Source().(map[string]any)["type"] != "string" {
		return v
	}
	return text
}

// fill computes the ${{ }} in n from the inputs. It gives nil if n is absent, or
// reads an unknown input. The result has no items or fields: what was filled in is never read as syntax.
func (r *reader) fill(n *node) *node {
	if n == nil || r.data {
		return n
	}
	t := r.template(n, r.inputScope())
	if t == nil || r.unknown(t.Refs()) {
		return nil
	}
	v, err := t.Fill(r.inputValues())
	if err != nil {
		r.fail(n, "mend the expression, or give other inputs", "%v", err)
		return nil
	}
	return &node{line: n.line, name: n.name, v: v.V}
}

// pattern is fill for text with a syntax of its own. Literal says how a filled-in
// value is written so that it means only itself, or that it cannot be.
func (r *reader) pattern(n *node, literal func(string) (string, bool)) (string, bool) {
	text := r.text(n)
	if r.data || text == "" {
		return text, text != ""
	}
	if r.fill(n) == nil {
		return "", false
	}
	parts, _ := expr.Split(text)
	var out strings.Builder
	for _, part := range parts {
		if part.Expr != nil {
			v, _ := r.inputValues().Eval(part.Expr)
			text, ok := literal(expr.AsText(v.V))
			if _, scalar := map[string]bool{"a string": true, "a number": true}[value.Kind(v.V)]; !ok || !scalar || text == "" {
				r.fail(n, "give other inputs", "%s is %s, which cannot be filled into %s as a literal", part.Expr, value.Brief(v.V), n.name)
				return "", false
			}
			part.Text = text
		}
		out.WriteString(part.Text)
	}
	return out.String(), true
}

func (r *reader) inputScope() scope {
	if r.input == nil {
		return scope{}
	}
	return scope{"input": append([]string{}, r.input.names...)}
}

func (r *reader) inputValues() expr.Scope {
	if r.input == nil {
		return expr.Scope{}
	}
	return expr.Scope{Values: map[string]origin.Value{"input": {V: r.input.values}}}
}

func (r *reader) unknown(refs []expr.Ref) bool {
	return slices.ContainsFunc(refs, func(ref expr.Ref) bool {
		_, known := r.input.values[ref.Key(0)]
		return !known && len(r.input.values) < len(r.input.names)
	})
}

// Filled gives what a person typed the types of a form. A form of one field takes its value alone.
func Filled(form *schema.Schema, answer any) any {
	properties := form.Properties()
	fields, isObject := answer.(map[string]any)
	if names := slices.Collect(maps.Keys(properties)); len(names) == 1 && fields[names[0]] == nil {
		fields = map[string]any{names[0]: answer}
	} else if !isObject {
		return answer
	}
	filled := maps.Clone(fields)
	for name, property := range properties {
		s, _ := schema.New(property)
		fallback, hasDefault := shapeOf(property)["default"]
		if text, typed := fields[name].(string); typed && s != nil {
			if filled[name] = fromText(text, s); shapeOf(property)["type"] == "boolean" && yesOrNo[strings.ToLower(text)] != nil {
				filled[name] = yesOrNo[strings.ToLower(text)]
			}
		} else if fields[name] == nil && hasDefault {
			filled[name] = fallback
		}
	}
	return filled
}

var yesOrNo = map[string]any{"yes": true, "y": true, "true": true, "no": false, "n": false, "false": false}
