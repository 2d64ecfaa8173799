package load

import (
	"cmp"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
)

var faults = []string{act.Refusal, act.Denial, act.Lapse, act.Failure}

// handlers reads a step's on_error: one handler for every fault, or a map of them.
func (w *workflow) handlers(step *node, s scope) map[string]*act.Handler {
	n := step.get("on_error")
	if n == nil {
		return nil
	}
	handlers := map[string]*act.Handler{}
	if !n.isMap() || n.get("act") != nil {
		handler := w.handler(n, step, s)
		for _, fault := range faults {
			handlers[fault] = handler
		}
	} else if w.object(n, slices.Concat(faults, act.Refusals, []string{act.Timeout})...) {
		for _, field := range w.pairs(n) {
			handlers[field.name] = w.handler(field, step, s)
		}
	}
	return handlers
}

func (w *workflow) handler(n, step *node, s scope) *act.Handler {
	other, simple := &act.Step{Line: w.at(n)}, []string{act.DoSkip, act.DoFail, act.DoAsk}
	if n.isMap() {
		if w.object(n, "act!", "with") && n.get("act") != nil {
			w.invocation(n.get("act"), n.get("with"), other, s)
		}
	} else if do := w.choice(n, slices.Concat(simple, w.acts)...); slices.Contains(simple, do) || w.contracts[do] == nil {
		return &act.Handler{Do: do}
	} else {
		w.invocation(n, step.get("with"), other, s)
	}
	return &act.Handler{Step: other}
}

func (w *workflow) attempts(n *node, into *act.Step) {
	if n == nil {
		return
	}
	most, backoff := n, new(defaultBackoff)
	if n.isMap() && w.object(n, "max!", "backoff") {
		most, backoff = n.get("max"), cmp.Or(w.duration(n.get("backoff")), backoff)
	}
	if into.Attempts, into.Backoff = w.count(most, 1, maxAttempts), min(*backoff, 365*value.Day); into.Composite() {
		w.fail(n, "put attempts on the steps inside it", "trying this step again would repeat those of its steps that succeeded")
	}
}

// compensation reads a step's compensate: an Act's name, {act, with}, or {call}.
func (w *workflow) compensation(step *node, body *act.Step, s scope) *act.Step {
	n, undo := step.get("compensate"), &act.Step{}
	switch {
	case n == nil:
	case !n.isMap():
		w.invocation(n, w.implied(n, step), undo, s)
	case n.get("call") != nil && w.object(n, "call"):
		c := &act.Contract{Version: value.Digest(value.Key(n.v)), Line: w.at(n)}
		if w.runner(n.get("call"), c, s); c.Call != nil {
			undo.With, undo.Act = c.Call.Args, w.register(c, step.name+"/compensate")
			c.Call.Args, _ = expr.NewTemplate("${{ input }}")
		}
	case w.object(n, "act!", "with") && n.get("act") != nil:
		w.invocation(n.get("act"), n.get("with"), undo, s)
	}
	if c := cmp.Or(body.Inline, w.contracts[body.Act]); c != nil && c.Call != nil && w.config.Traits(c.Call.Op).OnDoubt.Policy == operation.DoubtCompensate {
		if n == nil {
			w.warn(step, "add compensate", "%s is compensated when in doubt, and this step has no compensation, so a doubt will ask a person", c.Call.Op)
		} else if slices.ContainsFunc(undo.With.Refs(), func(r expr.Ref) bool { return r.Root == "result" || r.Root == "steps" && r.Key(0) == step.name }) {
			w.fail(n, "undo it by a reference that the call was given", "%s is compensated when in doubt, and this compensation needs the result that would be lost", c.Call.Op)
		}
	}
	if n == nil {
		return nil
	}
	w.compensates = true
	return undo
}

// implied is the with of a compensation that is only named: each input as the step was given it, or else from its result.
func (w *workflow) implied(name, step *node) *node {
	with := map[string]any{}
	if c := w.contracts[expr.AsText(name.v)]; c != nil {
		required, _ := shapeOf(c.Input.Source())["required"].([]any)
		for input := range c.Input.Properties() {
			if given := cmp.Or(step.get("with").get(input), step.get("call").get("args").get(input)); given != nil {
				with[input] = given.v
			} else if slices.Contains(required, any(input)) {
				with[input] = "${{ result[" + value.Text(input) + "] }}"
			}
		}
	}
	return nodeOf(with, "with", name.line)
}
