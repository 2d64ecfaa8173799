package bounds

import (
	"maps"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// known holds the variables whose values do not wait for the run. Of `input` it holds only those fields.
type known map[string]any

func inputs(fields map[string]any) known { return known{"input": fields} }

// withItem is k inside an `each`, with its item if that is known.
func (k known) withItem(item ...any) known {
	inner := maps.Clone(k)
	delete(inner, "item")
	if len(item) > 0 {
		inner["item"] = item[0]
	}
	return inner
}

func (k known) has(refs []expr.Ref) bool {
	for _, r := range refs {
		root, held := k[r.Root]
		if r.Root == "input" {
			_, held = root.(map[string]any)[r.Key(0)]
		}
		if !held {
			return false
		}
	}
	return true
}

func (k known) scope() expr.Scope {
	scope := expr.Scope{Values: map[string]origin.Value{}}
	for name, v := range k {
		scope.Values[name] = origin.Value{V: v}
	}
	return scope
}

// fill computes what an author wrote, if all that it reads is known.
func (k known) fill(written any) (any, bool) {
	t, err := expr.NewTemplate(written)
	if err != nil || !k.has(t.Refs()) {
		return nil, false
	}
	v, err := t.Fill(k.scope())
	return v.V, err == nil
}

// fields gives the known fields of an object that an author wrote, and whether the rest are known to be absent.
func (k known) fields(t *expr.Template) (fields map[string]any, whole bool) {
	written := parsed(t)
	if v, ok := k.fill(written); ok {
		fields, _ = v.(map[string]any)
		return fields, true
	}
	if e := sole(written); e != nil && e.String() == "input" {
		return k["input"].(map[string]any), false
	}
	fields = map[string]any{}
	object, _ := written.(map[string]any)
	for name, field := range object {
		if v, ok := k.fill(field); ok {
			fields[name] = v
		}
	}
	return fields, false
}

// given is the range of arguments of which some are known.
func given(fields map[string]any) arguments {
	return func(path []any) span {
		v, found := origin.Value{V: fields}.At(path)
		if !found {
			return anySpan
		}
		s := spanOf(v.V)
		s.high = s.high.because("the amounts in the steps")
		return s
	}
}

// parsed is a template or a bound as it was written.
func parsed(written any) any {
	v, _ := value.Parse([]byte(value.Text(written)))
	return v
}

// sole is the expression of a text that is one ${{ }} and nothing else, or nil.
func sole(written any) *expr.Expr {
	text, _ := written.(string)
	if parts, _ := expr.Split(text); len(parts) == 1 {
		return parts[0].Expr
	}
	return nil
}
