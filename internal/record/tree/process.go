package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/origin"
	"behest/internal/record/entry"
)

// startProcess folds the start of a program, or of an agent where the entry names no step.
func (t *Tree) startProcess(run *Run, e *entry.Entry, process *entry.Process) {
	adds := origin.Named(e.Seq, process.Origins...)
	t.Origins = t.Origins.Union(adds)
	step := run.Steps[e.Step]
	if step == nil {
		run.Attached = e.At
		run.Detached = false
		run.RanUnconfined = run.RanUnconfined || process.Unconfined
		return
	}
	t.programs++
	step.Launch = e.Seq
	step.Launched = e.At
	step.Earlier = len(step.Trail)
	step.Exit = nil
	step.Seen = step.Seen.Union(adds)
	// What it does in a folder reaches the real one even if it is interrupted, so it may have written from its first moment.
	if s := process.Sandbox; s != nil && len(s.Write)+len(s.Direct) > 0 {
		step.Wrote = true
	}
}

func (t *Tree) endProcess(run *Run, a applied) {
	e := a.Entry
	step := run.Steps[e.Step]
	if step == nil {
		run.Detached = true
		return
	}
	t.programs--
	step.Launch = 0
	step.Ran += e.At.Sub(step.Launched)
	if e.State != ProcessWaiting {
		step.Exit = t.values.ending(a)
	}
}

// Programs lists the steps whose programs are running.
func (r *Run) Programs() (paths []string) {
	for path, step := range r.Steps {
		if step.Launch != 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Resumable reports whether the task's own command is now to carry on for an agent that left while it waited.
func (r *Run) Resumable() bool {
	return r.Resume != nil && r.Detached && r.asking+r.deferred == 0 && r.End == nil && !r.Suspended()
}

// Grace is how long an agent has to exit by itself once its run is done, or its grant has stopped.
const Grace = time.Minute

// ProcessesMustEnd reports whether the run's processes are to be ended. An agent that has asked for a renewal may wait for it.
func (r *Run) ProcessesMustEnd(now time.Time) bool {
	if r.Workflow != nil {
		return r.End != nil
	}
	if r.End != nil && r.State() != RunDone {
		return true
	}
	if r.Suspended() && r.Sandbox != nil {
		return true
	}
	last := r.Ended
	if at := r.AbandonAt(); !at.IsZero() {
		last = at.Add(-r.Abandon)
	}
	return !last.IsZero() && now.Sub(last) >= Grace
}
