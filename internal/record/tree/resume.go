package tree

import (
	"slices"
	"time"

	"behest/internal/record/entry"
)

// resume puts a failed run back under way. Each step whose failure brought the
// run's own is revived; those that the run had got past stay as they are. So a step
// whose on_error ran another Act goes on from that Act, which may have written.
func (t *Tree) resume(run *Run, e *entry.Entry) {
	run.End = nil
	run.Ended = time.Time{}
	run.Link.Ended = false
	run.answered = e.At
	run.Resumes++
	t.Live[run.ID] = run
	for _, path := range run.FailedSteps() {
		step := run.Steps[path]
		step.State = StepRunning
		step.Deadline = time.Time{}
		step.Worst = nil
		if each, index := run.parent(path); index >= 0 {
			each.Failures--
			each.Active = append(each.Active, index)
		}
		switch {
		case step.cause != nil:
			step.Fault = step.cause
		case step.inner || step.Child != nil:
			step.Fault = nil
		default:
			step.Resumed = true
		}
	}
}

// FailedSteps lists, in order, the paths of the failed steps that lie in no step which ended otherwise.
func (r *Run) FailedSteps() []string {
	var paths []string
	for path := range r.Steps {
		if r.failedRun(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// LateSuccess gives a call whose failure failed the run, and which has since turned out to have happened.
func (r *Run) LateSuccess() *Effect {
	for _, effect := range r.Effects {
		if effect.Late && effect.State == EffectFailed && r.Steps[effect.Step] != nil && r.failedRun(effect.Step) {
			return effect
		}
	}
	return nil
}

// failedRun reports whether a step's failure reached the run. A compensation's never does.
func (r *Run) failedRun(path string) bool {
	step := r.Steps[path]
	if step.State != StepFailed || !step.AsOf.IsZero() {
		return false
	}
	outer := ParentPath(path)
	if outer == "" {
		return true
	}
	// Where an on_error Act has run, it alone decided how the outer step ended.
	return r.failedRun(outer) && (r.Steps[outer].cause == nil || path == outer+HandlerSuffix)
}

// ReliesOn reports whether a failed run, if resumed, would take a step's work as done.
func (r *Run) ReliesOn(path string) bool {
	for at := path; at != ""; at = ParentPath(at) {
		// A step that has been forgotten had no fault.
		if step := r.Steps[at]; step != nil && step.Fault != nil && (at == path || !r.failedRun(at)) {
			return false
		}
	}
	return true
}
