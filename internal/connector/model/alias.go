package model

import (
	"behest/internal/kernel/value"
)

// restored gives a call's arguments under the names that the tool itself has for them.
func (o offeredSchema) restored(arguments string) string {
	return o.renameIn(arguments, func(name, alias string) (from, to string) { return alias, name })
}

// aliased undoes [offeredSchema.restored], for a call that goes back to the provider.
func (o offeredSchema) aliased(arguments string) string {
	return o.renameIn(arguments, func(name, alias string) (from, to string) { return name, alias })
}

// direction says which of a property's two names is replaced by the other.
type direction func(name, alias string) (from, to string)

// renameIn leaves arguments that do not parse as they are, for the model to be told so.
func (o offeredSchema) renameIn(arguments string, way direction) string {
	if len(o.aliases) == 0 {
		return arguments
	}
	parsed, err := value.Parse([]byte(arguments))
	if err != nil {
		return arguments
	}
	o.rename(parsed, []any{o.source}, way)
	return value.Text(parsed)
}

// rename changes a value in place, and only where one of its schemas declares the property.
// So a key in free-form data keeps its name, even if it is spelt like an alias.
func (o offeredSchema) rename(v any, schemas []any, way direction) {
	all := applying(o.source, schemas)
	if len(all) == 0 {
		return
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			o.rename(item, itemSchemas(all, i), way)
		}
	case object:
		declared := map[string][]any{}
		var others []any
		for _, schema := range all {
			for name, property := range propertiesOf(schema) {
				declared[name] = append(declared[name], property)
			}
			others = append(others, schema["additionalProperties"])
			patterns, _ := schema["patternProperties"].(object)
			for _, property := range patterns {
				others = append(others, property)
			}
		}
		for name, alias := range o.aliases {
			if declared[name] == nil {
				continue
			}
			declared[alias] = declared[name]
			from, to := way(name, alias)
			field, given := v[from]
			// If both names are given, neither is lost.
			if _, taken := v[to]; given && !taken {
				v[to] = field
				delete(v, from)
			}
		}
		for key, field := range v {
			if declared[key] != nil {
				o.rename(field, declared[key], way)
			} else {
				o.rename(field, others, way)
			}
		}
	}
}

// itemSchemas lists the schemas of a list's item at an index.
func itemSchemas(all []object, index int) []any {
	var schemas []any
	for _, schema := range all {
		tuple, isTuple := schema["items"].([]any)
		if !isTuple {
			tuple, _ = schema["prefixItems"].([]any)
		}
		if index < len(tuple) {
			schemas = append(schemas, tuple[index])
		} else {
			schemas = append(schemas, schema["items"], schema["contains"])
		}
	}
	return schemas
}
