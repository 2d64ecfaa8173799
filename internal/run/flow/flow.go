// Package flow says what a workflow does next. [Next] reads a run's state and
// gives moves; the caller makes them and asks again, until there are none.
//
// It does no I/O and reads no clock, so a replay gets the same moves from the same entries.
// Their order, and the words of their faults, are therefore part of what a ledger stores.
package flow

import (
	"cmp"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// walker is one call of [Next] under way.
type walker struct {
	tree  *tree.Tree
	run   *tree.Run
	now   time.Time
	moves []Move
	wake  time.Time
	// taken counts the signals that these moves take, by name.
	taken map[string]int
	// part bounds the walk. Held is the memory of the moves' values, and cut says that the walk has stopped short.
	part Part
	held int
	cut  bool
}

// place is a step of the workflow at one path of one run.
type place struct {
	*act.Step
	path  string
	scope *scope
	// resultUnused means that nothing reads the step's result, or passes it on.
	resultUnused bool
	bounds
}

// bounds is what a step has from those around it.
type bounds struct {
	deadline time.Time
	// stop is a cancellation or a timeout. It ends all but calls in flight or in doubt.
	stop *act.Fault
	// siblingFailed ends only waits for time or a signal.
	siblingFailed bool
	// undo is set in a compensation.
	undo *tree.Undo
}

// inner is the place of a step that runs within p's bounds.
func (p place) inner(step *act.Step, path string, s *scope) place {
	return place{Step: step, path: path, scope: s, bounds: p.bounds}
}

// waitsEnd reports whether a wait for time or a signal is to be cut short.
func (b bounds) waitsEnd() bool { return b.stop != nil || b.siblingFailed }

// cutShort is the fault of such a wait.
func (b bounds) cutShort() *act.Fault {
	if b.stop != nil {
		return b.stop
	}
	return &act.Fault{Kind: act.Failure, Code: act.Cancelled, Message: "it was cut short, since another step failed"}
}

// Next gives every move that can be made now, and when time alone will make another.
// Its cost follows the steps under way, not those that have ended. It gives none if the tree fails to read a value.
func Next(t *tree.Tree, run *tree.Run, now time.Time) ([]Move, time.Time) {
	moves, wake, _ := NextPart(t, run, now, Part{})
	return moves, wake
}

// Part has [NextPart] work out only some moves, since each may take a while and much memory.
type Part struct {
	// Tried holds the steps whose moves have been made in this very state, and added no entry.
	Tried map[string]bool
	// Enough is asked before each step, given how many moves there are and the bytes of memory that their values take.
	Enough func(moves, memory int) bool
}

// NextPart gives the first of the moves that [Next] would, less those that were tried. Cut means that there may be more.
func NextPart(t *tree.Tree, run *tree.Run, now time.Time, part Part) (moves []Move, wake time.Time, cut bool) {
	if run.End != nil {
		return nil, time.Time{}, false
	}
	w := &walker{tree: t, run: run, now: now, taken: map[string]int{}, part: part}
	root := w.root()
	if ended := w.group(root); ended != nil {
		w.finishRun(root, ended)
	}
	if t.Err() != nil {
		return nil, time.Time{}, false
	}
	// A commit discards compensations that later moves may be about, so those are worked out afresh.
	for i, move := range w.moves {
		if ended, ok := move.Payload().(*entry.Ended); ok && ended.Commit {
			return w.moves[:i+1], w.wake, w.cut
		}
	}
	return w.moves, w.wake, w.cut
}

// root is the group of the task's own steps.
func (w *walker) root() place {
	input := origin.Value{V: w.run.Grant.Input, Label: cmp.Or(w.run.Origins, w.authored())}
	root := place{
		Step:  w.run.Workflow.Root,
		scope: &scope{vars: map[string]origin.Value{"input": input}, decidedBy: w.run.DecidedBy},
	}
	if w.run.Resumes == 0 {
		root.bounds = w.withDeadline(root, w.run.Deadline)
	}
	if w.run.Stopping != nil {
		root.stop = &act.Fault{Kind: act.Failure, Code: act.Cancelled, Message: "the run was cancelled"}
	}
	return root
}

// finishRun ends a run whose steps have all settled, once it has compensated.
func (w *walker) finishRun(root place, ended *entry.Ended) {
	stopping := w.run.Stopping
	fault := ended.Fault
	if fault == nil && stopping != nil {
		fault = root.stop
	}
	if !w.compensateAll(root, fault) {
		return
	}
	switch {
	case stopping != nil:
		w.add(w.endRun(w.run.StopAs, &entry.Ended{Fault: fault, Note: stopping.Note}))
	case fault != nil:
		w.add(w.endRun(tree.RunFailed, ended))
	default:
		w.add(w.endRun(tree.RunDone, ended))
	}
}

// reached reports whether a time has come, and if not has the run woken then. The zero time never comes.
func (w *walker) reached(at time.Time) bool {
	if at.IsZero() {
		return false
	}
	if w.now.Before(at) {
		w.wake = grant.Earliest(w.wake, at)
		return false
	}
	return true
}

// withDeadline gives the bounds inside a step that has a deadline.
func (w *walker) withDeadline(p place, deadline time.Time) bounds {
	b := p.bounds
	b.deadline = deadline
	if b.stop == nil && w.reached(deadline) {
		b.stop = &act.Fault{Kind: act.Failure, Code: act.Timeout, Message: "its timeout has passed", Step: p.path}
	}
	return b
}

// step moves a step on, and returns its state if it has ended.
func (w *walker) step(p place) *tree.Step {
	state := w.run.Steps[p.path]
	switch {
	case state != nil && state.State != tree.StepRunning:
		return state
	case w.part.Tried[p.path] || w.hasEnough():
	case state == nil:
		w.start(p, 0)
	case state.Fault != nil:
		w.recover(p, state)
	default:
		w.advance(p, state)
	}
	return nil
}

// hasEnough reports whether the walk is to work out no further move.
func (w *walker) hasEnough() bool {
	if !w.cut && w.part.Enough != nil {
		w.cut = w.part.Enough(len(w.moves), w.held)
	}
	return w.cut
}

// advance moves on a step that is running, and has met no fault.
func (w *walker) advance(p place, state *tree.Step) {
	inner := p
	inner.scope = &scope{parent: p.scope, decidedBy: state.DecidedBy}
	inner.bounds = w.withDeadline(p, state.Deadline)
	ended, work := w.progress(inner, state)
	if work != nil {
		move := w.work(p.path, work)
		move.End = func(ended *entry.Ended) Move { return w.finish(p, state, ended) }
		w.add(move)
		return
	}
	if ended == nil {
		return
	}
	if p.Composite() && !w.compensateAll(inner, ended.Fault) {
		return
	}
	w.add(w.finish(p, state, ended))
}

// progress gives a running step's end, or work for the caller, or neither while it waits.
func (w *walker) progress(p place, state *tree.Step) (*entry.Ended, Work) {
	switch {
	case p.Each != nil:
		return w.each(p, state), nil
	case p.Repeat != nil:
		return w.repeat(p, state), nil
	case p.Steps != nil:
		return w.group(p), nil
	case p.Sleep != nil || p.Signal != "":
		return w.wait(p, state), nil
	case p.Task != "" || p.Plan != nil:
		return w.child(p, state)
	}
	return w.invoke(p, state)
}

// finish checks a step's result against its contract, and ends the step or leaves it with a fault for [walker.recover].
func (w *walker) finish(p place, state *tree.Step, ended *entry.Ended) Move {
	if ended.Note != "" {
		return w.skip(p, ended.Note)
	}
	gaveResult := ended.Fault == nil
	result := ended.Result
	if gaveResult && result == nil {
		result = new(state.Effect.Result())
	}
	if gaveResult && p.Act != "" {
		ended.Fault = w.run.Workflow.Contract(p.Step).Accept(result.V, w.envelope(state.Started()).Vars)
	}
	// What was done needs undoing, even where the step then failed.
	if p.Compensate != nil && (gaveResult || leavesWork(state, ended.Fault)) {
		ended.Undo = w.undoOf(p, state, result)
	}
	if ended.Fault == nil {
		ended.Commit = p.Commit
		return w.endStep(p.path, tree.StepDone, ended)
	}

	ended.Result = nil
	ended.Fault = new(*ended.Fault) // Other steps may share the fault.
	if ended.Fault.Step == "" {
		ended.Fault.Step = p.path
	}
	if end, final := endsAtOnce(p, state, ended.Fault); final {
		return w.endStep(p.path, end, ended)
	}
	return w.record(entry.StepFaulted, p.path, ended)
}
