package cli

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
)

// field is one field of a request's form.
type field struct {
	name     string
	schema   map[string]any
	required bool
}

// fieldsOf gives the required fields first.
func fieldsOf(r report.Request) []field {
	form, _ := r.Form.(map[string]any)
	properties, _ := form["properties"].(map[string]any)
	required, _ := form["required"].([]any)
	var first, rest []field
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		schema, _ := properties[name].(map[string]any)
		f := field{name: name, schema: schema, required: slices.Contains(required, any(name))}
		if f.required {
			first = append(first, f)
		} else {
			rest = append(rest, f)
		}
	}
	return append(first, rest...)
}

var typeWords = map[string]string{
	"string":  "text",
	"boolean": "yes or no",
	"integer": "a whole number",
	"number":  "a number",
	"array":   "a list in JSON",
	"object":  "an object in JSON",
}

// takes says what may be typed for the field. A keyword with no words of its own is shown as it is written.
func (f field) takes() string {
	rest := maps.Clone(f.schema)
	delete(rest, "description")
	var facts []string
	if options, ok := rest["enum"].([]any); ok {
		var texts []string
		for _, option := range options {
			texts = append(texts, expr.AsText(option))
		}
		facts = append(facts, strings.Join(texts, " or "))
		delete(rest, "enum")
		delete(rest, "type")
	} else if words := typeWords[expr.AsText(rest["type"])]; words != "" {
		facts = append(facts, words)
		delete(rest, "type")
	}
	for _, keyword := range slices.Sorted(maps.Keys(rest)) {
		facts = append(facts, keyword+" "+value.Text(rest[keyword]))
	}
	if !f.required {
		facts = append(facts, "optional")
	}
	description, _ := f.schema["description"].(string)
	return join(": ", description, strings.Join(facts, ", "))
}

// formFlags is the flags of `behest answer` for the fields that must be given, or else for one that may.
func formFlags(fields []field) string {
	var flags []string
	for i, f := range fields {
		if f.required || i == 0 {
			flags = append(flags, "--field "+f.name+"=…")
		}
	}
	return strings.Join(flags, " ")
}

// filledForm gives a form from what was typed for each field. A field left empty is left out.
func filledForm(fields []field, typed []string) map[string]string {
	filled := map[string]string{}
	for i, f := range fields {
		if typed[i] != "" {
			filled[f.name] = typed[i]
		}
	}
	return filled
}
