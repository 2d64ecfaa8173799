package task

import (
	"cmp"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

var (
	faults = []string{act.Refusal, act.Denial, act.Lapse, act.Failure}
	// plainHandlers are those that invoke no Act.
	plainHandlers = []string{act.DoSkip, act.DoFail, act.DoAsk}
)

// handlers reads a step's on_error: one handler for every fault, or a map of them.
func (w *workflow) handlers(step *syntax.Node, s syntax.Scope) map[string]*act.Handler {
	n := step.Get("on_error")
	if n == nil {
		return nil
	}
	handlers := map[string]*act.Handler{}
	if !n.IsMap() || n.Has("act") {
		handler := w.handler(n, step, s)
		for _, fault := range faults {
			handlers[fault] = handler
		}
		return handlers
	}
	w.Object(n, slices.Concat(faults, act.Refusals, []string{act.Timeout})...)
	for _, field := range w.Pairs(n) {
		handlers[field.Name] = w.handler(field, step, s)
	}
	return handlers
}

// handler reads a plain handler, {act, with}, or the name of an Act, which gets the step's own with.
func (w *workflow) handler(n, step *syntax.Node, s syntax.Scope) *act.Handler {
	instead := &act.Step{Line: w.Place(n)}
	if n.IsMap() {
		w.actWith(n, instead, s)
		return &act.Handler{Step: instead}
	}
	do := w.Choice(n, slices.Concat(plainHandlers, w.names.Acts)...)
	if slices.Contains(plainHandlers, do) || w.contracts[do] == nil {
		return &act.Handler{Do: do}
	}
	w.invocation(n, step.Get("with"), instead, s)
	return &act.Handler{Step: instead}
}

// actWith reads {act, with}.
func (w *workflow) actWith(n *syntax.Node, into *act.Step, s syntax.Scope) {
	w.Object(n, "act!", "with")
	if n.Has("act") {
		w.invocation(n.Get("act"), n.Get("with"), into, s)
	}
}

func (w *workflow) attempts(n *syntax.Node, into *act.Step) {
	if n == nil {
		return
	}
	most := n
	if n.IsMap() {
		w.Object(n, "max!", "backoff")
		most = n.Get("max")
	}
	into.Backoff = defaultBackoff
	if backoff := w.Duration(n.Get("backoff")); backoff != nil {
		into.Backoff = min(*backoff, 365*value.Day)
	}
	into.Attempts = w.Count(most, 1, maxAttempts)
	if into.Composite() {
		w.Fail(n, "put attempts on the steps inside it", "trying this step again would repeat those of its steps that succeeded")
	}
}

// compensation reads a step's compensate: an Act's name, {act, with}, or {call}.
func (w *workflow) compensation(step *syntax.Node, body *act.Step, s syntax.Scope) *act.Step {
	n := step.Get("compensate")
	doubted := w.compensatedInDoubt(body)
	if n == nil {
		if doubted != "" {
			w.Warn(step, "add compensate",
				"%s is compensated when in doubt, and this step has no compensation, so a doubt will ask a person", doubted)
		}
		return nil
	}
	undo := &act.Step{}
	switch {
	case !n.IsMap():
		w.invocation(n, w.impliedWith(n, step), undo, s)
	case n.Has("call"):
		w.compensatingCall(step, undo, s)
	default:
		w.actWith(n, undo, s)
	}
	readsResult := func(r expr.Ref) bool { return r.Root == "result" || r.Root == "steps" && r.Key(0) == step.Name }
	if doubted != "" && slices.ContainsFunc(undo.With.Refs(), readsResult) {
		w.Fail(n, "undo it by a reference that the call was given",
			"%s is compensated when in doubt, and this compensation needs the result that would be lost", doubted)
	}
	w.compensates = true
	return undo
}

// compensatedInDoubt gives the operation that a step calls, if its on_doubt is compensate, and otherwise "".
func (w *workflow) compensatedInDoubt(body *act.Step) string {
	c := cmp.Or(body.Inline, w.contracts[body.Act])
	if c == nil || c.Call == nil || w.env.Config.Traits(c.Call.Op).OnDoubt.Policy != operation.DoubtCompensate {
		return ""
	}
	return c.Call.Op
}

// compensatingCall makes {call} an Act whose input is the call's arguments.
func (w *workflow) compensatingCall(step *syntax.Node, undo *act.Step, s syntax.Scope) {
	n := step.Get("compensate")
	w.Object(n, "call")
	c := &act.Contract{Version: value.Digest(value.Key(n.Value)), Line: w.Place(n)}
	c.Call = w.call(n.Get("call"), s)
	if c.Call == nil {
		return
	}
	undo.With = c.Call.Args
	undo.Act = w.register(c, step.Name+"/compensate")
	c.Call.Args, _ = expr.NewTemplate("${{ input }}")
}

// impliedWith is the with of a compensation that is only named: each input as the step was given it, or else from its result.
func (w *workflow) impliedWith(name, step *syntax.Node) *syntax.Node {
	with := map[string]any{}
	c := w.contracts[expr.AsText(name.Value)]
	if c == nil {
		return syntax.NodeOf(with, "with", name.Line)
	}
	required := shapeOf(c.Input.Source()).required()
	for input := range c.Input.Properties() {
		given := cmp.Or(step.Get("with").Get(input), step.Get("call").Get("args").Get(input))
		if given != nil {
			with[input] = given.Value
		} else if slices.Contains(required, any(input)) {
			with[input] = "${{ result[" + value.Text(input) + "] }}"
		}
	}
	return syntax.NodeOf(with, "with", name.Line)
}
