package load

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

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

type checkedTask struct {
	*entry.Issued
	input shape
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
		g := &grants{reader: &reader{path: path, home: w.home, now: w.now, scrutiny: w.scrutiny}, config: w.config, catalog: w.catalog,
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
