package load

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

var barePath = regexp.MustCompile(`^\$\{\{ *(steps|input)(\.[A-Za-z_]\w*|\[\d+\])+ *\}\}$`)

// Plan reads steps that were proposed as data: a list, which runs in order, or a map,
// which runs as a graph. Each invokes a listed Act with literals and bare paths, and nothing else.
func Plan(step *act.Step, acts map[string]*act.Contract, proposed any, input origin.Value) (*entry.Issued, error) {
	values := input.V.(map[string]any)
	w := &workflow{grants: &grants{reader: &reader{path: "the plan", input: &inputs{names: slices.Collect(maps.Keys(values))}}, acts: step.Plan.Acts, config: &Operator{}},
		contracts: map[string]*act.Contract{}, nodes: map[string]*node{}}
	w.shape = w.shapeOf
	for _, name := range step.Plan.Acts {
		w.contracts[name] = acts[name]
	}
	steps := w.planned(nodeOf(proposed, "the plan", 0))
	if len(steps.keys) > step.Plan.Max {
		w.fail(steps, "propose fewer", "the plan has %d steps, and may have %d", len(steps.keys), step.Plan.Max)
	}
	var plain func(*node)
	plain = func(n *node) {
		if text, _ := n.v.(string); strings.Contains(text, "${{") && !barePath.MatchString(text) {
			w.fail(n, "write a literal, or a path such as ${{ steps.NAME.FIELD }}", "%s is an expression, which a plan may not have", value.Brief(text))
		}
		for _, inner := range slices.Concat(n.items, slices.Collect(maps.Values(n.fields))) {
			plain(inner)
		}
	}
	for _, n := range w.pairs(steps) {
		w.object(n, "act!", "with", "needs")
		plain(n)
	}
	root := &act.Step{Line: step.Line}
	if len(w.problems) == 0 {
		w.group(&node{fields: map[string]*node{"steps": steps}}, root, w.inputScope().with("steps", []string{}))
	}
	for i := 0; i < len(root.Steps) && len(w.problems) == 0; i++ {
		w.checkKeys(steps.get(root.Steps[i].Name).get("with"), shapeOf(acts[root.Steps[i].Act].Input.Source()))
	}
	if len(w.problems) > 0 {
		return nil, fmt.Errorf("%s; %s", w.problems[0].Message, w.problems[0].Hint)
	}
	return &entry.Issued{Purpose: "The plan of step " + step.Name, Source: value.Text(proposed), Grant: inherited(values), Origins: input.Label,
		Workflow: &act.Workflow{Acts: w.contracts, Root: root}}, nil
}

// checkKeys finds a path under a key that the planner made up. A key has no origin of its own,
// so the planner's word would pass under the origins of the path.
func (w *workflow) checkKeys(n *node, declared shape) {
	if n == nil {
		return
	}
	for _, item := range n.items {
		w.checkKeys(item, shapeOf(declared["items"]))
	}
	for _, key := range n.keys {
		if property, named := shapeOf(declared["properties"])[key]; named {
			w.checkKeys(n.get(key), shapeOf(property))
		} else if strings.Contains(value.Text(n.get(key).v), "${{") {
			w.fail(n, "write a literal there, or give the whole object by one path", "the Act's input declares no key %s, so a plan may not put a path under it", value.Brief(key))
		}
	}
}

// planned turns a list of steps into a map in which each needs the one before.
func (w *workflow) planned(n *node) *node {
	if _, isList := n.v.([]any); !isList {
		return n
	}
	steps := &node{name: "steps", v: map[string]any{}, fields: map[string]*node{}}
	for i, item := range n.items {
		fields, isMap := item.v.(map[string]any)
		if !isMap {
			w.wrong(item, "a map", `{"name": "first", "act": "NAME", "with": {}}`)
			continue
		}
		fields = maps.Clone(fields)
		name := expr.AsText(cmp.Or(item.get("name"), &node{v: fmt.Sprint("step", i+1)}).v)
		if delete(fields, "name"); len(steps.keys) > 0 {
			fields["needs"] = steps.keys[len(steps.keys)-1]
		}
		if steps.fields[name] != nil {
			w.fail(item, "rename one", "two steps are named %q", name)
		}
		steps.keys, steps.fields[name] = append(steps.keys, name), nodeOf(fields, name, 0)
	}
	return steps
}
