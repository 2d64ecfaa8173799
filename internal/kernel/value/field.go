package value

import (
	"regexp"
	"strings"
)

// Field names places in a value: "total", "bank.iban", "suppliers[].iban".
type Field string

// EachItem is the step of a Field that stands for every item of a list.
const EachItem = "[]"

var fieldSyntax = regexp.MustCompile(`^([^.\[\]]+|\[\])(\.[^.\[\]]+|\[\])*$`)

// Valid reports whether f is well formed.
func (f Field) Valid() bool { return fieldSyntax.MatchString(string(f)) }

// Steps splits f into keys and [EachItem].
func (f Field) Steps() []string {
	dotted := strings.ReplaceAll(string(f), EachItem, "."+EachItem)
	return strings.Split(strings.TrimPrefix(dotted, "."), ".")
}

// Visit calls found with each value at f and with its row: the innermost list
// item that the value is a field of, or else v itself.
func (f Field) Visit(v any, found func(field, row any)) { visit(f.Steps(), v, v, found) }

func visit(steps []string, v, row any, found func(field, row any)) {
	if len(steps) == 0 {
		found(v, row)
		return
	}
	if steps[0] != EachItem {
		object, _ := v.(map[string]any)
		if child, ok := object[steps[0]]; ok {
			visit(steps[1:], child, row, found)
		}
		return
	}
	list, _ := v.([]any)
	for _, item := range list {
		if len(steps) > 1 {
			row = item
		}
		visit(steps[1:], item, row, found)
	}
}
