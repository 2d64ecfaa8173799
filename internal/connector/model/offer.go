package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// offeredSchema is a tool's input schema, rewritten so that every provider takes it: one that refuses
// a single tool refuses the whole request. It may say less than its source, against which the gate checks each call.
type offeredSchema struct {
	schema, source object
	// aliases gives another name for each property whose own would be refused.
	aliases map[string]string
}

// The keywords whose values are schemas: one or a list of them, or a map of them.
var (
	choices      = []string{"allOf", "anyOf", "oneOf"}
	schemaValues = append([]string{
		"items", "prefixItems", "additionalItems", "contains", "additionalProperties", "not", "if", "then", "else",
	}, choices...)
	schemaMaps = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)

var (
	// propertyName is what Anthropic takes.
	propertyName      = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	notInPropertyName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	// stableRef matches the references whose targets no rewriting moves.
	stableRef = regexp.MustCompile(`^#(/(\$defs|definitions)/[^/]+)?$`)
)

func offer(source object) offeredSchema {
	o := offeredSchema{source: source, aliases: aliasesFor(source)}
	o.schema, _ = o.rewrite(source).(object)
	flatten(o.schema)
	return o
}

// listOf gives a list's items, or else the one value, if there is one.
func listOf(v any) []any {
	if list, isList := v.([]any); isList || v == nil {
		return list
	}
	return []any{v}
}

func propertiesOf(schema object) object {
	properties, _ := schema["properties"].(object)
	return properties
}

// collectNames adds the names of all properties in a schema, at any depth.
func collectNames(v any, names map[string]bool) {
	schema, _ := v.(object)
	for name := range propertiesOf(schema) {
		names[name] = true
	}
	for _, keyword := range schemaValues {
		for _, inner := range listOf(schema[keyword]) {
			collectNames(inner, names)
		}
	}
	for _, keyword := range schemaMaps {
		named, _ := schema[keyword].(object)
		for _, inner := range named {
			collectNames(inner, names)
		}
	}
}

// aliasesFor chooses aliases that differ from each other, and from every property's name.
func aliasesFor(schema object) map[string]string {
	taken := map[string]bool{}
	collectNames(schema, taken)
	aliases := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(taken)) {
		if propertyName.MatchString(name) {
			continue
		}
		stem := fmt.Sprintf("%.56s", strings.Trim(notInPropertyName.ReplaceAllString(name, "_"), "_"))
		alias := stem
		for n := 2; alias == "" || taken[alias]; n++ {
			alias = fmt.Sprintf("%s_%d", stem, n)
		}
		taken[alias] = true
		aliases[name] = alias
	}
	return aliases
}

// rewrite copies a schema, or a list of them, with aliases for names and in the terms of the latest draft.
func (o offeredSchema) rewrite(v any) any {
	if list, isList := v.([]any); isList {
		rewritten := make([]any, len(list))
		for i, inner := range list {
			rewritten[i] = o.rewrite(inner)
		}
		return rewritten
	}
	source, isObject := v.(object)
	if !isObject {
		return v
	}
	schema := maps.Clone(source)
	for _, keyword := range schemaValues {
		if source[keyword] != nil {
			schema[keyword] = o.rewrite(source[keyword])
		}
	}
	for _, keyword := range schemaMaps {
		if named, isMap := source[keyword].(object); isMap {
			rewritten := object{}
			for name, inner := range named {
				rewritten[name] = o.rewrite(inner)
			}
			schema[keyword] = rewritten
		}
	}
	o.useAliases(schema)
	if ref, isRef := schema["$ref"].(string); isRef && !stableRef.MatchString(ref) {
		describeInstead(schema, "$ref")
	}
	modernize(schema)
	return schema
}

// useAliases changes a schema that rewrite has copied.
func (o offeredSchema) useAliases(schema object) {
	properties := propertiesOf(schema)
	for _, name := range slices.Collect(maps.Keys(properties)) {
		alias, aliased := o.aliases[name]
		if !aliased {
			continue
		}
		if property, isObject := properties[name].(object); isObject {
			describe(property, "Stands for "+value.Text(name)+".")
		}
		properties[alias] = properties[name]
		delete(properties, name)
	}
	if required, isList := schema["required"].([]any); isList {
		required = slices.Clone(required)
		for i, item := range required {
			if name, isText := item.(string); isText && o.aliases[name] != "" {
				required[i] = o.aliases[name]
			}
		}
		schema["required"] = required
	}
}

// modernize replaces what only earlier drafts allow, since Anthropic takes only that of 2020. OpenAI wants each array's items named.
func modernize(schema object) {
	delete(schema, "$schema")
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		on, isFlag := schema[exclusive].(bool)
		if !isFlag {
			continue
		}
		delete(schema, exclusive)
		if on && schema[bound] != nil {
			schema[exclusive] = schema[bound]
			delete(schema, bound)
		}
	}
	if tuple, isTuple := schema["items"].([]any); isTuple {
		schema["prefixItems"] = tuple
		delete(schema, "items")
		delete(schema, "additionalItems")
	}
	if hasType(schema, "array") && schema["items"] == nil {
		schema["items"] = object{}
	}
}

// flatten makes the top of a schema a plain object: the properties of its alternatives
// become its own, and the description says which go together.
func flatten(top object) {
	if top["type"] == nil {
		top["type"] = "object"
	}
	variants := map[string][]any{}
	for _, schema := range applying(top, []any{top}) {
		for name, property := range propertiesOf(schema) {
			if !slices.ContainsFunc(variants[name], func(known any) bool { return value.Equal(known, property) }) {
				variants[name] = append(variants[name], property)
			}
		}
	}
	properties := object{}
	for name, schemas := range variants {
		properties[name] = schemas[0]
		if len(schemas) > 1 {
			properties[name] = object{"anyOf": schemas}
		}
	}
	top["properties"] = properties
	for _, keyword := range append([]string{"$ref", "not", "enum", "const", "if", "then", "else"}, choices...) {
		describeInstead(top, keyword)
	}
}

// applying lists the schemas that describe the same value as some do: those, their alternatives, and what they refer to within root.
func applying(root object, schemas []any) []object {
	var all []object
	followed := map[string]bool{}
	pending := slices.Clone(schemas)
	for len(pending) > 0 {
		schema, isObject := pending[0].(object)
		pending = pending[1:]
		if !isObject {
			continue
		}
		all = append(all, schema)
		for _, keyword := range append([]string{"then", "else"}, choices...) {
			pending = append(pending, listOf(schema[keyword])...)
		}
		if ref, _ := schema["$ref"].(string); stableRef.MatchString(ref) && !followed[ref] {
			followed[ref] = true
			pending = append(pending, target(root, ref))
		}
	}
	return all
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func target(root object, ref string) any {
	var at any = root
	for _, step := range strings.Split(ref, "/")[1:] {
		fields, _ := at.(object)
		at = fields[pointerEscapes.Replace(step)]
	}
	return at
}

func describe(schema object, more string) {
	description, _ := schema["description"].(string)
	schema["description"] = strings.TrimSpace(description + " " + more)
}

// describeInstead moves a keyword into the description.
func describeInstead(schema object, keyword string) {
	if v, has := schema[keyword]; has {
		describe(schema, "It must also fit "+value.Text(object{keyword: v})+".")
		delete(schema, keyword)
	}
}
