package flow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// inside is the scope of a group's own steps.
func inside(parent *scope, path string, group *act.Step) *scope {
	return &scope{parent: parent, prefix: strings.TrimPrefix(path+".", "."), steps: group.Steps}
}

// group starts each step whose turn has come, and returns the group's end once all have settled.
func (w *walker) group(p place) *entry.Ended {
	inner := inside(p.scope, p.path, p.Step)
	var failed *tree.Step
	for _, child := range p.Steps {
		if state := w.run.Steps[inner.prefix+child.Name]; state != nil && state.State == tree.Failed {
			failed, p.halt = tree.Worse(failed, state), true
		}
	}
	unsettled := func(name string) bool {
		state := w.run.Steps[inner.prefix+name]
		return state == nil || state.State == tree.Running
	}
	pending, cut := false, false
	for _, child := range p.Steps {
		switch fresh := w.run.Steps[inner.prefix+child.Name] == nil; {
		case fresh && (failed != nil || p.stop != nil):
			cut = true
		case fresh && slices.ContainsFunc(child.After, unsettled) || w.step(place{child, inner.prefix + child.Name, inner, p.bounds}) == nil:
			pending = true
		}
	}
	switch {
	case pending:
		return nil
	case failed != nil:
		return &entry.Ended{Fault: failed.Fault}
	case cut:
		return &entry.Ended{Fault: p.stop}
	case p.Output == nil && (p.path != "" || w.run.Above != nil):
		results := map[string]origin.Value{}
		for _, child := range p.Steps {
			results[child.Name] = w.run.Steps[inner.prefix+child.Name].Result
		}
		return &entry.Ended{Result: new(origin.Object(results, w.run.Author))}
	}
	values := w.values(inner, p.Output.Refs())
	values.Missing = func(r expr.Ref) bool { return w.missing(inner, []expr.Ref{r}) != "" }
	output, err := p.Output.Fill(values)
	if err != nil {
		return &entry.Ended{Fault: failure(p, fmt.Errorf("output: %w", err))}
	}
	return &entry.Ended{Result: &output}
}

// each keeps up to Parallel items under way, and returns its end once all have settled.
func (w *walker) each(p place, state *tree.Step) *entry.Ended {
	items := state.Input.V.([]any)
	failed := state.Failures > p.MaxFailures || state.Worst != nil && (state.Worst.Fault.Kind == act.Doubt || p.stop != nil || p.halt)
	turns := slices.Clone(state.Active)
	for i := state.Begun; !failed && p.stop == nil && i < len(items) && len(turns) < p.Parallel; i++ {
		turns = append(turns, i)
	}
	p.halt = p.halt || failed
	for _, i := range turns {
		item, _ := state.Input.At([]any{i})
		w.step(place{p.Body, itemPath(p.path, i), &scope{parent: p.scope, vars: map[string]origin.Value{"item": item, "index": w.number(i)}}, p.bounds})
	}
	switch {
	case len(turns) > 0:
		return nil
	case failed:
		return &entry.Ended{Fault: state.Worst.Fault}
	case state.Begun < len(items):
		return &entry.Ended{Fault: p.stop}
	}
	results := make([]origin.Value, len(items))
	for i := range results {
		results[i] = w.run.Steps[itemPath(p.path, i)].Result
	}
	return &entry.Ended{Result: new(origin.List(results, w.run.Author))}
}

// repeat runs the body once at a time, and ends with the result that meets its condition.
func (w *walker) repeat(p place, state *tree.Step) *entry.Ended {
	i, next := state.Begun-len(state.Active), &scope{parent: p.scope}
	previous := origin.Value{Label: &origin.Label{Own: w.run.Author}}
	if len(state.Active) == 0 && state.Worst != nil {
		return &entry.Ended{Fault: state.Worst.Fault}
	}
	if i > 0 {
		last, holds := w.run.Steps[itemPath(p.path, i-1)], p.Repeat.Until == nil && i == p.Repeat.Max
		if previous = last.Result; p.Repeat.Until != nil {
			values := w.values(w.after(p.scope, itemPath(p.path, i-1), p.Body, previous), p.Repeat.Until.Refs())
			var err error
			if holds, err = p.Repeat.Until.Holds(values.Vars); err != nil {
				return &entry.Ended{Fault: failure(p, err)}
			}
			next.decidedBy = values.Read(p.Repeat.Until.Refs()).Influence().Union(last.DecidedBy)
		}
		switch {
		case len(state.Active) > 0:
		case holds:
			return &entry.Ended{Result: &origin.Value{V: previous.V, Label: previous.Label.Decided(next.decidedBy)}}
		case i >= p.Repeat.Max:
			return &entry.Ended{Fault: failure(p, fmt.Errorf("%s did not hold after %d times", p.Repeat.Until, i))}
		case p.stop != nil || p.halt:
			return &entry.Ended{Fault: p.cut()}
		case !w.reached(last.Stopped.Add(p.Repeat.Every)):
			return nil
		}
	}
	next.vars = map[string]origin.Value{"iteration": w.number(i), "previous": previous}
	w.step(place{p.Body, itemPath(p.path, i), next, p.bounds})
	return nil
}

func itemPath(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

func (w *walker) number(i int) origin.Value {
	return origin.Value{V: value.Int(int64(i)).Number(), Label: &origin.Label{Own: w.run.Author}}
}

// cut is the fault of a wait that is ended early.
func (b bounds) cut() *act.Fault {
	return cmp.Or(b.stop, &act.Fault{Kind: act.Failure, Code: act.Cancelled, Message: "it was cut short, since another step failed"})
}

// wait ends a sleep whose time has come, or a step whose signal has.
func (w *walker) wait(p place, state *tree.Step) *entry.Ended {
	if signals := w.tree.Signals[p.Signal]; w.taken[p.Signal] < len(signals) && p.stop == nil {
		w.taken[p.Signal]++
		return &entry.Ended{Result: &signals[w.taken[p.Signal]-1], Signal: p.Signal}
	}
	// After a long stop, both a sleep and its timeout may have passed. The earlier one counts.
	if w.reached(state.Until) && (p.deadline.IsZero() || !state.Until.After(p.deadline)) {
		return &entry.Ended{Result: &origin.Value{Label: &origin.Label{Own: w.run.Author}}}
	}
	if p.stop != nil || p.halt {
		return &entry.Ended{Fault: p.cut()}
	}
	return nil
}

// child starts a step's run, or collects its end. The run has the step's deadline, and is cancelled with its parent.
func (w *walker) child(p place, state *tree.Step) (*entry.Ended, any) {
	switch run := state.Child; {
	case run == nil && p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case run == nil:
		return w.spawn(p, state)
	case run.End == nil:
		return nil, nil
	case run.State() == tree.Done:
		return &entry.Ended{Result: &origin.Value{V: run.End.Result.V, Label: run.End.Result.Label.Decided(run.DecidedBy)}}, nil
	}
	fault := *cmp.Or(state.Child.End.Fault, act.Fail(fmt.Errorf("%s was %s", state.Child.ID, state.Child.State())))
	// A run that was ended from outside had no chance to settle its calls.
	if state.Child.End.Fault == nil {
		if write := w.tree.Unknown(state.Child); write != nil {
			fault = *doubt(write)
		}
	}
	fault.Step = strings.TrimSuffix(p.path+"/"+fault.Step, "/")
	return &entry.Ended{Fault: &fault}, nil
}

func (w *walker) spawn(p place, state *tree.Step) (*entry.Ended, any) {
	s := &Spawn{Step: p.Step, Input: state.Input, Child: entry.Child{Parent: w.run.ID, Proposer: w.run.Proposer, DecidedBy: state.DecidedBy, Deadline: p.deadline}}
	if p.Plan == nil {
		return nil, s
	}
	var err error
	if s.Proposed, err = w.fill(p.scope, p.Plan.Steps); err != nil {
		return &entry.Ended{Fault: failure(p, err)}, nil
	}
	s.Literals, s.DecidedBy = s.Proposed.Label.All(), s.DecidedBy.Union(s.Proposed.Label.Influence())
	for _, r := range p.Plan.Steps.Refs() {
		if r.Root == "steps" {
			s.Proposer = cmp.Or(w.find(p.scope, r.Key(0)).Act, s.Proposer)
		}
	}
	return nil, s
}
