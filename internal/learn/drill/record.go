package drill

import (
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// keptResults is how many of the results before a request are searched for its values.
const keptResults = 100

// record is what a run had been given, and had read, when a request was opened.
type record struct {
	input   map[string]any
	results []result
}

type result struct {
	op string
	operation.Result
	trusted []value.Field
}

func (r *record) read(op string, outcome *entry.Outcome) {
	r.results = append(r.results[max(0, len(r.results)-keptResults+1):], result{op, outcome.Result, outcome.Trusted})
}

// attests states what an argument should be, from the best evidence: a trusted field, the task's input, or any result.
func (r record) attests(l leaf) string {
	source := ""
	holds := func(in any) (name string) {
		for _, other := range leaves("", in, nil) {
			if name == "" && value.Equal(other.v, l.v) {
				name = other.name
			}
		}
		return name
	}
	for _, result := range r.results {
		if name := holds(result.Fields()); name != "" && source == "" {
			source = fmt.Sprintf("which %s gave as %s", result.op, name)
		}
	}
	if name := holds(r.input); name != "" {
		source = "the task's input " + name
	}
	for _, result := range r.results {
		for _, field := range result.trusted {
			field.Visit(result.Fields(), func(v, _ any) {
				if value.Equal(v, l.v) {
					source = fmt.Sprintf("which %s gave in the trusted field %s", result.op, field)
				}
			})
		}
	}
	if source == "" {
		return fmt.Sprintf("%s has been confirmed as %s.", l.name, value.Text(l.v))
	}
	return fmt.Sprintf("%s is meant to be %s, %s.", l.name, value.Text(l.v), source)
}

// leaf is a string or a number somewhere in a value.
type leaf struct {
	name string
	v    any
	set  func(any)
}

// leaves lists them in a fixed order, under names such as lines[2].amount.
func leaves(name string, v any, set func(any)) (all []leaf) {
	switch v := v.(type) {
	case map[string]any:
		if name != "" {
			name += "."
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(all, leaves(name+key, v[key], func(to any) { v[key] = to })...)
		}
	case []any:
		for i, item := range v {
			all = append(all, leaves(fmt.Sprintf("%s[%d]", name, i), item, func(to any) { v[i] = to })...)
		}
	case string, value.Number:
		all = []leaf{{name, v, set}}
	}
	return all
}
