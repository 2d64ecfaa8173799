package flow

import (
	"fmt"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// start begins an attempt at a step, or skips the step. One that cannot begin starts with its fault.
func (w *walker) start(p place, attempt int) {
	if name := w.skippedNeed(p); name != "" {
		w.add(w.skip(p, "it needs "+name+", which was skipped"))
		return
	}
	started := w.newAttempt(p, attempt)
	if p.If != nil {
		values := w.values(p.scope, p.If.Refs())
		started.DecidedBy = started.DecidedBy.Union(values.Read(p.If.Refs()).Influence())
		holds, err := p.If.Holds(values.Vars)
		if err != nil {
			w.failToStart(p, started, err)
			return
		}
		if !holds {
			w.add(w.skip(p, "its condition is false"))
			return
		}
	}
	if err := w.prepare(p, started); err != nil {
		w.failToStart(p, started, err)
		return
	}
	if p.Act != "" && started.Fault == nil {
		contract := w.run.Workflow.Contract(p.Step)
		started.Input = w.run.Workflow.Acts[p.Act].WithDefaults(started.Input, w.run.Author)
		started.Fault = contract.Admit(started.Input, w.envelope(started).Vars)
	}
	w.recordStart(p, started)
}

// skippedNeed names a skipped step that p needs, unless p's own condition reads it.
func (w *walker) skippedNeed(p place) string {
	for _, name := range p.Needs {
		tested := slices.ContainsFunc(p.If.Refs(), func(r expr.Ref) bool { return r.Key(0) == name })
		if !tested && w.find(p.scope, name).State == tree.StepSkipped {
			return name
		}
	}
	return ""
}

func (w *walker) newAttempt(p place, attempt int) *entry.Started {
	started := &entry.Started{
		Attempt:   attempt,
		DecidedBy: p.scope.decided(),
		Deadline:  p.deadline,
		Undoable:  p.Compensate != nil,
		Signal:    p.Signal,
		Recorded:  p.Recorded,
	}
	if p.Timeout > 0 {
		started.Deadline = grant.Earliest(p.deadline, w.now.Add(p.Timeout))
	}
	contract := w.run.Workflow.Contract(p.Step)
	if contract == nil {
		return started
	}
	started.Act = contract.Name
	started.Version = contract.Version
	started.Lifetime = contract.Lifetime
	started.Program = contract.Program != nil
	if contract.Model != nil {
		started.Model = contract.Model.Connector
	}
	return started
}

// prepare computes what a step starts with.
func (w *walker) prepare(p place, started *entry.Started) error {
	switch {
	case p.undo != nil:
		started.Input = p.undo.Input.Read()
		started.AsOf = p.undo.AsOf
		if p.undo.Fault != nil {
			started.Fault = new(*p.undo.Fault)
		}
	case p.Each != nil:
		list, err := w.fill(p.scope, p.Each)
		if err != nil {
			return err
		}
		if items, ok := list.V.([]any); !ok || len(items) > act.MaxItems {
			return fmt.Errorf("each needs a list of at most %d items, not %s", act.MaxItems, value.Brief(list.V))
		}
		started.Input = list
	case p.Sleep != nil:
		length, err := w.fill(p.scope, p.Sleep)
		if err != nil {
			return err
		}
		started.Until, err = value.ParseEnd(expr.AsText(length.V), w.now)
		return err
	case p.Act != "" || p.Task != "" || p.Plan != nil:
		input, err := w.fill(p.scope, p.With)
		if err != nil {
			return err
		}
		if value.Kind(input.V) != "an object" {
			return fmt.Errorf("with needs an object, not %s", value.Brief(input.V))
		}
		started.Input = input
	}
	return nil
}

// failToStart deals with a condition or an input that cannot be computed.
func (w *walker) failToStart(p place, started *entry.Started, err error) {
	reads := slices.Concat(p.If.Refs(), p.Each.Refs(), p.With.Refs(), p.Sleep.Refs())
	if name := w.skippedAmong(p.scope, reads); name != "" {
		w.add(w.skip(p, "it reads "+name+", which was skipped"))
		return
	}
	started.Fault = failure(p, err)
	w.recordStart(p, started)
}

func (w *walker) recordStart(p place, started *entry.Started) {
	move := w.record(entry.StepStarted, p.path, started)
	if p.Act != "" {
		move.Act = started.Act
		move.Version = started.Version
	}
	if started.Fault != nil {
		started.Fault.Step = p.path
		move.Fault = started.Fault.Kind
	} else if p.Act != "" && w.run.Workflow.Contract(p.Step).Judge != nil {
		move.State = tree.Judging
	}
	w.add(move)
}
