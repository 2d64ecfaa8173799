package flow

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/tree"
)

// scope is what a step can see: its own level, then each one around it.
type scope struct {
	parent    *scope
	prefix    string
	steps     []*act.Step
	vars      map[string]origin.Value
	decidedBy origin.Set
	// own names the step whose result so far is the variable result.
	own string
}

// groupScope is the scope of a group's own steps.
func groupScope(parent *scope, path string, group *act.Step) *scope {
	return &scope{parent: parent, prefix: strings.TrimPrefix(path+".", "."), steps: group.Steps}
}

// resultScope is the scope of what looks back on a step: its result, by that word or by the step's name, and its own steps.
func resultScope(parent *scope, path string, step *act.Step, result origin.Value) *scope {
	s := groupScope(parent, path, step)
	s.own = step.Name
	s.vars = map[string]origin.Value{"result": result}
	return s
}

// decided is the origins of all that chose to run the steps in this scope.
func (s *scope) decided() (by origin.Set) {
	for ; s != nil; s = s.parent {
		by = by.Union(s.decidedBy)
	}
	return by
}

// path is that of the nearest step of a name, or empty.
func (s *scope) path(name string) string {
	for ; s != nil; s = s.parent {
		if slices.ContainsFunc(s.steps, func(step *act.Step) bool { return step.Name == name }) {
			return s.prefix + name
		}
	}
	return ""
}

// find gives the state of the nearest step of that name.
func (w *walker) find(s *scope, name string) *tree.Step {
	if state := w.run.Steps[s.path(name)]; state != nil {
		return state
	}
	return tree.Unstarted()
}

// skippedAmong names a skipped step that refs read, if they read one.
func (w *walker) skippedAmong(s *scope, refs []expr.Ref) string {
	for _, r := range refs {
		if r.Root == "steps" && w.find(s, r.Key(0)).State == tree.StepSkipped {
			return r.Key(0)
		}
	}
	return ""
}

func (w *walker) fill(s *scope, t *expr.Template) (origin.Value, error) {
	return t.Fill(w.values(s, t.Refs()))
}

// values gathers just the variables that refs read.
func (w *walker) values(s *scope, refs []expr.Ref) expr.Scope {
	values := map[string]origin.Value{}
	steps := map[string]origin.Value{}
	errors := map[string]origin.Value{}
	for _, r := range refs {
		switch r.Root {
		case "steps":
			steps[r.Key(0)] = w.find(s, r.Key(0)).Result()
			if r.Key(0) == s.own {
				steps[s.own] = s.vars["result"]
			}
		case "errors":
			errors[r.Key(0)] = origin.Value{V: w.errors(s.path(r.Key(0))), Label: w.everything()}
		}
		for at := s; at != nil; at = at.parent {
			if v, ok := at.vars[r.Root]; ok {
				values[r.Root] = v
				break
			}
		}
	}
	values["steps"] = origin.Object(steps, w.run.Author)
	values["errors"] = origin.Object(errors, w.run.Author)
	return expr.Scope{Values: values, Author: cmp.Or(w.run.Literals, w.run.Author)}
}

// errors is a step's fault or null; for an `each`, the faults of its items.
func (w *walker) errors(path string) any {
	state := cmp.Or(w.run.Steps[path], tree.Unstarted())
	items, fannedOut := state.Input().V.([]any)
	if !fannedOut && state.Fault == nil {
		return nil
	}
	if !fannedOut {
		return state.Fault.Value()
	}
	faults := []any{}
	for i := range state.Begun {
		if item := w.run.Steps[itemPath(path, i)]; item.Fault != nil {
			fault := item.Fault.Value()
			fault["index"] = value.Int(int64(i)).Number()
			fault["item"] = items[i]
			faults = append(faults, fault)
		}
	}
	return faults
}

// authored labels a value that only the task's author supplied.
func (w *walker) authored() *origin.Label { return &origin.Label{Own: w.run.Author} }

// everything labels a value that might quote anything the tree has read.
func (w *walker) everything() *origin.Label {
	return &origin.Label{Own: w.tree.Origins.Union(w.run.Author)}
}
