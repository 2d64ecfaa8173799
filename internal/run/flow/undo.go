package flow

import (
	"cmp"
	"fmt"

	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// asksAlways is the on_error of every compensation.
var asksAlways = map[string]*act.Handler{
	act.Refusal: {Do: act.DoAsk},
	act.Denial:  {Do: act.DoAsk},
	act.Lapse:   {Do: act.DoAsk},
	act.Failure: {Do: act.DoAsk},
	act.Doubt:   {Do: act.DoAsk},
}

// leavesWork reports whether a step that gave no result has something to compensate all the same:
// a call in doubt that its compensation is to settle, or the writes of a model or a program.
func leavesWork(state *tree.Step, fault *act.Fault) bool {
	if fault.Code == act.Compensate {
		return true
	}
	return state.Wrote && state.Chooses() && fault.Kind != act.Doubt
}

func undoPath(p place, state *tree.Step) string {
	if state.Attempt > 0 {
		return fmt.Sprintf("%s.(compensate %d)", p.path, state.Attempt+1)
	}
	return p.path + ".(compensate)"
}

// undoOf fixes the input of a step's compensation. Result is nil if the step gave none.
func (w *walker) undoOf(p place, state *tree.Step, result *origin.Value) *entry.Undo {
	undo := &entry.Undo{Path: undoPath(p, state), Act: p.Compensate.Act, AsOf: state.Began}
	if result == nil {
		result = &origin.Value{}
	}
	input, err := w.fill(resultScope(p.scope, p.path, p.Step, *result), p.Compensate.With)
	if err != nil {
		undo.Fault = failure(p, fmt.Errorf("the compensation has no input: %w", err))
		return undo
	}
	undo.Input = input
	return undo
}

// compensate moves one compensation on. No cancellation or timeout bounds it.
func (w *walker) compensate(p place, undo *tree.Undo) {
	w.step(place{
		Step:   &act.Step{Act: undo.Act, Line: p.Line, OnError: asksAlways},
		path:   undo.Path,
		scope:  &scope{},
		bounds: bounds{undo: undo},
	})
}

// compensateAll runs the compensations inside a step that has a fault, newest first, and reports whether none is left to run.
// A doubt leaves them to the run as a whole, where a person chooses.
func (w *walker) compensateAll(p place, fault *act.Fault) bool {
	if fault == nil || (fault.Kind == act.Doubt && p.path != "") {
		return true
	}
	for undo := range w.run.Undo.Inside(p.path) {
		if fault.Kind == act.Doubt {
			choice := w.askToCompensate(fault)
			if choice != act.Compensate {
				return choice != ""
			}
		}
		w.compensate(p, undo)
		return false
	}
	return true
}

// askToCompensate asks whether a run that failed in doubt should compensate. It gives the choice, once there is one.
func (w *walker) askToCompensate(fault *act.Fault) string {
	const keep = "keep"
	path := fmt.Sprintf("(doubt %d)", w.run.Resumes+1)
	state := w.run.Steps[path]
	switch {
	case state == nil:
		w.add(w.record(entry.StepStarted, path, &entry.Started{}))
	case state.State != tree.StepRunning:
		choice, _ := state.Result().V.(string)
		return choice
	case state.Request == nil:
		w.add(w.work(path, &Ask{Asked: &entry.Asked{
			Kind:     entry.AskQuestion,
			Question: fmt.Sprintf("The run has failed, and %s. Undo its %d earlier steps, or keep them?", fault.Message, w.run.Undo.Len()),
			Choices:  []string{act.Compensate, keep},
		}}))
	case state.Request.State != tree.RequestOpen:
		answer, _ := state.Request.Last().Value.(string)
		w.add(w.endStep(path, tree.StepDone, &entry.Ended{Result: &origin.Value{V: cmp.Or(answer, keep)}}))
	}
	return ""
}

// compensateDoubt runs the compensation of a step whose call is in doubt, and then fails it. If that did not run, the doubt stands.
func (w *walker) compensateDoubt(p place, state *tree.Step) {
	path := undoPath(p, state)
	if undo := w.run.Undo.Find(path); undo != nil {
		w.compensate(p, undo)
		return
	}
	fault := *state.Fault
	fault.Code = ""
	if undone := w.run.Steps[path]; undone != nil && undone.State == tree.StepDone {
		fault.Kind = act.Failure
		fault.Message += ", so it was compensated"
	}
	w.add(w.record(entry.StepFaulted, p.path, &entry.Ended{Fault: &fault}))
}
