package schema

import (
	"cmp"
	"errors"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"behest/internal/kernel/pattern"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// estimate charges for validating a value before that is done, since the validator can be neither stopped nor counted.
// It goes wherever the validator may: each schema that may be applied to each part of the value is one visit.
type estimate struct {
	budget *work.Budget
	// contextual is [Schema.contextual].
	contextual bool
	// around holds the schemas that are being visited, outermost first.
	around []*jsonschema.Schema
	visits int
	// own is the steps that the estimate has spent on itself. The validator will not repeat them.
	own int
}

// What the validator takes.
const (
	visitSteps  = 60  // to apply one schema to one value
	numberSteps = 60  // to read a number, beside its digits
	errorBytes  = 100 // to keep an error that has no words
)

// visit charges for applying c to v, where so many schemas are being applied to v already.
// It gives the most errors that the validator may hold at once for that, when it words none of them.
func (e *estimate) visit(c *jsonschema.Schema, v any, applied int) (errs int) {
	// Each schema is compared with those that are being applied, to find a cycle.
	if c == nil || !e.budget.Spend(visitSteps+2*applied) {
		return 0
	}
	e.visits++
	if c.Bool != nil || !admitsType(c, v) {
		return 1
	}
	if slices.Contains(e.around[len(e.around)-applied:], c) {
		// The validator stops here too, with an error that spells out the cycle.
		e.budget.Spend(work.Times(applied*applied, len(c.Location)))
		return 1
	}
	e.around = append(e.around, c)
	e.listed(c, v)
	switch v := v.(type) {
	case map[string]any:
		errs = e.object(c, v, applied+1)
	case []any:
		errs = e.list(c, v)
	case string:
		e.text(c, v)
	case value.Number:
		e.number(c, v)
	}
	errs += e.inPlace(c, v, applied+1)
	e.around = e.around[:len(e.around)-1]
	return 1 + errs
}

var typeSets = func() map[string]jsonschema.Types {
	sets := map[string]jsonschema.Types{}
	for kind, names := range map[string][]string{
		"null": {"null"}, "a boolean": {"boolean"}, "a string": {"string"}, "a number": {"number", "integer"},
		"a list": {"array"}, "an object": {"object"},
	} {
		var set jsonschema.Types
		for _, name := range names {
			set.Add(name)
		}
		sets[kind] = set
	}
	return sets
}()

// admitsType is false if the validator will look no further than v's type.
func admitsType(c *jsonschema.Schema, v any) bool {
	return c.Types == nil || c.Types.IsEmpty() || *c.Types&typeSets[value.Kind(v)] != 0
}

// listed is for const and enum.
func (e *estimate) listed(c *jsonschema.Schema, v any) {
	if c.Const != nil {
		e.compare(v, *c.Const)
	}
	if c.Enum == nil {
		return
	}
	text, isText := v.(string)
	for _, option := range c.Enum.Values {
		if !e.compare(v, option) || (isText && option == text) {
			return
		}
	}
}

// compare charges for comparing two values, in which each number is read anew.
func (e *estimate) compare(a, b any) bool {
	if text, isText := a.(string); isText {
		other, _ := b.(string)
		return e.budget.Spend(2 + min(len(text), len(other))/32)
	}
	return e.budget.Spend(8 * (work.OfValue(a) + work.OfValue(b)))
}

func (e *estimate) number(c *jsonschema.Schema, n value.Number) {
	digits := value.Digits(n)
	e.budget.Spend(numberSteps + work.OfDigits(digits))
	for _, bound := range []*big.Rat{c.Minimum, c.Maximum, c.ExclusiveMinimum, c.ExclusiveMaximum, c.MultipleOf} {
		if bound != nil {
			e.budget.Spend(numberSteps/2 + work.OfDigits(digits+(bound.Num().BitLen()+bound.Denom().BitLen())/3))
		}
	}
}

func (e *estimate) text(c *jsonschema.Schema, text string) {
	e.budget.Spend(len(text) / 8)
	if c.Pattern != nil {
		e.match(c.Pattern, text)
	}
	switch {
	case c.Format == nil:
	case c.Format.Name == "regex":
		steps, bytes := pattern.CostOfParsing(text)
		e.budget.Spend(steps)
		e.budget.HasRoom(bytes)
	default:
		e.budget.Spend(60 + 4*len(text))
	}
}

// match makes a match, and charges as much again for the validator's.
func (e *estimate) match(re jsonschema.Regexp, text string) bool {
	// The budget pays for compiling a pattern wherever it first meets it. That is kept apart, since it depends on the order of fields.
	start, _ := e.budget.Spent()
	_, _ = pattern.Match(re.String(), "", e.budget)
	before, _ := e.budget.Spent()
	matched, err := pattern.Match(re.String(), text, e.budget)
	after, _ := e.budget.Spent()
	e.own += after - start
	e.budget.Spend(100 + 4*len(re.String()) + after - before)
	// A pattern that cannot be read matches everything.
	return matched || (err != nil && !errors.Is(err, work.ErrLimit))
}

func (e *estimate) object(c *jsonschema.Schema, object map[string]any, applied int) (errs int) {
	e.budget.Spend(e.perPart() * len(object))
	e.names(c.Required)
	for name, dependency := range c.Dependencies {
		required, _ := dependency.([]string)
		errs += e.dependent(object, name, required, asSchema(dependency), applied)
	}
	for name, required := range c.DependentRequired {
		errs += e.dependent(object, name, required, nil, applied)
	}
	for name, dependent := range c.DependentSchemas {
		errs += e.dependent(object, name, nil, dependent, applied)
	}
	// Where it words no errors, the validator stops at the first field that has any.
	worst := 0
	for name, field := range object {
		if !e.budget.Spend(len(name) / 32) {
			break
		}
		worst = max(worst, e.field(c, name, field))
		// It words the errors of a name in any case.
		errs += 4*e.visit(c.PropertyNames, name, 0) + e.visit(c.UnevaluatedProperties, field, 0)
	}
	return errs + worst
}

// perPart is the steps for each field or item of a value that is visited. For unevaluatedProperties the validator keeps a set of them.
func (e *estimate) perPart() int {
	if e.contextual {
		return 40
	}
	return 6
}

func (e *estimate) names(required []string) {
	for _, name := range required {
		e.budget.Spend(6 + len(name)/32)
	}
}

func (e *estimate) dependent(object map[string]any, name string, required []string, c *jsonschema.Schema, applied int) (errs int) {
	e.budget.Spend(10 + len(name)/32)
	if _, present := object[name]; !present {
		return 0
	}
	e.names(required)
	return 1 + e.visit(c, object, applied)
}

func (e *estimate) field(c *jsonschema.Schema, name string, field any) (errs int) {
	named, evaluated := c.Properties[name]
	errs = e.visit(named, field, 0)
	for re, matching := range c.PatternProperties {
		if e.match(re, name) {
			evaluated = true
			errs += e.visit(matching, field, 0)
		}
	}
	if !evaluated {
		errs += e.visit(asSchema(c.AdditionalProperties), field, 0)
	}
	return errs
}

func (e *estimate) list(c *jsonschema.Schema, list []any) (errs int) {
	e.budget.Spend(e.perPart() * len(list))
	if len(c.Extensions) > 0 {
		// The only one is uniqueItems.
		e.budget.Spend(120*len(list) + 2*work.OfValue(list))
		e.budget.HasRoom(errorBytes * len(list))
	}
	first, rest := c.PrefixItems, cmp.Or(c.Items2020, asSchema(c.Items), asSchema(c.AdditionalItems))
	if tuple, ok := c.Items.([]*jsonschema.Schema); ok {
		first = tuple
	}
	for i, item := range list {
		if e.budget.Err() != nil {
			break
		}
		own := rest
		if i < len(first) {
			own = first[i]
		}
		errs += e.visit(own, item, 0) + e.visit(c.Contains, item, 0) + e.visit(c.UnevaluatedItems, item, 0)
	}
	return errs
}

// inPlace is for the schemas that c applies to v itself.
func (e *estimate) inPlace(c *jsonschema.Schema, v any, applied int) (errs int) {
	for _, group := range [][]*jsonschema.Schema{{c.Ref, c.Not, c.If, c.Then, c.Else}, c.AllOf, c.OneOf} {
		for _, inner := range group {
			errs += e.visit(inner, v, applied)
		}
	}
	if c.RecursiveRef != nil {
		anchored := func(outer *jsonschema.Schema) bool { return c.RecursiveRef.RecursiveAnchor && outer.RecursiveAnchor }
		errs += e.visit(e.outermost(anchored, c.RecursiveRef), v, applied)
	}
	if ref := c.DynamicRef; ref != nil {
		anchored := func(outer *jsonschema.Schema) bool {
			return ref.Anchor != "" && ref.Ref.DynamicAnchor == ref.Anchor && outer.DynamicAnchor == ref.Anchor
		}
		errs += e.visit(e.outermost(anchored, ref.Ref), v, applied)
	}
	return errs + e.anyOf(c.AnyOf, v, applied)
}

// outermost finds where a dynamic reference leads. Only the top of a document can have an anchor, so that is being visited.
func (e *estimate) outermost(anchored func(*jsonschema.Schema) bool, otherwise *jsonschema.Schema) *jsonschema.Schema {
	e.budget.Spend(4 * len(e.around))
	if i := slices.IndexFunc(e.around, anchored); i >= 0 {
		return e.around[i]
	}
	return otherwise
}

// anyOf stops where the validator will, at the first choice that holds. In a tree whose every node is one of
// several kinds, to charge for the others too would multiply the estimate at each level.
func (e *estimate) anyOf(choices []*jsonschema.Schema, v any, applied int) (errs int) {
	const worthProbing = 50
	admits := func(c *jsonschema.Schema) bool { return admitsType(c, v) }
	for i, choice := range choices {
		visits, steps := e.visits, e.validatorSteps()
		held := e.visit(choice, v, applied)
		errs += held
		if e.contextual || e.visits-visits < worthProbing || !slices.ContainsFunc(choices[i+1:], admits) {
			continue
		}
		steps = e.validatorSteps() - steps
		e.own += steps
		if !e.budget.Spend(steps) || !e.budget.HasRoom(held*errorBytes) || holds(choice, v) {
			break
		}
	}
	return errs
}

// validatorSteps is what has been charged for the validator's own work.
func (e *estimate) validatorSteps() int {
	steps, _ := e.budget.Spent()
	return steps - e.own
}
