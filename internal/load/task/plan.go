package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

var barePath = regexp.MustCompile(`^\$\{\{ *(steps|input)(\.[A-Za-z_]\w*|\[\d+\])+ *\}\}$`)

// Plan reads steps that were proposed as data: a list, which runs in order, or a map,
// which runs as a graph. Each invokes a listed Act with literals and bare paths, and nothing else.
func Plan(step *act.Step, acts map[string]*act.Contract, proposed any, input origin.Value) (*entry.Issued, error) {
	values := input.V.(map[string]any)
	r := Env{Config: &config.Config{}}.reader(syntax.Options{Path: "the plan"})
	w := newWorkflow(r.withInputs(&syntax.Inputs{Names: slices.Collect(maps.Keys(values))}))
	w.names.Acts = step.Plan.Acts
	for _, name := range step.Plan.Acts {
		w.contracts[name] = acts[name]
	}
	root := w.proposedSteps(syntax.NodeOf(proposed, "the plan", 0), step)
	if w.Failed() {
		first := w.Problems()[0]
		return nil, fmt.Errorf("%s; %s", first.Message, first.Hint)
	}
	return &entry.Issued{
		Purpose:  "The plan of step " + step.Name,
		Source:   value.Text(proposed),
		Grant:    inherited(values),
		Origins:  input.Label,
		Workflow: &act.Workflow{Acts: w.contracts, Root: root},
	}, nil
}

// proposedSteps reads the plan of a step. It stops early at a problem, since only the first is told.
func (w *workflow) proposedSteps(n *syntax.Node, of *act.Step) *act.Step {
	steps := n
	if n.IsList() {
		steps = w.inSequence(n)
	}
	if len(steps.Keys) > of.Plan.Max {
		w.Fail(steps, "propose fewer", "the plan has %d steps, and may have %d", len(steps.Keys), of.Plan.Max)
	}
	for _, step := range w.Pairs(steps) {
		w.Object(step, "act!", "with", "needs")
		step.Walk(w.refuseExpression)
	}
	if w.Failed() {
		return nil
	}
	root := &act.Step{Line: of.Line}
	top := &syntax.Node{}
	top.Add("steps", steps)
	w.group(top, root, w.InputScope().With("steps", []string{}))
	if w.Failed() {
		return nil
	}
	for _, step := range root.Steps {
		w.checkKeys(steps.Get(step.Name).Get("with"), shapeOf(w.contracts[step.Act].Input.Source()))
	}
	return root
}

func (w *workflow) refuseExpression(n *syntax.Node) {
	text := textOf(n)
	if strings.Contains(text, "${{") && !barePath.MatchString(text) {
		w.Fail(n, "write a literal, or a path such as ${{ steps.NAME.FIELD }}",
			"%s is an expression, which a plan may not have", value.Brief(text))
	}
}

// checkKeys finds a path under a key that the planner made up. A key has no origin of its own,
// so the planner's word would pass under the origins of the path.
func (w *workflow) checkKeys(n *syntax.Node, declared shape) {
	if n == nil {
		return
	}
	for _, item := range n.Items {
		w.checkKeys(item, shapeOf(declared["items"]))
	}
	for _, key := range n.Keys {
		if property, named := declared.properties()[key]; named {
			w.checkKeys(n.Get(key), shapeOf(property))
		} else if strings.Contains(value.Text(n.Get(key).Value), "${{") {
			w.Fail(n, "write a literal there, or give the whole object by one path",
				"the Act's input declares no key %s, so a plan may not put a path under it", value.Brief(key))
		}
	}
}

// inSequence turns a list of steps into a map in which each needs the one before.
func (w *workflow) inSequence(list *syntax.Node) *syntax.Node {
	steps := syntax.NodeOf(map[string]any{}, "steps", 0)
	for i, item := range list.Items {
		fields, isMap := item.Value.(map[string]any)
		if !isMap {
			w.Wrong(item, "a map", `{"name": "first", "act": "NAME", "with": {}}`)
			continue
		}
		name := fmt.Sprint("step", i+1)
		if item.Has("name") {
			name = expr.AsText(item.Get("name").Value)
		}
		if steps.Has(name) {
			w.Fail(item, "rename one", "two steps are named %q", name)
		}
		fields = maps.Clone(fields)
		delete(fields, "name")
		if len(steps.Keys) > 0 {
			fields["needs"] = steps.Keys[len(steps.Keys)-1]
		}
		steps.Add(name, syntax.NodeOf(fields, name, 0))
	}
	return steps
}
