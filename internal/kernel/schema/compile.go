package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// MaxCompileSteps bounds the compiling of one schema. That is about 20,000 objects and lists.
const MaxCompileSteps = 400_000_000

// New compiles a schema written by an author of a task. Formats are asserted.
func New(source any) (*Schema, error) {
	if err := Charge(source, newCompileBudget()); err != nil {
		return nil, err
	}
	return compile(source, authored)
}

// Foreign compiles an upstream's schema. A pattern that RE2 cannot read, such as
// a lookahead, is left for the upstream to enforce.
func Foreign(source any) (*Schema, error) {
	if err := Charge(source, newCompileBudget()); err != nil {
		return nil, err
	}
	return compile(source, foreign)
}

// Recorded is [Foreign] for a schema that was once accepted, under whatever limits there were.
func Recorded(source any) (*Schema, error) { return compile(source, foreign) }

func newCompileBudget() *work.Budget { return work.New("the schema", MaxCompileSteps, work.MaxMemory) }

// writer is who wrote a schema.
type writer int

const (
	authored writer = iota
	foreign
)

func compile(source any, by writer) (*Schema, error) {
	const name = "behest:///schema"
	c := jsonschema.NewCompiler()
	if by == authored {
		c.AssertFormat()
	}
	c.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return newRegexp(source, by) })
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource(name, source); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(name)
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %.300s, and Behest fetches no schema", remote.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err, nil)
	}
	if err != nil {
		return nil, errors.New(value.Shorten(err.Error(), 1000))
	}
	s := &Schema{source: source, compiled: compiled}
	all := map[*jsonschema.Schema]bool{}
	s.adapt(compiled, all)
	ends := map[*jsonschema.Schema]bool{}
	for c := range all {
		s.contextual = s.contextual || !comesToAnEnd(c, ends)
	}
	return s, nil
}

// adapt puts [uniqueItems] in place of the validator's own, in a schema and all that it leads to.
func (s *Schema) adapt(c *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if c == nil || seen[c] {
		return
	}
	seen[c] = true
	if c.UniqueItems {
		c.UniqueItems = false
		c.Extensions = append(c.Extensions, uniqueItems{})
	}
	if c.DynamicRef != nil || c.RecursiveRef != nil || c.UnevaluatedItems != nil || c.UnevaluatedProperties != nil {
		s.contextual = true
	}
	for _, inner := range subschemas(c) {
		s.adapt(inner, seen)
	}
}

// comesToAnEnd is false for a schema that leads to applying some schema to one value again and again. Known holds the answers so far.
func comesToAnEnd(c *jsonschema.Schema, known map[*jsonschema.Schema]bool) bool {
	if ends, seen := known[c]; seen || c == nil {
		return ends || c == nil
	}
	known[c] = false
	known[c] = !slices.ContainsFunc(inPlace(c), func(inner *jsonschema.Schema) bool { return !comesToAnEnd(inner, known) })
	return known[c]
}

// inPlace lists the schemas that c applies to its own value, but for dynamic references. Some are nil.
func inPlace(c *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(c.AllOf, c.AnyOf, c.OneOf, []*jsonschema.Schema{c.Ref, c.Not, c.If, c.Then, c.Else})
	for _, dependency := range c.Dependencies {
		all = append(all, asSchema(dependency))
	}
	return slices.AppendSeq(all, maps.Values(c.DependentSchemas))
}

// subschemas lists those that a schema holds or refers to. Some are nil.
func subschemas(c *jsonschema.Schema) []*jsonschema.Schema {
	tuple, _ := c.Items.([]*jsonschema.Schema)
	all := slices.Concat(inPlace(c), c.PrefixItems, tuple, []*jsonschema.Schema{
		c.RecursiveRef, c.PropertyNames, c.UnevaluatedProperties, c.Contains, c.Items2020, c.UnevaluatedItems,
		asSchema(c.AdditionalProperties), asSchema(c.Items), asSchema(c.AdditionalItems),
	})
	all = slices.AppendSeq(all, maps.Values(c.Properties))
	all = slices.AppendSeq(all, maps.Values(c.PatternProperties))
	if c.DynamicRef != nil {
		all = append(all, c.DynamicRef.Ref)
	}
	return all
}

// asSchema is nil for a keyword that is absent, or holds something else.
func asSchema(keyword any) *jsonschema.Schema {
	c, _ := keyword.(*jsonschema.Schema)
	return c
}
