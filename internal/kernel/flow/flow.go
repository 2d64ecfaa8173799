// Package flow says what a workflow does next. [Next] reads a run's state and
// gives moves; the caller records them and asks again, until there are none.
package flow

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
)

// Move is an entry to append, or, when Payload is a [*Call] or an [*entry.Asked],
// something to put through the gate.
type Move struct {
	entry.Subject
	Payload any
}

// Call is the one call that an invocation may make.
type Call struct {
	Op   string
	Args origin.Value
}

type walker struct {
	tree  *tree.Tree
	run   *tree.Run
	moves []Move
}

// place is a step of the workflow at one path of one run.
type place struct {
	*act.Step
	path  string
	scope *scope
}

// Next gives every move that can be made now. Its cost follows the steps under
// way, not those that have ended.
func Next(t *tree.Tree, run *tree.Run) []Move {
	w := &walker{tree: t, run: run}
	if run.End != nil {
		return nil
	}
	input := origin.Value{V: run.Grant.Input, Label: &origin.Label{Own: run.Author}}
	root := place{Step: run.Workflow.Root, scope: &scope{vars: map[string]origin.Value{"input": input}}}
	if ended := w.group(root); ended != nil && ended.Fault != nil {
		w.move(entry.RunEnded, "", tree.Failed, ended)
	} else if ended != nil {
		w.move(entry.RunEnded, "", tree.Done, ended)
	}
	return w.moves
}

func (w *walker) move(kind entry.Kind, path, state string, payload any) {
	w.moves = append(w.moves, Move{entry.Subject{Kind: kind, Run: w.run.ID, Step: path, State: state}, payload})
}

// step moves a step on, and returns its state if it has ended.
func (w *walker) step(p place) *tree.Step {
	state := w.run.Steps[p.path]
	switch {
	case state == nil:
		w.start(p)
	case state.State != tree.Running:
		return state
	case state.Fault != nil:
		w.recover(p, state)
	default:
		p.scope = &scope{parent: p.scope, decidedBy: state.DecidedBy}
		switch {
		case p.Each != nil:
			w.finish(p, w.each(p, state))
		case p.Steps != nil:
			w.finish(p, w.group(p))
		default:
			w.invoke(p, state)
		}
	}
	return nil
}

func (w *walker) start(p place) {
	started := &entry.Started{DecidedBy: p.scope.decided()}
	for _, name := range p.Needs {
		asked := slices.ContainsFunc(p.If.Refs(), func(r expr.Ref) bool { return r.Key(0) == name })
		if !asked && w.find(p.scope, name).State == tree.Skipped {
			w.skip(p, "it needs "+name+", which was skipped")
			return
		}
	}
	var err error
	if p.If != nil {
		values := w.values(p.scope, p.If.Refs())
		var holds bool
		if holds, err = p.If.Holds(values.Vars); err == nil && !holds {
			w.skip(p, "its condition is false")
			return
		}
		started.DecidedBy = started.DecidedBy.Union(values.Read(p.If.Refs()).Influence())
	}
	contract := w.run.Workflow.Contract(p.Step)
	if contract != nil {
		started.Act, started.Version = contract.Name, contract.Version
	}
	switch {
	case err != nil:
	case p.Each != nil:
		started.Input, err = p.Each.Fill(w.values(p.scope, p.Each.Refs()))
		if items, ok := started.Input.V.([]any); err == nil && (!ok || len(items) > act.MaxItems) {
			err = fmt.Errorf("each needs a list of at most %d items, not %s", act.MaxItems, value.Brief(started.Input.V))
		}
	case p.Act != "":
		if started.Input, err = p.With.Fill(w.values(p.scope, p.With.Refs())); err == nil {
			started.Fault = contract.Admit(started.Input, w.envelope(started.Input).Vars)
		}
	}
	if err != nil {
		if w.skipIfMissing(p, slices.Concat(p.If.Refs(), p.Each.Refs(), p.With.Refs())) {
			return
		}
		started.Input, started.Fault = origin.Value{}, failure(p, err)
	}
	if started.Fault != nil {
		started.Fault.Step = p.path
	}
	w.move(entry.StepStarted, p.path, "", started)
}

// group starts each step whose turn has come, and returns the group's end once all have settled.
func (w *walker) group(p place) *entry.Ended {
	inner := &scope{parent: p.scope, prefix: strings.TrimPrefix(p.path+".", "."), steps: p.Steps}
	var failed *tree.Step
	for _, child := range p.Steps {
		if state := w.run.Steps[inner.prefix+child.Name]; state != nil && state.State == tree.Failed {
			failed = tree.Worse(failed, state)
		}
	}
	unsettled := func(name string) bool {
		state := w.run.Steps[inner.prefix+name]
		return state == nil || state.State == tree.Running
	}
	pending := false
	for _, child := range p.Steps {
		if w.run.Steps[inner.prefix+child.Name] == nil && (failed != nil || slices.ContainsFunc(child.After, unsettled)) {
			pending = pending || failed == nil
		} else if w.step(place{child, inner.prefix + child.Name, inner}) == nil {
			pending = true
		}
	}
	switch {
	case pending:
		return nil
	case failed != nil:
		return &entry.Ended{Fault: failed.Fault}
	case p.Output == nil && p.path != "":
		results := map[string]origin.Value{}
		for _, child := range p.Steps {
			results[child.Name] = w.run.Steps[inner.prefix+child.Name].Result
		}
		all := origin.Object(results, w.run.Author)
		return &entry.Ended{Result: &all}
	}
	values := w.values(inner, p.Output.Refs())
	values.Missing = func(r expr.Ref) bool { return w.skipped(inner, r) }
	output, err := p.Output.Fill(values)
	if err != nil {
		return &entry.Ended{Fault: failure(p, fmt.Errorf("output: %w", err))}
	}
	return &entry.Ended{Result: &output}
}

// each keeps up to Parallel items under way, and returns its end once all have settled.
func (w *walker) each(p place, state *tree.Step) *entry.Ended {
	items := state.Input.V.([]any)
	failed := state.Failures > p.MaxFailures || state.Worst != nil && state.Worst.Fault.Kind == act.Doubt
	turns := slices.Clone(state.Active)
	for i := state.Begun; !failed && i < len(items) && len(turns) < p.Parallel; i++ {
		turns = append(turns, i)
	}
	for _, i := range turns {
		item, _ := state.Input.At([]any{i})
		index := origin.Value{V: value.Int(int64(i)).Number(), Label: &origin.Label{Own: w.run.Author}}
		w.step(place{p.Body, itemPath(p.path, i), &scope{parent: p.scope, vars: map[string]origin.Value{"item": item, "index": index}}})
	}
	if len(turns) > 0 {
		return nil
	}
	if failed {
		return &entry.Ended{Fault: state.Worst.Fault}
	}
	results := make([]origin.Value, len(items))
	for i := range results {
		results[i] = w.run.Steps[itemPath(p.path, i)].Result
	}
	all := origin.List(results, w.run.Author)
	return &entry.Ended{Result: &all}
}

func itemPath(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }
