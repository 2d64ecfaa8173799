package load

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
)

// A step's defaults and limits.
const (
	defaultParallel  = 8 // items of an `each` under way at once
	defaultBackoff   = time.Second
	defaultPlanSteps = 20
	maxAttempts      = 100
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
		step.Parallel = cmp.Or(w.count(n.get("parallel"), 1, 256), defaultParallel)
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

func (w *workflow) plan(n *node, s scope) *act.Plan {
	if !w.object(n, "steps!", "acts!", "max_steps") {
		return nil
	}
	plan := &act.Plan{Steps: w.template(n.get("steps"), s), Max: cmp.Or(w.count(n.get("max_steps"), 1, 1000), defaultPlanSteps)}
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
