package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// A step's defaults and limits.
const (
	DefaultParallel  = 8 // items of an `each` under way at once
	DefaultBackoff   = time.Second
	DefaultPlanSteps = 20
	MaxAttempts      = 100
)

var kinds = append([]string{"act", "steps", "sleep", "signal", "task", "plan"}, runners...)

// companions gives the keys that a step may have only beside another.
var companions = map[string][]string{
	"each": {"parallel", "max_failures"}, "act": {"with"}, "task": {"with"}, "plan": {"with"}, "steps": {"output"},
	"model": {"with", "output", "ensure", "permits", "budget", "tools", "lifetime"}, "person": {"with", "output", "ensure"},
	"program": {"with", "output", "ensure", "permits", "budget", "tools", "lifetime"},
}

// step reads up to three layers: a fan-out, around a loop, around what the step does.
func (w *workflow) step(n *node, s scope) *act.Step {
	layer := func() *act.Step { return &act.Step{Name: n.name, Line: w.at(n)} }
	step := layer()
	keys := append([]string{"if", "needs", "on_error", "each", "repeat", "attempts", "timeout", "compensate", "commit"}, kinds...)
	for key, more := range companions {
		if n.get(key) != nil {
			keys = append(keys, more...)
		}
	}
	if !w.object(n, keys...) {
		return step
	}
	for _, need := range w.several(n.get("needs")) {
		step.Needs = append(step.Needs, w.choice(need, s["steps"]...))
	}
	item := step
	if each := n.get("each"); each != nil {
		item = layer()
		step.Each, step.Body, step.MaxFailures = w.listTemplate(each, s), item, w.count(n.get("max_failures"), 0, act.MaxItems)
		step.Parallel = cmp.Or(w.count(n.get("parallel"), 1, 256), DefaultParallel)
		s = s.with("item", nil).with("index", []string{})
	}
	// A condition that reads the item is tested for each one; any other, once.
	if step.If = w.condition(n.get("if"), s); slices.ContainsFunc(step.If.Refs(), func(r expr.Ref) bool { return r.Root == "item" || r.Root == "index" }) {
		condition := step.If
		step.If, item.If = nil, condition
	}
	item.OnError, item.Timeout = w.handlers(n, s.with("error", []string{"kind", "code", "message", "step"})), w.period(n.get("timeout"))
	body, inner := item, s
	if n.get("repeat") != nil {
		body, inner = layer(), s.with("iteration", []string{}).with("previous", nil)
		item.Body = body
	}
	w.kind(n, body, inner)
	// What looks back on the step sees one item's result, whatever the whole step gives.
	defer func(whole *node) { w.nodes[n.name] = whole }(w.nodes[n.name])
	delete(w.nodes, n.name)
	item.Repeat = w.repeat(n.get("repeat"), after(s, body))
	w.attempts(n.get("attempts"), body)
	body.Commit, body.Compensate = w.flag(n.get("commit")), w.compensation(n, body, after(inner, body))
	return step
}

func after(s scope, step *act.Step) scope {
	visible := slices.Clone(s["steps"])
	for _, inner := range step.Steps {
		visible = append(visible, inner.Name)
	}
	return s.with("result", nil).with("steps", visible)
}

func (w *workflow) kind(n *node, into *act.Step, s scope) {
	switch kind := w.oneKey(n, kinds...); {
	case kind == nil:
	case kind.name == "steps":
		w.group(n, into, s)
	case kind.name == "act":
		w.invocation(kind, n.get("with"), into, s)
	case kind.name == "sleep":
		w.sleep(kind, into, s)
	case kind.name == "signal":
		into.Signal = w.signal(kind)
	case kind.name == "task":
		into.Task, into.With = w.file(kind), w.template(n.get("with"), s)
		w.child(kind, n.get("with"))
	case kind.name == "plan":
		into.Plan, into.With = w.plan(kind, s), w.template(n.get("with"), s)
	case kind.name == "model" || kind.name == "person" || kind.name == "program":
		// These see only an envelope, so one written in place is an Act whose inputs are its with.
		into.With = w.template(n.get("with"), s)
		into.Act = w.register(w.inline(n), n.name+"/"+kind.name)
	default:
		into.Inline = &act.Contract{Version: value.Digest(kind.name + value.Key(kind.v))}
		w.runner(kind, into.Inline, s)
	}
}

// register keeps an Act that has no name in the file under one that no author can write.
func (w *workflow) register(c *act.Contract, name string) string {
	c.Name = FreshName(name, slices.Collect(maps.Keys(w.contracts)))
	w.contracts[c.Name] = c
	return c.Name
}

func (w *workflow) sleep(n *node, into *act.Step, s scope) {
	if into.Sleep = w.template(n, s); into.Sleep != nil && into.Sleep.Refs() == nil {
		end, err := value.ParseEnd(expr.AsText(n.v), w.now)
		if w.sleeps[n] = end; err != nil {
			w.wrong(n, "a duration, a date or a time", "10m, 45d, 2031-01-31 or 2031-01-31T17:00:00Z")
		}
	}
}

func (g *grants) signal(n *node) string {
	name := g.text(n)
	if name != "" {
		g.signals = append(g.signals, g.named(&node{line: n.line, name: name}))
	}
	return name
}

// child checks a task that a step starts, as far as can be done before its inputs are known.
func (w *workflow) child(n, with *node) {
	text, found := w.other(n)
	path := w.file(n)
	if !found || w.started {
		return
	}
	if path == w.path || slices.Contains(w.above, path) {
		w.fail(n, "use repeat or each", "these tasks start each other without end: %s", strings.Join(append(w.above, w.path, path), " → "))
		return
	}
	draft := w.drafts[path]
	if draft == nil {
		g := &grants{reader: &reader{path: path, home: w.home, now: w.now}, config: w.config, catalog: w.catalog,
			above: append(slices.Clip(w.above), w.path), drafts: w.drafts}
		draft = &checkedTask{g.task(File{path, text, w.others}, Given{}, true), nil}
		if w.drafts[path] = draft; g.input != nil {
			draft.input = g.input.shape
		}
		w.problems, w.warnings = append(w.problems, g.problems...), append(w.warnings, g.warnings...)
	}
	if draft.Issued == nil {
		return
	} else if draft.Workflow == nil {
		w.fail(n, "give it steps", "%s has no steps, so nothing would drive its run", path)
	}
	if w.programs = w.programs || draft.Programs; draft.Sandbox != nil {
		w.fail(n, "move it to the task that starts it", "%s has a sandbox, and only the first task of a tree may", path)
	}
	w.signals, w.compensates = append(w.signals, draft.Signals...), w.compensates || draft.Compensates
	w.checkWith(n, with, path, draft.input)
}

type checkedTask struct {
	*entry.Issued
	input shape
}

func (w *workflow) plan(n *node, s scope) *act.Plan {
	if !w.object(n, "steps!", "acts!", "max_steps") {
		return nil
	}
	plan := &act.Plan{Steps: w.template(n.get("steps"), s), Max: cmp.Or(w.count(n.get("max_steps"), 1, 1000), DefaultPlanSteps)}
	for _, name := range w.several(n.get("acts")) {
		plan.Acts = append(plan.Acts, w.choice(name, w.acts...))
	}
	return plan
}

func (w *workflow) repeat(n *node, s scope) *act.Repeat {
	if !w.object(n, "until", "max!", "every") {
		return nil
	}
	return &act.Repeat{Until: w.condition(n.get("until"), s), Max: w.count(n.get("max"), 1, act.MaxItems), Every: w.period(n.get("every"))}
}

func (w *workflow) attempts(n *node, into *act.Step) {
	if n == nil {
		return
	}
	most, backoff := n, new(DefaultBackoff)
	if n.isMap() && w.object(n, "max!", "backoff") {
		most, backoff = n.get("max"), cmp.Or(w.duration(n.get("backoff")), backoff)
	}
	if into.Attempts, into.Backoff = w.count(most, 1, MaxAttempts), min(*backoff, 365*value.Day); into.Composite() {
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
