package tree

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Step is the progress of one step, or of one item of an `each` or a `repeat`.
// Its path is like "pay", "orders[3]" or "orders[3].refund".
type Step struct {
	State StepState
	entry.Started
	// Began is when the present attempt did, and Stopped when it ended or met its fault.
	Began, Stopped time.Time
	Result         origin.Value

	// Capability is nil until it is minted, and for an Act that needs none beyond its one call.
	Capability *grant.Link
	// Trail is what the attempt has done since it was admitted. Effect and Request are the latest of each.
	Trail   []TrailItem
	Effect  *Effect
	Request *Request
	Child   *Run
	// Ran is how long its calls have taken, and Wrote whether it has sent a write.
	Ran   time.Duration
	Wrote bool
	// Late means that a call of this attempt or of an earlier one is [Effect.Late].
	Late bool
	// Launch is the entry that started a program which still runs, at Launched. The first Earlier items of Trail came before that.
	Launch   int64
	Launched time.Time
	Earlier  int
	// Seen is the origins of all that it has read besides its input, and Exit is how it ended.
	Seen origin.Set
	Exit *entry.Ended
	// Uncharged holds the levels of its program or its model.
	Uncharged *Uncharged
	// Resumed means that a person wants it tried again after its run failed.
	Resumed bool

	// An `each` has begun Begun items, of which Active have not ended and Failures failed.
	Begun, Failures int
	Active          []int
	// Worst is the failed item whose fault the whole would end with.
	Worst *Step
	// inner is set once a step inside it has begun or been skipped.
	inner bool
	// cause is the fault for which another Act was run in its place.
	cause *act.Fault
}

// TrailItem is one thing that an invocation did: a call, a request, or else a use of one of Behest's own tools.
type TrailItem struct {
	Effect  *Effect
	Request *Request
	Told    *origin.Value
}

// SettledSince reports whether the step's one call, which left it in doubt, has since been settled as done.
func (s *Step) SettledSince() bool {
	return s.Fault != nil && s.Fault.Kind == act.Doubt && !s.Chooses() && s.Effect != nil && s.Effect.State == EffectDone
}

func (t *Tree) applyStep(run *Run, e *entry.Entry, payload any) {
	parent, index := run.parent(e.Step)
	step := run.Steps[e.Step]
	if step == nil {
		step = &Step{}
		run.Steps[e.Step] = step
		if index >= 0 {
			parent.Begun++
			parent.Active = append(parent.Active, index)
			parent.inner = true
		}
	}
	switch p := payload.(type) {
	case *entry.Started:
		if parent != nil && step.State == "" {
			run.noteFirstStart(parent, e.Step, p)
		}
		*step = Step{State: StepRunning, Started: *p, Began: e.At, Stopped: e.At, Late: step.Late}
	case *entry.Admitted:
		id := "act:" + strconv.FormatInt(e.Seq, 10)
		step.Capability = &grant.Link{ID: id, Level: grant.Capability, Grant: p.Grant, Usage: t.Usage(id), Since: e.At}
		// Whatever came before was its judge's.
		step.Trail = nil
		step.Effect = nil
		step.Seen = origin.Set{}
	case *entry.Ended:
		if e.Kind == entry.StepNoted {
			step.Trail = append(step.Trail, TrailItem{Told: p.Result})
			return
		}
		step.Fault = p.Fault
		step.Stopped = e.At
		step.Trail = nil
		step.Request = nil
		run.updateUndo(e.Step, step, p)
		if e.Kind == entry.StepEnded {
			t.endStep(run, step, e, p)
		}
	}
}

// noteFirstStart notes what a step is to its parent: its compensation, its on_error Act, or one of its own steps.
func (r *Run) noteFirstStart(parent *Step, path string, started *entry.Started) {
	switch {
	case !started.AsOf.IsZero():
		r.undoing++
	case strings.HasSuffix(path, HandlerSuffix):
		parent.cause = parent.Fault
	default:
		parent.inner = true
	}
}

func (t *Tree) endStep(run *Run, step *Step, e *entry.Entry, ended *entry.Ended) {
	step.State = StepState(e.State)
	if ended.Result != nil {
		step.Result = *ended.Result
	} else if step.Effect != nil && step.State == StepDone {
		step.Result = origin.Value{V: step.Effect.Result.V, Label: step.Effect.Result.Label.Decided(step.DecidedBy)}
	}
	if ended.Signal != "" {
		t.Signals[ended.Signal] = t.Signals[ended.Signal][1:]
	}
	if !step.AsOf.IsZero() {
		run.undoing--
		run.Undone = append(run.Undone, e.Step)
		run.Undo = slices.DeleteFunc(run.Undo, func(u *entry.Undo) bool { return u.Path == e.Step })
	}
	each, index := run.parent(e.Step)
	if index < 0 {
		if step.State == StepDone {
			name := e.Step[strings.LastIndexByte(e.Step, '.')+1:]
			run.noteEvent(name, e.At)
		}
		return
	}
	each.Active = slices.DeleteFunc(each.Active, func(i int) bool { return i == index })
	if step.State == StepFailed {
		each.Failures++
		each.Worst = ReportedFailure(each.Worst, step)
	}
}

// updateUndo brings the run's compensations up to date with a step's end.
func (r *Run) updateUndo(path string, step *Step, ended *entry.Ended) {
	if ended.Commit {
		r.Undo = slices.DeleteFunc(r.Undo, func(u *entry.Undo) bool {
			started := r.Steps[u.Path] != nil
			return !started && !inDifferentItems(u.Path, path)
		})
	}
	if ended.Undo == nil {
		return
	}
	if step.inner {
		// A group's own compensation stands for those of its steps.
		r.Undo = slices.DeleteFunc(r.Undo, func(u *entry.Undo) bool { return Inside(u.Path, path) })
	}
	r.Undo = append(r.Undo, ended.Undo)
}

// ReportedFailure picks, of two failed steps, the one whose fault is reported. That is the first, unless
// only the second is in doubt, or the first was merely cut short. First may be nil.
func ReportedFailure(first, second *Step) *Step {
	switch {
	case first == nil:
		return second
	case first.Fault.Kind == act.Doubt:
		return first
	case second.Fault.Kind == act.Doubt || first.Fault.Code == act.Cancelled:
		return second
	}
	return first
}
