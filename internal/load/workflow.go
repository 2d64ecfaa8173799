package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
)

type workflow struct {
	*grants
	contracts map[string]*act.Contract
	// calls holds each place where an operation is called, and sleeps the end of each fixed sleep.
	calls  map[string]call
	sleeps map[*node]time.Time
	// nodes holds the steps in view, and inputShape is that of the input in view.
	nodes      map[string]*node
	inputShape shape
}

func newWorkflow(g *grants, contracts map[string]*act.Contract) *workflow {
	return &workflow{grants: g, calls: map[string]call{}, contracts: contracts, nodes: map[string]*node{}, sleeps: map[*node]time.Time{}}
}

type call struct {
	file, op string
	line     int
}

func (w *workflow) uses(n *node, op string) { w.calls[w.at(n)+op] = call{w.path, op, n.line} }

func (w *workflow) read(top *node) *act.Workflow {
	w.shape = w.shapeOf
	defer func() { w.shape = nil }()
	w.use(top.get("use"))
	w.define(w.pairs(top.get("acts")))
	if top.get("steps") == nil {
		if stray := cmp.Or(top.get("output"), top.get("acts"), top.get("use")); stray != nil && (stray.name == "output" || top.get("offer") == nil) {
			w.fail(stray, "add steps or offer, or remove it", "%s means nothing in a task with no steps", stray.name)
		}
		return nil
	} else if offer := top.get("offer"); offer != nil {
		w.fail(offer, "remove offer or steps", "offer is for an outside agent, and a task with steps has none")
	}
	root := &act.Step{Line: w.at(cmp.Or(top.get("output"), top))}
	w.inputShape = w.input.shape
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
		if w.nodes[child.name] = child; child.name == "on_error" {
			w.fail(child, "indent it under the step that it is for", "on_error cannot be the name of a step")
		} else if slices.Contains(visible, w.named(child)) {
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
	if c := w.contracts[into.Act]; c != nil && c.Input != nil {
		w.checkWith(name, with, c.Name, shapeOf(c.Input.Source()))
	}
}

// checkWith compares what a step gives an Act or a task with the inputs that it declares.
func (w *workflow) checkWith(at, with *node, taker string, input shape) {
	properties := shapeOf(input["properties"])
	for i := 0; with.isMap() && i < len(with.keys); i++ {
		if key := with.keys[i]; properties[key] == nil {
			w.fail(with.get(key), Suggest(key, slices.Collect(maps.Keys(properties))), "%s has no input %q", taker, key)
		}
	}
	w.checkRequired(at, with, taker, map[string]any(input))
	if with.isMap() {
		w.checkFit(with, input, taker)
	}
}

// reads lists every step that a step, or any inside it, reads or needs.
func reads(step *act.Step) []string {
	if step == nil {
		return nil
	}
	names := slices.Concat(step.Needs, reads(step.Body))
	refs := slices.Concat(step.If.Refs(), step.Each.Refs(), step.With.Refs(), step.Output.Refs())
	var back []expr.Ref
	if refs = append(refs, step.Sleep.Refs()...); step.Inline != nil {
		refs = append(refs, step.Inline.Refs()...)
	}
	if step.Plan != nil {
		refs = append(refs, step.Plan.Steps.Refs()...)
	}
	if step.Repeat != nil {
		back = step.Repeat.Until.Refs()
	} else if step.Compensate != nil {
		back = step.Compensate.With.Refs()
	}
	// What looks back on a step may read the step itself.
	refs = append(refs, slices.DeleteFunc(slices.Clone(back), func(r expr.Ref) bool { return r.Key(0) == step.Name })...)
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
