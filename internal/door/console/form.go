package console

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/problem"
)

// A form names another's fields and choices by their place, so that none of their text has to survive a trip through the page.

// input is one field of a question's form.
type input struct {
	Name, Key, Hint, Type string
	Options               []any
	Required              bool
}

// Words is an option as it is shown.
func (input) Words(option any) string {
	if yes, ok := option.(bool); ok {
		return map[bool]string{true: "Yes", false: "No"}[yes]
	}
	return expr.AsText(option)
}

// Arguments names the call's, in order.
func (r *request) Arguments() []string { return slices.Sorted(maps.Keys(r.Args)) }

// Inputs lists the fields of the request's form, the required ones first.
func (r *request) Inputs() []input {
	form, _ := r.Form.(map[string]any)
	properties, _ := form["properties"].(map[string]any)
	required, _ := form["required"].([]any)
	var first, rest []input
	for i, name := range slices.Sorted(maps.Keys(properties)) {
		schema, _ := properties[name].(map[string]any)
		in := input{Name: name, Key: "field" + strconv.Itoa(i), Required: slices.Contains(required, any(name))}
		in.Hint, _ = schema["description"].(string)
		in.Type, _ = schema["type"].(string)
		if in.Options, _ = schema["enum"].([]any); in.Type == "boolean" && in.Options == nil {
			in.Options = []any{true, false}
		}
		if in.Required {
			first = append(first, in)
		} else {
			rest = append(rest, in)
		}
	}
	return append(first, rest...)
}

func chosen[T any](options []T, place string) (option T, ok bool) {
	i, err := strconv.Atoi(place)
	if ok = err == nil && i >= 0 && i < len(options); ok {
		option = options[i]
	}
	return option, ok
}

func (v *visit) reply(r *request, note wire.Note) (wire.Answer, error) {
	var given any = v.field("text")
	switch {
	case r.Choices != nil:
		var ok bool
		if given, ok = chosen(r.Choices, v.field("choice")); !ok {
			return wire.Answer{}, problem.Usage.Errorf("choose one of the answers")
		}
	case r.Form != nil:
		fields := map[string]any{}
		for _, in := range r.Inputs() {
			if option, ok := chosen(in.Options, v.field(in.Key)); ok {
				fields[in.Name] = option
			} else if text := v.field(in.Key); text != "" && in.Options == nil {
				fields[in.Name] = text
			}
		}
		given = fields
	case strings.TrimSpace(v.field("text")) == "":
		return wire.Answer{}, problem.Usage.Errorf("write an answer, or decline")
	}
	answer := wire.Answer{Note: note, Value: []byte(value.Text(given))}
	if result := strings.TrimSpace(v.field("result")); result != "" {
		if _, err := value.Parse([]byte(result)); err != nil {
			return answer, problem.Usage.Errorf("the result is not JSON: %w", err)
		}
		answer.Result = []byte(result)
	}
	return answer, nil
}
