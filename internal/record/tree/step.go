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
	State string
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
	// Launch is the entry that started a program which still runs, at Launched. The first Earlier beats came before that.
	Launch   int64
	Launched time.Time
	Earlier  int
	// Seen is the origins of all that it has read besides its input, and Exit is how it ended.
	Seen origin.Set
	Exit *entry.Ended
	// Resumed means that a person wants it tried again after its run failed.
	Resumed bool

	// An `each` has begun Begun items, of which Active have not ended and Failures failed.
	Begun, Failures int
	Active          []int
	Worst           *Step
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
	return s.Fault != nil && s.Fault.Kind == act.Doubt && !s.Chooses() && s.Effect != nil && s.Effect.State == Done
}

// Handled is the last part of the path of a step that runs in place of a failed one.
const Handled = ".on_error"

func (t *Tree) applyStep(run *Run, e *entry.Entry, payload any) {
	around, index := run.around(e.Step)
	step := run.Steps[e.Step]
	if step == nil {
		step = &Step{}
		if run.Steps[e.Step] = step; index >= 0 {
			around.Begun, around.Active, around.inner = around.Begun+1, append(around.Active, index), true
		}
	}
	switch p := payload.(type) {
	case *entry.Started:
		switch {
		case around == nil || step.State != "":
		case !p.AsOf.IsZero():
			run.undoing++
		case strings.HasSuffix(e.Step, Handled):
			around.cause = around.Fault
		default:
			around.inner = true
		}
		*step = Step{State: Running, Started: *p, Began: e.At, Stopped: e.At, Late: step.Late}
	case *entry.Admitted:
		id := "act:" + strconv.FormatInt(e.Seq, 10)
		step.Capability = &grant.Link{ID: id, Level: grant.Capability, Grant: p.Grant, Usage: t.Usage(id), Since: e.At}
		step.Trail, step.Effect, step.Seen = nil, nil, origin.Set{}
	case *entry.Ended:
		if e.Kind == entry.StepNoted {
			step.Trail = append(step.Trail, TrailItem{Told: p.Result})
			return
		}
		step.Fault, step.Stopped, step.Trail, step.Request = p.Fault, e.At, nil, nil
		if run.keep(e.Step, step, p); e.Kind == entry.StepEnded {
			t.endStep(run, step, e, p)
		}
	}
}

func (t *Tree) endStep(run *Run, step *Step, e *entry.Entry, ended *entry.Ended) {
	if step.State = e.State; ended.Result != nil {
		step.Result = *ended.Result
	} else if step.Effect != nil && e.State == Done {
		step.Result = origin.Value{V: step.Effect.Result.V, Label: step.Effect.Result.Label.Decided(step.DecidedBy)}
	}
	if ended.Signal != "" {
		t.Signals[ended.Signal] = t.Signals[ended.Signal][1:]
	}
	if !step.AsOf.IsZero() {
		run.undoing, run.Undone = run.undoing-1, append(run.Undone, e.Step)
		run.Undo = slices.DeleteFunc(run.Undo, func(u *entry.Undo) bool { return u.Path == e.Step })
	}
	each, index := run.around(e.Step)
	if index < 0 {
		if e.State == Done {
			run.happen(e.Step[strings.LastIndexByte(e.Step, '.')+1:], e.At)
		}
		return
	}
	each.Active = slices.DeleteFunc(each.Active, func(i int) bool { return i == index })
	if e.State == Failed {
		each.Failures++
		each.Worst = Worse(each.Worst, step)
	}
}

// keep brings the run's compensations up to date with a step's end.
func (r *Run) keep(path string, step *Step, ended *entry.Ended) {
	if ended.Commit {
		r.Undo = slices.DeleteFunc(r.Undo, func(u *entry.Undo) bool { return !apart(u.Path, path) && r.Steps[u.Path] == nil })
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

// apart reports whether two paths lie in different items of one fan-out or loop.
func apart(a, b string) bool {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return strings.LastIndexByte(a[:shared], '[') > strings.LastIndexByte(a[:shared], ']')
}

// Inside reports whether a path lies below a step's. Everything lies below the empty path.
func Inside(path, step string) bool {
	rest, below := strings.CutPrefix(path, step)
	return step == "" || below && rest != "" && (rest[0] == '.' || rest[0] == '[')
}

// Worse is the first of two failed steps, unless only the second is in doubt, or only the first was merely cut short.
func Worse(first, second *Step) *Step {
	if first == nil || first.Fault.Kind != act.Doubt && (second.Fault.Kind == act.Doubt || first.Fault.Code == act.Cancelled) {
		return second
	}
	return first
}

// Around is the path of the step that holds another, or empty.
func Around(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// around finds the step that holds another, and which of its items that is, or -1.
func (r *Run) around(path string) (*Step, int) {
	outer := Around(path)
	index, err := strconv.Atoi(strings.Trim(path[len(outer):], "[]"))
	if err != nil {
		index = -1
	}
	return r.Steps[outer], index
}

// resume puts a failed run back under way. Each step whose failure brought the
// run's own is revived; those that the run had got past stay as they are. So a step
// whose on_error ran another Act goes on from that Act, which may have written.
func (t *Tree) resume(run *Run, e *entry.Entry) {
	run.End, run.Ended, run.Link.Ended, run.answered, t.Live[run.ID] = nil, time.Time{}, false, e.At, run
	for _, path := range run.Culprits() {
		step := run.Steps[path]
		around, index := run.around(path)
		step.State, step.Deadline, step.Worst = Running, time.Time{}, nil
		if index >= 0 {
			around.Failures, around.Active = around.Failures-1, append(around.Active, index)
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
	run.Resumes++
}

// Culprits lists, in order, the failed steps that lie in no step which ended otherwise.
func (r *Run) Culprits() (paths []string) {
	for path := range r.Steps {
		if r.culprit(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// LateCulprit gives a call whose failure failed the run, and which has since turned out to have happened.
func (r *Run) LateCulprit() *Effect {
	for _, effect := range r.Effects {
		if effect.Late && effect.State == Failed && r.Steps[effect.Step] != nil && r.culprit(effect.Step) {
			return effect
		}
	}
	return nil
}

func (r *Run) culprit(path string) bool {
	step, outer := r.Steps[path], Around(path)
	return step.State == Failed && step.AsOf.IsZero() &&
		(outer == "" || r.culprit(outer) && (r.Steps[outer].cause == nil || path == outer+Handled))
}

// ReliesOn reports whether a failed run, if resumed, would take a step's work as done.
func (r *Run) ReliesOn(path string) bool {
	for at := path; at != ""; at = Around(at) {
		if r.Steps[at].Fault != nil && (at == path || !r.culprit(at)) {
			return false
		}
	}
	return true
}
