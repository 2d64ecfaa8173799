package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// shape is a JSON Schema, as far as it says plainly what a value is. Nil says nothing.
type shape map[string]any

func shapeOf(v any) shape {
	s, _ := v.(map[string]any)
	return s
}

// orderOf is the order in which the keys of a node, and of all inside it, were written.
func orderOf(n *node) *keyorder.Order {
	order := &keyorder.Order{}
	if n == nil {
		return order
	}
	for _, key := range n.keys {
		order.Add(key, orderOf(n.fields[key]))
	}
	for _, item := range n.items {
		order.Items = append(order.Items, orderOf(item))
	}
	return order
}

func (s shape) types() (types []any) {
	if types, _ = s["type"].([]any); types == nil && s["type"] != nil {
		types = []any{s["type"]}
	}
	if slices.Contains(types, "integer") || slices.Contains(types, "number") {
		return append(slices.Clip(types), "integer", "number")
	}
	return types
}

// shapeOf follows a reference through what is declared of its root. If it names a field
// that cannot be there, missing is that field, and the shape is of the object that lacks it.
func (w *workflow) shapeOf(r expr.Ref) (s shape, missing string) {
	path := r.Path
	switch {
	case r.Root == "input":
		s = w.inputShape
	case r.Root == "steps" && len(path) > 0:
		s, path = w.resultOf(w.nodes[r.Key(0)]), path[1:]
	}
	for _, step := range path {
		key, isKey := step.(string)
		next := s["items"]
		if isKey {
			next = shapeOf(s["properties"])[key]
		}
		if isKey && next == nil && (s["additionalProperties"] == false && s["patternProperties"] == nil || s.types() != nil && !slices.Contains(s.types(), "object")) {
			return s, key
		}
		s = shapeOf(next)
	}
	return s, ""
}

// resultOf is what a step is declared to give.
func (w *workflow) resultOf(step *node) (s shape) {
	name, _ := cmp.Or(step.get("act"), &node{}).v.(string)
	switch handler := step.get("on_error"); {
	case step.get("each") != nil:
		return shape{"type": "array"}
	case step.get("repeat") != nil || handler != nil && !slices.Contains([]any{"skip", "fail", "ask"}, any(expr.AsText(handler.v))):
	case w.contracts[name] != nil:
		return shapeOf(w.contracts[name].Output.Source())
	case cmp.Or(step.get("model"), step.get("person"), step.get("program")) != nil && step.get("output") != nil:
		return shape{"type": "object", "properties": step.get("output").v, "additionalProperties": false}
	}
	return nil
}

func (r *reader) checkShape(n *node, ref expr.Ref) {
	if s, missing := r.shape(ref); missing != "" {
		hint := Suggest(missing, slices.Collect(maps.Keys(shapeOf(s["properties"]))))
		if s["properties"] == nil {
			hint = "it is of type " + expr.AsText(s["type"])
		}
		r.fail(n, hint, "%s reads a field %q that is not there", ref, missing)
	}
}

// checkFit finds a value, written in place or handed on, that what takes it would refuse.
func (w *workflow) checkFit(n *node, want shape, taker string) {
	if n == nil || want == nil {
		return
	}
	text, isText := n.v.(string)
	parts, _ := expr.Split(text)
	var have shape
	switch {
	case n.isMap():
		for _, field := range w.pairs(n) {
			w.checkFit(field, shapeOf(shapeOf(want["properties"])[field.name]), taker)
		}
		have = shape{"type": "object"}
	case !strings.Contains(value.Text(n.v), "${{"):
		plain := maps.Clone(want)
		delete(plain, "optional")
		if s, err := schema.Foreign(map[string]any(plain)); err == nil && s.Check(n.v) != nil {
			w.fail(n, "give a value that fits", "%s cannot be %s in %s: %v", n.name, value.Brief(n.v), taker, s.Check(n.v))
		}
	case !isText:
		have = shape{"type": "array"}
	case len(parts) > 1:
		have = shape{"type": "string"}
	case len(parts) == 1 && parts[0].Expr != nil:
		if ref, bare := parts[0].Expr.Bare(); bare {
			if s, missing := w.shapeOf(ref); missing == "" {
				have = s
			}
		}
	}
	if have.types() != nil && want.types() != nil && !slices.ContainsFunc(have.types(), func(t any) bool { _, ok := t.(string); return ok && slices.Contains(want.types(), t) }) {
		w.fail(n, "string(x) writes a number as text, and decimal(x) reads one", "%s is of type %s, and %s takes %s", n.name, expr.AsText(have["type"]), taker, expr.AsText(want["type"]))
	}
}
