package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/act"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// DefaultParallel is how many items of an `each` are under way at once.
const DefaultParallel = 8

type workflow struct {
	*grants
	contracts map[string]*act.Contract
	// calls holds each `call` with its operation.
	calls map[*node]*operation.Spec
}

func (w *workflow) read(top *node) *act.Workflow {
	w.contracts = map[string]*act.Contract{}
	for _, n := range w.pairs(top.get("acts")) {
		w.contracts[n.name], w.acts = w.contract(n), append(w.acts, n.name)
	}
	if top.get("steps") == nil {
		if stray := cmp.Or(top.get("output"), top.get("acts")); stray != nil {
			w.fail(stray, "add steps, or remove it", "%s means nothing in a task with no steps", stray.name)
		}
		return nil
	}
	root := &act.Step{Line: w.at(cmp.Or(top.get("output"), top))}
	w.group(top, root, w.inputScope().with("steps", []string{}))
	return &act.Workflow{Acts: w.contracts, Root: root}
}

// group reads n's steps and output. A step sees its siblings and the steps around it.
func (w *workflow) group(n *node, into *act.Step, s scope) {
	nodes := w.pairs(n.get("steps"))
	if len(nodes) == 0 && n.get("steps").isMap() {
		w.fail(n.get("steps"), "add a step", "steps is empty")
	}
	visible, siblings := slices.Clone(s["steps"]), []string{}
	for _, child := range nodes {
		if slices.Contains(visible, w.named(child)) {
			w.fail(child, "rename one", "a step around this one is also named %q", child.name)
		}
		visible, siblings = append(visible, child.name), append(siblings, child.name)
	}
	s, w.steps = s.with("steps", visible).with("errors", visible), append(w.steps, siblings...)
	for _, child := range nodes {
		step := w.step(child, s)
		step.After = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(reads(step)))),
			func(name string) bool { return !slices.Contains(siblings, name) })
		into.Steps = append(into.Steps, step)
	}
	into.Output = w.template(n.get("output"), s)
	if cycle := findCycle(into.Steps); cycle != nil {
		w.fail(n.get("steps").get(cycle[0]), "let one of them not read the next", "these steps wait for each other: %s", strings.Join(cycle, " → "))
	}
}

func (w *workflow) step(n *node, s scope) *act.Step {
	step := &act.Step{Name: n.name, Line: w.at(n)}
	keys := append([]string{"if", "needs", "on_error", "each", "act", "steps"}, runners...)
	for key, more := range map[string][]string{"each": {"parallel", "max_failures"}, "act": {"with"}, "steps": {"output"}} {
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
	body := step
	if each := n.get("each"); each != nil {
		body = &act.Step{Line: step.Line}
		step.Each, step.Body, step.MaxFailures = w.listTemplate(each, s), body, w.count(n.get("max_failures"), 0, act.MaxItems)
		step.Parallel = cmp.Or(w.count(n.get("parallel"), 1, 256), DefaultParallel)
		s = s.with("item", nil).with("index", []string{})
	}
	// A condition that reads the item is tested for each one; any other, once.
	if step.If = w.condition(n.get("if"), s); slices.ContainsFunc(step.If.Refs(), func(r expr.Ref) bool { return r.Root == "item" || r.Root == "index" }) {
		condition := step.If
		step.If, body.If = nil, condition
	}
	switch kind := w.oneKey(n, append([]string{"act", "steps"}, runners...)...); {
	case kind == nil:
	case kind.name == "steps":
		w.group(n, body, s)
	case kind.name == "act":
		w.invocation(kind, n.get("with"), body, s)
	default:
		body.Inline = &act.Contract{Version: value.Digest(kind.name + value.Key(kind.v))}
		w.runner(kind, body.Inline, s)
	}
	body.OnError = w.handlers(n, s.with("error", []string{"kind", "code", "message", "step"}))
	return step
}

// listTemplate reads what must come to a list.
func (w *workflow) listTemplate(n *node, s scope) *expr.Template {
	if n == nil {
		return nil
	}
	if text, _ := n.v.(string); value.Kind(n.v) != "a list" && !strings.HasPrefix(text, "${{") {
		w.wrong(n, "a list", `[a, b] or "${{ steps.NAME.rows }}"`)
	}
	return w.template(n, s)
}

func (w *workflow) invocation(name, with *node, into *act.Step, s scope) {
	into.Act, into.With = w.choice(name, w.acts...), w.template(with, s)
	c := w.contracts[into.Act]
	if c == nil || c.Input == nil {
		return
	}
	for i := 0; with.isMap() && i < len(with.keys); i++ {
		if key := with.keys[i]; c.Input.Properties()[key] == nil {
			w.fail(with.get(key), Suggest(key, slices.Collect(maps.Keys(c.Input.Properties()))), "%s has no input %q", c.Name, key)
		}
	}
	w.checkRequired(name, with, c.Name, c.Input.Source())
}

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
	} else if w.object(n, slices.Concat(faults, act.Refusals)...) {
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

// reads lists every step that a step, or any inside it, reads or needs.
func reads(step *act.Step) []string {
	if step == nil {
		return nil
	}
	names := slices.Concat(step.Needs, reads(step.Body))
	refs := slices.Concat(step.If.Refs(), step.Each.Refs(), step.With.Refs(), step.Output.Refs())
	if step.Inline != nil {
		refs = append(refs, step.Inline.Refs()...)
	}
	for _, r := range refs {
		if r.Root == "steps" || r.Root == "errors" {
			names = append(names, r.Key(0))
		}
	}
	for _, child := range step.Steps {
		names = append(names, reads(child)...)
	}
	for _, handler := range step.OnError {
		names = append(names, reads(handler.Step)...)
	}
	return names
}

func findCycle(steps []*act.Step) []string {
	after, acyclic := map[string][]string{}, map[string]bool{}
	for _, step := range steps {
		after[step.Name] = step.After
	}
	var visit func(name string, trail []string) []string
	visit = func(name string, trail []string) []string {
		if i := slices.Index(trail, name); i >= 0 {
			return append(trail[i:], name)
		}
		for i := 0; i < len(after[name]) && !acyclic[name]; i++ {
			if cycle := visit(after[name][i], append(trail, name)); cycle != nil {
				return cycle
			}
		}
		acyclic[name] = true
		return nil
	}
	for _, step := range steps {
		if cycle := visit(step.Name, nil); cycle != nil {
			return cycle
		}
	}
	return nil
}
