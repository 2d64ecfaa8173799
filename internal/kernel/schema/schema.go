// Package schema validates values against JSON Schemas, and never fetches one.
// Start at [New] and [Schema.Check].
package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"behest/internal/kernel/value"
)

// Schema is a compiled JSON Schema. A nil Schema accepts everything.
type Schema struct {
	source   any
	compiled *jsonschema.Schema
}

// New compiles a schema written by an author of a task. Formats are asserted.
func New(source any) (*Schema, error) {
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	return compile(c, source)
}

// Foreign compiles an upstream's schema. A pattern that RE2 cannot read, such as
// a lookahead, is left for the upstream to enforce.
func Foreign(source any) (*Schema, error) {
	c := jsonschema.NewCompiler()
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if re, err := regexp.Compile(pattern); err == nil {
			return re, nil
		}
		return regexp.MustCompile(""), nil
	})
	return compile(c, source)
}

func compile(c *jsonschema.Compiler, source any) (*Schema, error) {
	const name = "behest:///schema"
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource(name, source); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(name)
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %s, and Behest fetches no schema", remote.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{source: source, compiled: compiled}, nil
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

// Check says in one line how v fails the schema.
func (s *Schema) Check(v any) error {
	if s == nil {
		return nil
	}
	return explain(s.compiled.Validate(v))
}

var english = message.NewPrinter(language.English)

func explain(err error) error {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var lines []string
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) == 0 {
			line := strings.Join(e.InstanceLocation, ".") + ": " + e.ErrorKind.LocalizedString(english)
			lines = append(lines, fmt.Sprintf("%.300s", strings.TrimPrefix(line, ": ")))
		}
	}
	walk(root)
	slices.Sort(lines)
	lines = slices.Compact(lines)
	return errors.New(strings.Join(lines[:min(len(lines), 5)], "; "))
}

// MarshalJSON writes the source.
func (s *Schema) MarshalJSON() ([]byte, error) { return value.Encode(s.source) }

// UnmarshalJSON compiles the source as [New] does.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var source any
	if err := value.Decode(data, &source); err != nil {
		return err
	}
	out, err := New(source)
	if err != nil {
		return err
	}
	*s = *out
	return nil
}
