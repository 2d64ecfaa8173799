package syntax

import (
	"maps"
	"strings"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Schema reads a map of JSON Schemas into the schema of an object with just
// those fields. Each is required unless it has a default or is `optional`.
func (r *Reader) Schema(n *Node) *schema.Schema {
	properties := map[string]any{}
	required := []any{}
	for _, field := range r.Pairs(n) {
		source, ok := field.Value.(map[string]any)
		if !ok {
			r.Wrong(field, "a JSON Schema", "{type: string}")
			continue
		}
		r.checkKeywords(field)
		source = withBytes(source)
		delete(source, "optional")
		if err := r.compiles(source); err != nil {
			r.Fail(field, "write a JSON Schema such as {type: string}", "the schema of %s is wrong: %v", field.Name, err)
			source = map[string]any{}
		}
		properties[field.Name] = source
		if !r.Flag(field.Get("optional")) && !field.Has("default") {
			required = append(required, field.Name)
		}
	}
	s, err := schema.New(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
	if err != nil {
		r.Fail(n, "declare fewer fields, or simpler ones", "the schema of %s is wrong: %v", n.Name, err)
		s, _ = schema.New(map[string]any{}) // The empty schema compiles.
	}
	return s
}

func (r *Reader) compiles(source any) error {
	if err := schema.Charge(source, r.Budget()); err != nil {
		return err
	}
	_, err := schema.New(source)
	return err
}

// withBytes spells out each `type: bytes` in a schema, which is Behest's own word for a bytes value.
func withBytes(source map[string]any) map[string]any {
	out := maps.Clone(source)
	if source["type"] == "bytes" {
		delete(out, "type")
		spelt := value.BytesSchema()
		maps.Copy(spelt, out)
		return spelt
	}
	for _, key := range nestingKeywords {
		if nested, present := source[key]; present {
			out[key] = eachWithBytes(nested)
		}
	}
	if properties, ok := source["properties"].(map[string]any); ok {
		spelt := map[string]any{}
		for name, property := range properties {
			spelt[name] = eachWithBytes(property)
		}
		out["properties"] = spelt
	}
	return out
}

// eachWithBytes is withBytes for a schema, a list of them, or a boolean.
func eachWithBytes(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return withBytes(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = eachWithBytes(item)
		}
		return list
	}
	return v
}

var keywords = strings.Fields(`type enum const default description title examples format pattern minLength maxLength minimum maximum
	exclusiveMinimum exclusiveMaximum multipleOf items prefixItems contains minContains maxContains minItems maxItems uniqueItems
	properties patternProperties propertyNames required dependentRequired additionalProperties minProperties maxProperties
	anyOf oneOf allOf not if then else $comment optional`)

// nestingKeywords are those whose value is a schema, or a list of them.
var nestingKeywords = strings.Fields(`items prefixItems contains additionalProperties anyOf oneOf allOf not if then else`)

// checkKeywords refuses a misspelt keyword, which JSON Schema itself would ignore.
func (r *Reader) checkKeywords(n *Node) {
	if !n.IsMap() {
		return
	}
	r.Object(n, keywords...)
	for _, key := range nestingKeywords {
		for _, inner := range r.Several(n.Get(key)) {
			r.checkKeywords(inner)
		}
	}
	for _, property := range r.Pairs(n.Get("properties")) {
		r.checkKeywords(property)
	}
}
