package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Child reads a task that a step starts, from the files that root was issued with.
func Child(root *entry.Issued, path string, input origin.Value, env Env) (*entry.Issued, error) {
	file := source.File{Path: path, Text: root.Files[path], Others: root.Files}
	// It is read as it was when its root was issued, so that the tree replays.
	r := env.reader(syntax.Options{Path: path, Others: root.Files, Scrutiny: syntax.RefuseNone})
	r.started = true
	values := input.V.(map[string]any)
	issued := r.task(file, Given{Values: values}, allInputs).issued
	if err := r.Err(); err != nil {
		return nil, err
	}
	issued.Files = nil
	issued.Origins = &origin.Label{Own: origin.Of(origin.Person, 1), Parts: map[string]*origin.Label{}}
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
	step := &act.Step{Name: "act", Line: c.Line, Act: c.Name, With: whole}
	return &entry.Issued{
		Purpose: cmp.Or(c.Does, c.Name),
		Grant:   inherited(input),
		Workflow: &act.Workflow{
			Acts: map[string]*act.Contract{c.Name: c},
			Root: &act.Step{Line: c.Line, Output: result, Steps: []*act.Step{step}},
		},
	}
}

// Delegation reads the grant that an agent gives another, as data in which nothing is evaluated.
func Delegation(given map[string]any, dir string, env Env) (*entry.Issued, error) {
	const name = "the delegation"
	r := env.reader(syntax.Options{Path: name, Dir: dir, Place: name, Data: true}).withInputs(&syntax.Inputs{})
	grants := r.grants(permit.Run, permit.Names{AnyAct: true})
	if syntax.TooMany(given) {
		return nil, fmt.Errorf("%s has more than the limit of %d values", name, syntax.MaxNodes)
	}
	top := syntax.NodeOf(given, name, 1)
	r.Object(top, "purpose!", "permits!", "budget", "expires", "otherwise")
	issued := &entry.Issued{
		Purpose:    r.Text(top.Get("purpose")),
		Source:     value.Text(given),
		Unconfined: true,
		Grant: &grant.Grant{
			Permits:  grants.Permits(top.Get("permits")),
			Budget:   grants.Budget(top.Get("budget")),
			Inherits: true,
			Clocks:   grants.Clocks(top),
			Strict:   r.Choice(top.Get("otherwise"), "ask", "deny") != "ask",
		},
	}
	for _, source := range issued.Grant.Sources() {
		source.Delegated = true
	}
	return issued, r.Err()
}

// child checks a task that a step starts, as far as can be done before its inputs are known.
func (w *workflow) child(n, with *syntax.Node) {
	text, found := w.Referenced(n)
	path := w.Path(n)
	if !found || w.started {
		return
	}
	chain := append(slices.Clip(w.ancestors), w.Options().Path)
	if slices.Contains(chain, path) {
		w.Fail(n, "use repeat or each", "these tasks start each other without end: %s", strings.Join(append(chain, path), " → "))
		return
	}
	if w.drafts[path] == nil {
		w.drafts[path] = w.checkChild(path, text, chain)
	}
	child := w.drafts[path].issued
	if child == nil {
		return
	}
	if child.Workflow == nil {
		w.Fail(n, "give it steps", "%s has no steps, so nothing would drive its run", path)
	}
	if child.Sandbox != nil {
		w.Fail(n, "move it to the task that starts it", "%s has a sandbox, and only the first task of a tree may", path)
	}
	w.hasProgram = w.hasProgram || child.Programs
	w.compensates = w.compensates || child.Compensates
	w.names.Signals = append(w.names.Signals, child.Signals...)
	w.checkWith(n, with, path, w.drafts[path].input)
}

// checkChild reads another task with no inputs, and takes over its problems and warnings.
func (r *reader) checkChild(path string, text []byte, ancestors []string) *draft {
	own := r.Options()
	env := r.env
	env.Folders = nil // A child has no sandbox of its own.
	child := &reader{
		Reader:    syntax.NewReader(syntax.Options{Path: path, Others: own.Others, Scrutiny: own.Scrutiny}),
		env:       env,
		ancestors: ancestors,
		drafts:    r.drafts,
	}
	d := child.task(source.File{Path: path, Text: text, Others: own.Others}, Given{}, someInputs)
	r.Merge(child.Reader)
	return d
}
