package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/origin"
	"behest/internal/record/entry"
)

// applyProcess folds the start or the end of an agent's process, or of a program's.
func (t *Tree) applyProcess(run *Run, e *entry.Entry, payload any) {
	step := run.Steps[e.Step]
	started, begins := payload.(*entry.Process)
	if begins {
		t.Origins = t.Origins.Union(origin.Named(e.Seq, started.Origins...))
	}
	switch {
	case step == nil && begins:
		run.Attached, run.Detached, run.Loose = e.At, false, run.Loose || started.Unconfined
	case step == nil:
		run.Detached = true
	case begins:
		t.programs++
		step.Launch, step.Launched, step.Earlier, step.Exit = e.Seq, e.At, len(step.Trail), nil
		step.Seen = step.Seen.Union(origin.Named(e.Seq, started.Origins...))
		// What it does in a folder passes no gate, so it may have written from its first moment.
		step.Wrote = step.Wrote || started.Sandbox != nil && started.Sandbox.Write != nil
	default:
		t.programs--
		if step.Launch, step.Ran = 0, step.Ran+e.At.Sub(step.Launched); e.State != Waiting {
			step.Exit = payload.(*entry.Ended)
		}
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

// Outlived reports whether the run's processes are to be ended. An agent that has asked for a renewal may wait for it.
func (r *Run) Outlived(now time.Time) bool {
	if r.Workflow != nil || r.End != nil && r.State() != Done {
		return r.End != nil
	} else if r.Suspended() && r.Sandbox != nil {
		return true
	}
	last := r.Ended
	if at := r.AbandonAt(); !at.IsZero() {
		last = at.Add(-r.Abandon)
	}
	return !last.IsZero() && now.Sub(last) >= Grace
}
