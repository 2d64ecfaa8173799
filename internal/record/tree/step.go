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
	// Began is when the present attempt did, and Stopped when it ended or met its fault.
	Began, Stopped time.Time
	// Effect is the attempt's latest call.
	Effect *Effect
	// inputEntry began the attempt. ResultEntry holds the step's result, which is also in result if it is short.
	inputEntry, resultEntry int64
	result                  string
	*stepDetails
}

// stepDetails is the rest of a [Step]. Steps that have ended share theirs: see share.go.
type stepDetails struct {
	stepFacts
	// Trail is what the attempt has done since it was admitted.
	Trail []TrailItem
	// Active holds the items of an `each` that have begun and not ended.
	Active []int

	isShared bool
}

// stepFacts is the part of the details that can be compared.
type stepFacts struct {
	State StepState
	// Started lacks its input.
	entry.Started

	// Capability is nil until it is minted, once the step is done, and for an Act that needs none beyond its one call.
	Capability *grant.Link
	// Request is the attempt's latest.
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
	Exit *Ending
	// Uncharged holds the levels of its program or its model.
	Uncharged *Uncharged
	// Resumed means that a person wants it tried again after its run failed.
	Resumed bool

	// An `each` has begun Begun items, of which Failures failed.
	Begun, Failures int
	// Worst is the failed item whose fault the whole would end with.
	Worst *Step
	// inner is set once a step inside it has begun or been skipped.
	inner bool
	// asked means that the attempt has had a request.
	asked bool
	// cause is the fault for which another Act was run in its place.
	cause *act.Fault
	// resultPart says where in its entry the result is.
	resultPart part
	values     *values
}

// Unstarted gives the state of a step that has not begun.
func Unstarted() *Step { return &Step{stepDetails: &stepDetails{}} }

// Input reads what the attempt began with.
func (s *Step) Input() origin.Value {
	return s.values.labelled(Key{entry: s.inputEntry, part: partInput}, "")
}

// ReleaseInput says that the input is unlikely to be read again.
func (s *Step) ReleaseInput() { s.values.cache.Remove(Key{entry: s.inputEntry, part: partInput}) }

// Started reads the start of the attempt, with the fault that it has now.
func (s *Step) Started() *entry.Started {
	started := s.stepFacts.Started
	started.Input = s.Input()
	return &started
}

// Result reads the step's result, which is empty if it has none.
func (s *Step) Result() origin.Value {
	result := s.values.labelled(Key{entry: s.resultEntry, part: s.resultPart}, s.result)
	if s.resultPart == partFields {
		result.Label = result.Label.Decided(s.DecidedBy)
	}
	return result
}

// TrailItem is one thing that an invocation did: a call, a request, or else a use of one of Behest's own tools.
type TrailItem struct {
	Effect  *Effect
	Request *Request
	Told    *Value
}

// SettledSince reports whether the step's one call, which left it in doubt, has since been settled as done.
func (s *Step) SettledSince() bool {
	return s.Fault != nil && s.Fault.Kind == act.Doubt && !s.Chooses() && s.Effect != nil && s.Effect.State == EffectDone
}

func (t *Tree) applyStep(run *Run, a applied) {
	e := a.Entry
	parent, index := run.parent(e.Step)
	t.editStep(parent)
	defer t.shareStep(parent)
	step := run.Steps[e.Step]
	if step == nil {
		step = Unstarted()
		step.values = t.values
		t.bytes += stepBytes + detailsBytes
		run.Steps[e.Step] = step
		if run.For == nil {
			run.noteInside(e.Step, e.Step)
		}
		if index >= 0 {
			parent.Begun++
			parent.Active = append(parent.Active, index)
			parent.inner = true
		}
	}
	switch p := a.payload.(type) {
	case *entry.Started:
		if parent != nil && step.State == "" {
			run.noteFirstStart(parent, e.Step, p)
		}
		facts := stepFacts{State: StepRunning, Started: *p, Late: step.Late, values: t.values}
		facts.Input = origin.Value{}
		*step = Step{Began: e.At, Stopped: e.At, inputEntry: e.Seq, stepDetails: &stepDetails{stepFacts: facts}}
		t.values.keep(a, partInput)
	case *entry.Admitted:
		id := "act:" + strconv.FormatInt(e.Seq, 10)
		step.Capability = &grant.Link{ID: id, Level: grant.Capability, Grant: p.Grant, Usage: t.Usage(id), Since: e.At}
		// Whatever came before was its judge's.
		step.Trail = nil
		step.Effect = nil
		step.Seen = origin.Set{}
	case *entry.Ended:
		if e.Kind == entry.StepNoted {
			step.Trail = append(step.Trail, TrailItem{Told: new(t.values.refer(a, partResult))})
			t.bytes += itemBytes
			return
		}
		step.Fault = p.Fault
		step.Stopped = e.At
		t.endTrail(step)
		step.Request = nil
		t.updateUndo(run, step, a, p)
		if e.Kind == entry.StepEnded {
			t.endStep(run, step, a, p)
		}
	}
}

// endTrail lets go of what a model or a program was given, since only its own attempt reads that.
func (t *Tree) endTrail(step *Step) {
	for _, item := range step.Trail {
		if item.Told != nil {
			t.values.cache.Remove(item.Told.key())
		}
		if item.Effect != nil && step.Chooses() {
			t.values.cache.Remove(item.Effect.resultKey())
			t.bytes -= len(item.Effect.result)
			item.Effect.result = ""
		}
	}
	step.Trail = nil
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

func (t *Tree) endStep(run *Run, step *Step, a applied, ended *entry.Ended) {
	e := a.Entry
	step.State = StepState(e.State)
	step.Exit = nil
	step.ReleaseInput()
	if ended.Result != nil {
		step.resultEntry = e.Seq
		step.resultPart = partResult
		step.result = t.values.keepResult(a, partResult)
		t.bytes += len(step.result)
	} else if step.Effect != nil && step.State == StepDone {
		step.resultEntry = step.Effect.ResultEntry
		step.resultPart = partFields
		step.result = step.Effect.result
	}
	if ended.Signal != "" {
		t.Signals[ended.Signal] = t.Signals[ended.Signal][1:]
	}
	if !step.AsOf.IsZero() {
		run.undoing--
		run.Undone = append(run.Undone, e.Step)
		run.Undo.removeInside(ParentPath(e.Step), func(u *Undo) bool { return u.Path == e.Step })
	}
	if step.State == StepDone {
		t.noteDone(run, e.Step)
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
func (t *Tree) updateUndo(r *Run, step *Step, a applied, ended *entry.Ended) {
	path := a.Step
	if ended.Commit {
		r.Undo.commit(path, func(u *Undo) bool { return r.Steps[u.Path] != nil })
	}
	if ended.Undo == nil {
		return
	}
	if step.inner {
		// A group's own compensation stands for those of its steps.
		r.Undo.removeInside(path, func(*Undo) bool { return true })
	}
	left := ended.Undo
	undo := &Undo{Path: left.Path, Act: left.Act, Input: t.values.refer(a, partUndo), Fault: left.Fault, AsOf: left.AsOf}
	r.Undo.add(undo)
	t.bytes += undoBytes + len(undo.Input.inline)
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
