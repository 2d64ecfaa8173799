// Package schemas gives editors the JSON Schemas of a task file and of behest.yaml. They
// describe a file's form only. Behest itself never uses them: internal/load decides what is valid.
package schemas

import (
	_ "embed"
	"encoding/json"
	"maps"

	"go.yaml.in/yaml/v4"
)

// Names lists the schemas. Each is published beside this file as NAME.schema.json.
var Names = []string{"task", "behest"}

//go:embed definitions.yaml
var source []byte

type schema = map[string]any

// JSON gives the schema of one of [Names], with all the definitions that it needs.
func JSON(name string) ([]byte, error) {
	b := builder{used: schema{}}
	if err := yaml.Unmarshal(source, &b.all); err != nil {
		return nil, err
	}
	root := b.expand(b.all[name])
	root["$schema"], root["definitions"] = "http://json-schema.org/draft-07/schema#", b.used
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

type builder struct{ all, used schema }

// expand writes out the shorthands that definitions.yaml describes.
func (b builder) expand(short any) schema {
	s := maps.Clone(short.(schema))
	for _, key := range []string{"items", "additionalProperties", "then", "else"} {
		if s[key] != nil {
			s[key] = b.expand(s[key])
		}
	}
	if properties, closed := s["properties"].(schema); closed {
		expanded := schema{}
		for key, property := range properties {
			expanded[key] = b.expand(property)
		}
		if s["properties"], s["additionalProperties"] = expanded, false; s["type"] == nil {
			s["type"] = "object"
		}
	}
	if s["several"] != nil {
		one := b.expand(s["several"])
		s["anyOf"] = []any{one, schema{"type": "array", "items": one}}
		delete(s, "several")
	}
	if name, refers := s["ref"].(string); refers {
		if b.used[name] == nil {
			b.used[name] = schema{} // A definition may refer to itself.
			b.used[name] = b.expand(b.all[name])
		}
		s["$ref"] = "#/definitions/" + name
		delete(s, "ref")
	}
	return s
}
