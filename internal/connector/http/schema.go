package http

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// maxSchemas bounds the work on one operation.
const maxSchemas = 200_000

// Keywords by what they hold. Any other is left out: it is OpenAPI's own or, like $id, would move what a $ref means.
var (
	oneSchema    = strings.Fields("items additionalProperties unevaluatedProperties unevaluatedItems propertyNames contains not if then else")
	schemaLists  = strings.Fields("allOf anyOf oneOf prefixItems")
	schemaMaps   = strings.Fields("properties patternProperties dependentSchemas")
	plainKeyword = strings.Fields(`type enum const title description default deprecated format pattern minLength maxLength
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems minContains maxContains
		minProperties maxProperties dependentRequired contentEncoding contentMediaType`)
)

// converter turns one operation's schemas into JSON Schema 2020-12 that needs
// only defs. What it gives means nothing once err is set.
type converter struct {
	doc  document
	defs object
	// names holds each $ref's name in defs.
	names map[string]string
	work  int
	err   error
}

// step reports whether to go on.
func (c *converter) step() bool {
	c.work++
	if c.work > maxSchemas {
		c.fail(errors.New("its schemas are too large; write this operation as a route"))
	}
	return c.err == nil
}

func (c *converter) fail(err error) { c.err = cmp.Or(c.err, err) }

// convert gives a new schema. hidden holds the read-only properties of the schema that v is a part of.
func (c *converter) convert(v any, hidden map[string]bool) any {
	s, ok := v.(object)
	if v != nil && !ok {
		return v
	}
	out := object{}
	if !c.step() {
		return out
	}
	readOnly := c.readOnly(s)
	maps.Copy(readOnly, hidden)
	for _, keyword := range sorted(s) {
		switch v := s[keyword]; {
		case v == nil && keyword != "const" && keyword != "default":
		case keyword == "$ref":
			out[keyword] = "#/$defs/" + c.addDef(as[string](v))
		case keyword == "$dynamicRef":
			c.fail(errors.New("it uses $dynamicRef; use $ref"))
		case keyword == "required":
			for _, item := range as[[]any](v) {
				if name, ok := item.(string); ok && !readOnly[name] {
					out[keyword] = include(as[[]any](out[keyword]), name)
				}
			}
		case slices.Contains(oneSchema, keyword):
			out[keyword] = c.convert(v, nil)
		case slices.Contains(schemaLists, keyword):
			list := []any{}
			for _, item := range as[[]any](v) {
				if keyword == "prefixItems" {
					list = append(list, c.convert(item, nil))
				} else {
					list = append(list, c.convert(item, readOnly))
				}
			}
			out[keyword] = list
		case slices.Contains(schemaMaps, keyword):
			named := object{}
			for _, name := range sorted(as[object](v)) {
				if !readOnly[name] {
					named[name] = c.convert(as[object](v)[name], nil)
				}
			}
			out[keyword] = named
		case slices.Contains(plainKeyword, keyword):
			out[keyword] = v
		}
	}
	return modernize(out, s["nullable"] == true)
}

// modernize rewrites what OpenAPI 3.0 says in its own way.
func modernize(s object, nullable bool) object {
	for flag, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		exclusive, isFlag := s[flag].(bool)
		if !isFlag {
			continue
		}
		delete(s, flag)
		if exclusive && s[bound] != nil {
			s[flag] = s[bound]
			delete(s, bound)
		}
	}
	if nullable && has(s, "$ref", "allOf", "anyOf", "oneOf", "enum") {
		return object{"anyOf": []any{s, object{"type": "null"}}}
	}
	if kind, ok := s["type"].(string); ok && nullable && kind != "null" {
		s["type"] = []any{kind, "null"}
	}
	return s
}

// addDef puts what ref points to in defs, and gives its name there.
func (c *converter) addDef(ref string) string {
	if name, ok := c.names[ref]; ok {
		return name
	}
	base := notInName.ReplaceAllString(path.Base(ref), "_")
	name := base
	for n := 2; c.defs[name] != nil; n++ {
		name = fmt.Sprint(base, n)
	}
	// The name is taken first, since the schema may refer to itself.
	c.names[ref] = name
	c.defs[name] = true
	target, err := c.doc.at(ref)
	c.fail(err)
	c.defs[name] = c.convert(target, nil)
	return name
}

// parts gives a schema and all that it includes by $ref and allOf.
func (c *converter) parts(v any) []object {
	var parts []object
	seen := map[string]bool{}
	queue := []any{v}
	for len(queue) > 0 && c.step() {
		s := as[object](queue[0])
		queue = queue[1:]
		parts = append(parts, s)
		queue = append(queue, as[[]any](s["allOf"])...)
		if ref, ok := s["$ref"].(string); ok && !seen[ref] {
			target, err := c.doc.at(ref)
			c.fail(err)
			seen[ref] = true
			queue = append(queue, target)
		}
	}
	return parts
}

// readOnly gives the properties of a schema that only the server writes.
func (c *converter) readOnly(v any) map[string]bool {
	names := map[string]bool{}
	marked := func(s object) bool { return s["readOnly"] == true }
	for _, part := range c.parts(v) {
		properties := as[object](part["properties"])
		for _, name := range sorted(properties) {
			if marked(as[object](properties[name])) || slices.ContainsFunc(c.parts(properties[name]), marked) {
				names[name] = true
			}
		}
	}
	return names
}
