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
	"behest/internal/record/entry"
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
	yes, isBool := option.(bool)
	switch {
	case isBool && yes:
		return "Yes"
	case isBool:
		return "No"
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
		in.Options, _ = schema["enum"].([]any)
		if in.Type == "boolean" && in.Options == nil {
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

// chosen gives the option at a place, which a form sent as text.
func chosen[T any](options []T, place string) (T, bool) {
	i, err := strconv.Atoi(place)
	if err != nil || i < 0 || i >= len(options) {
		var none T
		return none, false
	}
	return options[i], true
}

// readAnswer reads the form that answers a question, or settles a doubt.
func (v *visit) readAnswer(r *request) (wire.Answer, error) {
	given, err := v.answerValue(r)
	if err != nil {
		return wire.Answer{}, err
	}
	answer := wire.Answer{Note: v.note(), Value: []byte(value.Text(given))}
	if result := strings.TrimSpace(v.field("result")); result != "" {
		if _, err := value.Parse([]byte(result)); err != nil {
			return wire.Answer{}, problem.Usage.Errorf("the result is not JSON: %w", err)
		}
		answer.Result = []byte(result)
	}
	return answer, nil
}

func (v *visit) answerValue(r *request) (any, error) {
	switch {
	case r.Choices != nil:
		choice, ok := chosen(r.Choices, v.field("choice"))
		if !ok {
			return nil, problem.Usage.Errorf("choose one of the answers")
		}
		return choice, nil
	case r.Form != nil:
		return v.filledFields(r), nil
	case strings.TrimSpace(v.field("text")) == "":
		return nil, problem.Usage.Errorf("write an answer, or decline")
	}
	return v.field("text"), nil
}

// filledFields leaves out each field that was left empty.
func (v *visit) filledFields(r *request) map[string]any {
	fields := map[string]any{}
	for _, in := range r.Inputs() {
		text := v.field(in.Key)
		if option, ok := chosen(in.Options, text); ok {
			fields[in.Name] = option
		}
		if in.Options == nil && text != "" {
			fields[in.Name] = text
		}
	}
	return fields
}

// readApproval reads the form that says yes.
func (v *visit) readApproval(r *request) (wire.Approval, error) {
	times, err := v.times()
	if err != nil {
		return wire.Approval{}, err
	}
	approval := wire.Approval{Note: v.note(), Always: v.field("always") != "", Times: times, For: strings.TrimSpace(v.field("for"))}
	names := r.Arguments()
	for _, place := range v.r.PostForm["free"] {
		if name, ok := chosen(names, place); ok {
			approval.Free = append(approval.Free, name)
		}
	}
	addsPermit := approval.Always || r.Kind == string(entry.AskWidening)
	hasLimits := approval.Free != nil || approval.Times > 0 || approval.For != ""
	if hasLimits && !addsPermit {
		return wire.Approval{}, problem.Usage.Errorf("those limits are for an added permit; " +
			"tick “Also permit this call again”, or clear them")
	}
	return approval, nil
}

func (v *visit) note() wire.Note { return wire.Note{Note: v.field("note")} }
