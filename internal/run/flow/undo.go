package flow

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// asksAlways is the on_error of every compensation.
var asksAlways = map[string]*act.Handler{act.Refusal: {Do: act.DoAsk}, act.Denial: {Do: act.DoAsk}, act.Lapse: {Do: act.DoAsk},
	act.Failure: {Do: act.DoAsk}, act.Doubt: {Do: act.DoAsk}}

func undoPath(p place, state *tree.Step) string {
	if state.Attempt > 0 {
		return fmt.Sprintf("%s.(compensate %d)", p.path, state.Attempt+1)
	}
	return p.path + ".(compensate)"
}

// undoOf fixes the input of a step's compensation. Result is nil if the step gave none.
func (w *walker) undoOf(p place, state *tree.Step, result *origin.Value) *entry.Undo {
	undo := &entry.Undo{Path: undoPath(p, state), Act: p.Compensate.Act, AsOf: state.Began}
	var err error
	if undo.Input, err = w.fill(w.after(p.scope, p.path, p.Step, *cmp.Or(result, &origin.Value{})), p.Compensate.With); err != nil {
		undo.Input, undo.Fault = origin.Value{}, failure(p, fmt.Errorf("the compensation has no input: %w", err))
	}
	return undo
}

// compensate moves one compensation on. No cancellation or timeout bounds it.
func (w *walker) compensate(p place, undo *entry.Undo) {
	w.step(place{&act.Step{Act: undo.Act, Line: p.Line, OnError: asksAlways}, undo.Path, &scope{}, bounds{undo: undo}})
}

// undone runs the compensations inside a step that has a fault, newest first, and reports whether none is left to run.
func (w *walker) undone(p place, fault *act.Fault) bool {
	if fault == nil || fault.Kind == act.Doubt && p.path != "" {
		return true
	}
	for _, undo := range slices.Backward(w.run.Undo) {
		if !tree.Inside(undo.Path, p.path) {
			continue
		}
		if fault.Kind == act.Doubt {
			if answer := w.release(fault); answer != act.Compensate {
				return answer != ""
			}
		}
		w.compensate(p, undo)
		return false
	}
	return true
}

// release asks whether the compensations that a doubt holds should run, and gives the answer once there is one.
func (w *walker) release(fault *act.Fault) string {
	const keep = "keep"
	path := fmt.Sprintf("(doubt %d)", w.run.Resumes+1)
	switch state := w.run.Steps[path]; {
	case state == nil:
		w.add(w.move(entry.StepStarted, path, "", &entry.Started{}))
	case state.State != tree.Running:
		return state.Result.V.(string)
	case state.Request == nil:
		w.add(w.move("", path, "", &entry.Asked{Kind: entry.Question, Choices: []string{act.Compensate, keep},
			Question: fmt.Sprintf("The run has failed, and %s. Undo its %d earlier steps, or keep them?", fault.Message, len(w.run.Undo))}))
	case state.Request.State != tree.Open:
		answer, _ := state.Request.Last().Value.(string)
		w.add(w.move(entry.StepEnded, path, tree.Done, &entry.Ended{Result: &origin.Value{V: cmp.Or(answer, keep)}}))
	}
	return ""
}

// settle runs the compensation of a step whose call is in doubt, and then fails it. If that did not run, the doubt stands.
func (w *walker) settle(p place, state *tree.Step) {
	path, fault := undoPath(p, state), *state.Fault
	if i := slices.IndexFunc(w.run.Undo, func(u *entry.Undo) bool { return u.Path == path }); i >= 0 {
		w.compensate(p, w.run.Undo[i])
		return
	}
	if fault.Code = ""; w.run.Steps[path] != nil && w.run.Steps[path].State == tree.Done {
		fault.Kind, fault.Message = act.Failure, fault.Message+", so it was compensated"
	}
	w.add(w.move(entry.StepFaulted, p.path, "", &entry.Ended{Fault: &fault}))
}
