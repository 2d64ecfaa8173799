// Package constraint tests values against the limits that a permit sets.
// Start at [Fields.Check].
package constraint

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// Result is the outcome of a test. Only Fits allows anything.
type Result uint8

// The results are in order, so that the least of several is their "and", and the greatest their "or".
//
// Unclear is for a value that a test cannot judge, such as one of the wrong
// type. It stays Unclear under `not`, so a confusing value passes neither way.
const (
	Misses Result = iota
	Unclear
	Fits
)

// not swaps Fits and Misses.
func (r Result) not() Result { return Fits - r }

func fitsIf(holds bool) Result {
	if holds {
		return Fits
	}
	return Misses
}

// Constraint limits one value. Every part that is set must hold.
type Constraint struct {
	Optional  bool          `json:"optional,omitempty"`
	Eq        []any         `json:"eq,omitzero"` // a list of one, so that it can hold null
	In        []any         `json:"in,omitzero"`
	Min       *Bound        `json:"min,omitempty"`
	Max       *Bound        `json:"max,omitempty"`
	Glob      *string       `json:"glob,omitempty"`
	Match     *Pattern      `json:"match,omitempty"`
	MaxLength *int          `json:"max_length,omitempty"`
	Under     []string      `json:"under,omitzero"`
	URL       []URL         `json:"url,omitzero"`
	Email     []string      `json:"email,omitzero"`
	Links     []URL         `json:"links,omitzero"`
	Each      *Constraint   `json:"each,omitempty"`
	Fields    *Fields       `json:"fields,omitempty"`
	AnyOf     []*Constraint `json:"any_of,omitzero"`
	AllOf     []*Constraint `json:"all_of,omitzero"`
	Not       *Constraint   `json:"not,omitempty"`
	From      *Source       `json:"from,omitempty"`
	Origin    []string      `json:"origin,omitzero"`
}

// Fields limits an object, such as a call's arguments. Nil Fields admit anything.
type Fields struct {
	Named []Named `json:"named"`
	// Rest limits the fields that are not named. Nil refuses them.
	Rest *Constraint `json:"rest,omitempty"`
}

// Named is one field's constraint.
type Named struct {
	Name string `json:"name"`
	Constraint
}

// Env is what a test knows beside the value, and what it finds out.
type Env struct {
	Now     time.Time
	History History
	Vars    expr.Vars
	// Explain asks for every miss, in Notes, where a test would stop at the first.
	Explain bool
	Notes   []string
	// AnyOrigin lets every `origin` hold.
	AnyOrigin bool
	// Rows holds, by argument, the row that each `from` matched.
	Rows map[string]any
	// Err is set when a `where` fails to evaluate.
	Err error

	path []string
}

func (env *Env) note(format string, args ...any) {
	if len(env.Notes) < 20 {
		env.Notes = append(env.Notes, strings.Join(env.path, ".")+" "+fmt.Sprintf(format, args...))
	}
}

// Check tests an object.
func (f *Fields) Check(object map[string]any, label *origin.Label, env *Env) Result {
	if f == nil {
		return Fits
	}
	// Permits for one operation mostly differ in a literal, which is the cheapest thing to test.
	if !env.Explain && f.missesLiteral(object) {
		return Misses
	}
	result := Fits
	named := 0
	for i := range f.Named {
		field := &f.Named[i]
		if v, present := object[field.Name]; present {
			named++
			result = min(result, field.checkAt(field.Name, v, label.Field(field.Name), env))
		} else if !field.Optional {
			result = Misses
			if env.Explain {
				env.Notes = append(env.Notes, strings.Join(append(env.path, field.Name), ".")+" is missing")
			}
		}
		if result == Misses && !env.Explain {
			return Misses
		}
	}
	if named == len(object) {
		return result
	}
	return min(result, f.checkRest(object, label, env))
}

// missesLiteral reports whether some field is not among the values that are listed for it.
func (f *Fields) missesLiteral(object map[string]any) bool {
	for i := range f.Named {
		field := &f.Named[i]
		if field.Eq == nil && field.In == nil {
			continue
		}
		if v, present := object[field.Name]; present && field.checkListed(v) == Misses {
			return true
		}
	}
	return false
}

// checkRest tests the fields that f does not name.
func (f *Fields) checkRest(object map[string]any, label *origin.Label, env *Env) Result {
	var others []string
	for key := range object {
		if f.Find(key) == nil {
			others = append(others, key)
		}
	}
	slices.Sort(others)
	result := Fits
	for _, key := range others {
		if f.Rest != nil {
			result = min(result, f.Rest.checkAt(key, object[key], label.Field(key), env))
			continue
		}
		result = Unclear
		if env.Explain {
			env.path = append(env.path, key)
			env.note("is not among the arguments that the permit names")
			env.path = env.path[:len(env.path)-1]
		}
	}
	return result
}

// Find gives the constraint that names key, or nil.
func (f *Fields) Find(key string) *Constraint {
	if f == nil {
		return nil
	}
	for i := range f.Named {
		if f.Named[i].Name == key {
			return &f.Named[i].Constraint
		}
	}
	return nil
}

func (c *Constraint) checkAt(key string, v any, label *origin.Label, env *Env) Result {
	env.path = append(env.path, key)
	result := c.check(v, label, env)
	env.path = env.path[:len(env.path)-1]
	return result
}

func (c *Constraint) check(v any, label *origin.Label, env *Env) Result {
	result := c.checkPlain(v)
	if result == Misses && !env.Explain {
		return Misses
	}
	if c.AnyOf != nil || c.Not != nil {
		result = min(result, c.checkChoices(v, label, env))
	}
	if result != Fits && env.Explain {
		env.note("is %s, but must be %s", value.Brief(v), strings.Join(c.ownPhrases(), ", "))
	}
	if c.Origin != nil && !env.AnyOrigin && !label.All().Only(c.Origin) {
		result = Misses
		if env.Explain {
			env.note("comes from %v, but may come only from %v", label.All().Classes(), c.Origin)
		}
	}
	if c.From != nil {
		result = min(result, c.From.check(v, env))
	}
	for _, also := range c.AllOf {
		result = min(result, also.check(v, label, env))
	}
	if c.Each != nil {
		list, ok := v.([]any)
		result = min(result, typed(ok, "a list", v, env))
		for i, item := range list {
			result = min(result, c.Each.checkAt(strconv.Itoa(i), item, label.Item(i), env))
		}
	}
	if c.Fields != nil {
		object, ok := v.(map[string]any)
		result = min(result, typed(ok, "an object", v, env))
		if ok {
			result = min(result, c.Fields.Check(object, label, env))
		}
	}
	return result
}

func typed(ok bool, want string, v any, env *Env) Result {
	if ok {
		return Fits
	}
	if env.Explain {
		env.note("is %s, but must be %s", value.Kind(v), want)
	}
	return Unclear
}

// checkChoices tests any_of and not, whose inner misses are no reasons by themselves.
func (c *Constraint) checkChoices(v any, label *origin.Label, env *Env) Result {
	explain := env.Explain
	env.Explain = false
	result := fitsIf(c.AnyOf == nil)
	for _, choice := range c.AnyOf {
		result = max(result, choice.check(v, label, env))
		if result == Fits {
			break
		}
	}
	if c.Not != nil {
		result = min(result, c.Not.check(v, label, env).not())
	}
	env.Explain = explain
	return result
}

// checkPlain applies the tests that need nothing but the value.
func (c *Constraint) checkPlain(v any) Result {
	result := c.checkListed(v)
	if c.Min != nil || c.Max != nil {
		result = min(result, within(c.Min, c.Max, v))
	}
	if c.Glob == nil && c.Match == nil && c.MaxLength == nil && c.Under == nil && c.URL == nil && c.Email == nil && c.Links == nil {
		return result
	}
	text, ok := v.(string)
	if !ok {
		return min(result, Unclear)
	}
	if c.MaxLength != nil {
		result = min(result, fitsIf(utf8.RuneCountInString(text) <= *c.MaxLength))
	}
	if c.Glob != nil {
		result = min(result, glob(*c.Glob, text))
	}
	if c.Match != nil {
		result = min(result, fitsIf(c.Match.whole.MatchString(text)))
	}
	if c.Under != nil {
		result = min(result, under(c.Under, text))
	}
	if c.URL != nil {
		result = min(result, anyURL(c.URL, text))
	}
	if c.Email != nil {
		result = min(result, email(c.Email, text))
	}
	if c.Links != nil {
		result = min(result, links(c.Links, text))
	}
	return result
}

func (c *Constraint) checkListed(v any) Result { return min(oneOf(c.Eq, v), oneOf(c.In, v)) }

func oneOf(options []any, v any) Result {
	if options == nil {
		return Fits
	}
	result := Unclear
	for _, option := range options {
		if value.Equal(option, v) {
			return Fits
		}
		if option == nil || reflect.TypeOf(option) == reflect.TypeOf(v) {
			result = Misses
		}
	}
	return result
}
