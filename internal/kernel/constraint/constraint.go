// Package constraint tests values against the limits that a permit sets.
// Start at [Fields.Check].
package constraint

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/pattern"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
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

// Check tests an object. It is Unclear if it runs out of budget, whatever it had found by then.
func (f *Fields) Check(object map[string]any, label *origin.Label, env *Env) Result {
	if f == nil {
		return Fits
	}
	if env.Budget == nil {
		env.Budget = work.Standard("the check")
	}
	result := f.check(object, label, env)
	if env.Budget.Err() != nil {
		return Unclear
	}
	return result
}

func (f *Fields) check(object map[string]any, label *origin.Label, env *Env) Result {
	if !env.Budget.Spend(f.lookupSteps()) {
		return Unclear
	}
	// Permits for one operation mostly differ in a literal, which is the cheapest thing to test.
	if !env.Explain && f.missesLiteral(object, env) {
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
			if env.wantsNote() {
				env.noteAt(field.Name, "is missing")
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

// lookupSteps is the cost of looking for each named field in an object, or for one key among the names.
func (f *Fields) lookupSteps() int {
	steps := 4
	for i := range f.Named {
		steps += 4 + len(f.Named[i].Name)/64
	}
	return steps
}

// missesLiteral reports whether some field is not among the values that are listed for it.
func (f *Fields) missesLiteral(object map[string]any, env *Env) bool {
	for i := range f.Named {
		field := &f.Named[i]
		if field.Eq == nil && field.In == nil {
			continue
		}
		if v, present := object[field.Name]; present && field.checkListed(v, env) == Misses {
			return true
		}
	}
	return false
}

// checkRest tests the fields that f does not name.
func (f *Fields) checkRest(object map[string]any, label *origin.Label, env *Env) Result {
	const sortSteps = 60
	if !env.Budget.Spend(work.Times(len(object), sortSteps+f.lookupSteps()/4)) {
		return Unclear
	}
	var others []string
	for key := range object {
		if f.Find(key) == nil {
			others = append(others, key)
		}
	}
	slices.Sort(others)
	result := Fits
	for _, key := range others {
		env.Budget.Spend(len(key) / 8)
		if f.Rest != nil {
			result = min(result, f.Rest.checkAt(key, object[key], label.Field(key), env))
			continue
		}
		result = Unclear
		if env.wantsNote() {
			env.noteAt(key, "is not among the arguments that the permit names")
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
	const checkSteps = 12
	if !env.Budget.Spend(checkSteps) {
		return Unclear
	}
	result := c.checkPlain(v, env)
	if result == Misses && !env.Explain {
		return Misses
	}
	if c.AnyOf != nil || c.Not != nil {
		result = min(result, c.checkChoices(v, label, env))
	}
	if result != Fits && env.wantsNote() {
		env.noteMiss(v, strings.Join(c.ownPhrases(), ", "))
	}
	if c.Origin != nil && !env.AnyOrigin {
		result = min(result, c.checkOrigin(label, env))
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
			if !env.Budget.Spend(checkSteps) {
				return Unclear
			}
			result = min(result, c.Each.checkAt(strconv.Itoa(i), item, label.Item(i), env))
		}
	}
	if c.Fields != nil {
		object, ok := v.(map[string]any)
		result = min(result, typed(ok, "an object", v, env))
		if ok {
			result = min(result, c.Fields.check(object, label, env))
		}
	}
	return result
}

func (c *Constraint) checkOrigin(label *origin.Label, env *Env) Result {
	if !env.Budget.Spend(10 * (len(c.Origin) + label.Size())) {
		return Unclear
	}
	if label.All().Only(c.Origin) {
		return Fits
	}
	if env.wantsNote() {
		env.note("comes from %v, but may come only from %v", label.All().Classes(), c.Origin)
	}
	return Misses
}

func typed(ok bool, want string, v any, env *Env) Result {
	if ok {
		return Fits
	}
	if env.wantsNote() {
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
func (c *Constraint) checkPlain(v any, env *Env) Result {
	result := c.checkListed(v, env)
	if c.Min != nil || c.Max != nil {
		result = min(result, env.afford(costOfRange(c.Min, c.Max, v), func() Result { return within(c.Min, c.Max, v) }))
	}
	if c.Glob == nil && c.Match == nil && c.MaxLength == nil && c.Under == nil && c.URL == nil && c.Email == nil && c.Links == nil {
		return result
	}
	text, ok := v.(string)
	if !ok {
		return min(result, Unclear)
	}
	return min(result, c.checkText(text, env))
}

func (c *Constraint) checkText(text string, env *Env) Result {
	result := Fits
	if c.MaxLength != nil {
		result = env.afford(len(text)/4, func() Result { return fitsIf(utf8.RuneCountInString(text) <= *c.MaxLength) })
	}
	if c.Glob != nil {
		result = min(result, glob(*c.Glob, text, env))
	}
	if c.Match != nil {
		result = min(result, env.matched(pattern.MatchWhole(c.Match.source, text, env.Budget)))
	}
	if c.Under != nil {
		result = min(result, env.afford(len(text)+costOfList(c.Under, text), func() Result { return under(c.Under, text) }))
	}
	if c.URL != nil {
		result = min(result, env.afford(costOfReading(text), func() Result { return anyURL(c.URL, text, env) }))
	}
	if c.Email != nil {
		result = min(result, env.afford(costOfReading(text)+costOfList(c.Email, text), func() Result { return email(c.Email, text) }))
	}
	if c.Links != nil {
		result = min(result, links(c.Links, text, env))
	}
	return result
}

// costOfReading is the steps that it takes to read a text as a URL or an address.
func costOfReading(text string) int { return 200 + 12*len(text) }

// costOfList is the steps that it takes to compare a text with each of a list.
func costOfList[T any](list []T, text string) int { return work.Times(len(list), 3+len(text)/8) }

func (c *Constraint) checkListed(v any, env *Env) Result {
	return min(oneOf(c.Eq, v, env), oneOf(c.In, v, env))
}

func oneOf(options []any, v any, env *Env) Result {
	if options == nil {
		return Fits
	}
	steps := work.OfValue(v)
	if !env.Budget.Spend(steps + 2*len(options)) {
		return Unclear
	}
	_, isText := v.(string)
	result := Unclear
	for _, option := range options {
		if option != nil && reflect.TypeOf(option) != reflect.TypeOf(v) {
			continue
		}
		if !env.Budget.Spend(work.OfValue(option)) || (!isText && !env.Budget.Spend(steps)) {
			return Unclear
		}
		if value.Equal(option, v) {
			return Fits
		}
		result = Misses
	}
	return result
}
