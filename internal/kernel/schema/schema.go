// Package schema validates values against JSON Schemas, and never fetches one.
// Start at [New] and [Schema.Check]. Both charge for their work before they do it.
package schema

import (
	"github.com/santhosh-tekuri/jsonschema/v6"

	"behest/internal/kernel/value"
)

// Schema is a compiled JSON Schema. A nil Schema accepts everything.
type Schema struct {
	source   any
	compiled *jsonschema.Schema
	// contextual means that what a part of the schema does can depend on how it was reached,
	// as with a dynamic reference, unevaluatedProperties or a cycle.
	contextual bool
}

// Source is the schema as it was written.
func (s *Schema) Source() any {
	if s == nil {
		return nil
	}
	return s.source
}

// Properties gives the fields that the schema names at its top level.
func (s *Schema) Properties() map[string]any {
	object, _ := s.Source().(map[string]any)
	properties, _ := object["properties"].(map[string]any)
	return properties
}

// MarshalJSON writes the source.
func (s *Schema) MarshalJSON() ([]byte, error) { return value.Encode(s.source) }

// UnmarshalJSON compiles a schema that is on record as [New] does, under whatever limits it once met.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var source any
	if err := value.Decode(data, &source); err != nil {
		return err
	}
	out, err := compile(source, authored)
	if err != nil {
		return err
	}
	*s = *out
	return nil
}
