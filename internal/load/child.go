package load

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// This file loads, as a run goes, what could not be loaded before it began.

// nodeOf gives a value the form of one that was read from a file.
func nodeOf(v any, name string, line int) *node {
	n := &node{line: line, name: name, v: v}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			n.items = append(n.items, nodeOf(item, "an item of "+name, line))
		}
	case map[string]any:
		n.keys, n.fields = slices.Sorted(maps.Keys(v)), map[string]*node{}
		for key, field := range v {
			n.fields[key] = nodeOf(field, key, line)
		}
	}
	return n
}

// Child reads a task that a step starts, from the snapshot that root was issued with.
func Child(root *entry.Issued, path string, input origin.Value, s Setting) (*entry.Issued, error) {
	file := File{Path: path, Text: root.Files[path], Others: root.Files}
	g := s.grants(path)
	g.started = true
	values := input.V.(map[string]any)
	issued := g.task(file, Given{Values: values}, false)
	if err := g.err(); err != nil {
		return nil, err
	}
	issued.Files, issued.Origins = nil, &origin.Label{Own: origin.Of(origin.Person, 1), Parts: map[string]*origin.Label{}}
	for name := range values {
		issued.Origins.Parts[name] = input.Label.Field(name)
	}
	return issued, nil
}

// inherited is a grant that adds no limit to those above it.
func inherited(input map[string]any) *grant.Grant {
	return &grant.Grant{Permits: []*grant.Permit{{Name: "inherited", Op: "*"}}, Inherits: true, Input: input}
}

// Invocation is a run of one Act on an input.
func Invocation(c *act.Contract, input map[string]any) *entry.Issued {
	whole, _ := expr.NewTemplate("${{ input }}")
	result, _ := expr.NewTemplate("${{ steps.act }}")
	return &entry.Issued{Purpose: cmp.Or(c.Does, c.Name), Grant: inherited(input), Workflow: &act.Workflow{Acts: map[string]*act.Contract{c.Name: c},
		Root: &act.Step{Line: c.Line, Output: result, Steps: []*act.Step{{Name: "act", Line: c.Line, Act: c.Name, With: whole}}}}}
}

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

// Capability mints the grant of one invocation from its Act's permits and budget, and its own
// input. Relative paths start at dir. A model's first permit is for the model itself.
func Capability(c *act.Contract, input map[string]any, dir string, s Setting) (*grant.Grant, error) {
	g := s.grants(c.Name)
	g.base, g.line, g.input = dir, c.Line, &inputs{values: map[string]any{}}
	// An input that is left out is null, never unknown: a limit that read an unknown one would be dropped.
	for name := range c.Input.Properties() {
		g.input.names, g.input.values[name] = append(g.input.names, name), input[name]
	}
	maps.Copy(g.input.values, input)
	minted := g.capability(nodeOf(c.Grant, c.Name, 0), c)
	if len(g.problems) > 0 {
		return nil, fmt.Errorf("%s gets no capability: %s", c.Name, g.problems[0].Message)
	}
	return minted, nil
}

func (g *grants) capability(n *node, c *act.Contract) *grant.Grant {
	minted := &grant.Grant{Permits: []*grant.Permit{}, Input: g.input.values}
	if g.timeless = true; c.Model != nil {
		minted.Permits = append(minted.Permits, &grant.Permit{Name: "(model)", Op: c.Model.Op(), Ops: []string{c.Model.Op()}})
	}
	minted.Permits, minted.Budget = append(minted.Permits, g.permits(n.get("permits"))...), g.budget(n.get("budget"))
	return minted
}

// Delegation reads the grant that an agent gives another, as data in which nothing is evaluated.
func Delegation(given map[string]any, dir string, s Setting) (*entry.Issued, error) {
	g, top := s.grants("the delegation"), nodeOf(given, "the delegation", 1)
	g.base, g.data, g.input, g.line = dir, true, &inputs{values: map[string]any{}}, "the delegation"
	g.object(top, "purpose!", "permits!", "budget", "expires", "otherwise")
	issued := &entry.Issued{Purpose: g.text(top.get("purpose")), Source: value.Text(given), Unconfined: true, Grant: &grant.Grant{
		Permits: g.permits(top.get("permits")), Budget: g.budget(top.get("budget")), Inherits: true, Clocks: g.clocks(top),
		Strict: g.choice(top.get("otherwise"), "ask", "deny") != "ask"}}
	return issued, g.err()
}
