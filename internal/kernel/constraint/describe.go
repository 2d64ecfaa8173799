package constraint

import (
	"fmt"
	"strings"

	"behest/internal/kernel/value"
)

// Describe puts each field's limit into words, by name; "*" stands for the rest.
func (f *Fields) Describe() map[string]string {
	if f == nil {
		return map[string]string{"*": "anything"}
	}
	words := map[string]string{}
	for i := range f.Named {
		words[f.Named[i].Name] = f.Named[i].String()
	}
	if f.Rest != nil {
		words["*"] = f.Rest.String()
	}
	return words
}

func (f *Fields) String() string {
	var fields []string
	for i := range f.Named {
		fields = append(fields, f.Named[i].Name+": "+f.Named[i].String())
	}
	if f.Rest != nil {
		fields = append(fields, "any other: "+f.Rest.String())
	}
	return "{" + strings.Join(fields, "; ") + "}"
}

// String completes the sentence "the value must be …".
func (c *Constraint) String() string {
	phrases := c.ownPhrases()
	if c.Origin != nil {
		phrases = append(phrases, "of origin "+strings.Join(c.Origin, " or "))
	}
	if c.From != nil {
		phrases = append(phrases, c.From.String())
	}
	if c.Each != nil {
		phrases = append(phrases, "a list of items each ("+c.Each.String()+")")
	}
	if c.Fields != nil {
		phrases = append(phrases, c.Fields.String())
	}
	for _, also := range c.AllOf {
		phrases = append(phrases, also.String())
	}
	if len(phrases) == 0 {
		phrases = []string{"anything"}
	}
	if c.Optional {
		phrases = append(phrases, "or absent")
	}
	return strings.Join(phrases, ", ")
}

// ownPhrases covers the parts that give no notes of their own when they miss.
func (c *Constraint) ownPhrases() (phrases []string) {
	say := func(when bool, format string, of any) {
		if when {
			phrases = append(phrases, fmt.Sprintf(format, of))
		}
	}
	if c.Eq != nil {
		say(true, "%s", value.Text(c.Eq[0]))
	}
	say(c.In != nil, "one of %s", value.Text(c.In))
	say(c.Min != nil, "at least %s", c.Min)
	say(c.Max != nil, "at most %s", c.Max)
	say(c.Glob != nil, "like %s", value.Text(c.Glob))
	say(c.Match != nil, "a match for %s", c.Match)
	say(c.MaxLength != nil, "at most %s characters long", value.Text(c.MaxLength))
	say(c.Under != nil, "a path under %s", either(c.Under))
	say(c.URL != nil, "a URL under %s", either(c.URL))
	say(c.Email != nil, "one address at %s", either(c.Email))
	say(len(c.Links) > 0, "text that links only to %s", either(c.Links))
	say(c.Links != nil && len(c.Links) == 0, "text with %s", "no links")
	say(c.AnyOf != nil, "(%s)", either(c.AnyOf))
	say(c.Not != nil, "not (%s)", c.Not)
	return phrases
}

func either[T any](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, " or ")
}
