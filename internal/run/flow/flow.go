// Package flow says what a workflow does next. [Next] reads a run's state and
// gives moves; the caller records them and asks again, until there are none.
package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Move is an entry to append or, where it has no Kind, work for the caller: a [*Call],
// a [*Turn], a [*Launch], a [*Tend], a [*Spawn], an [*entry.Asked], or a [*tree.Request] to withdraw.
type Move struct {
	entry.Subject
	Payload any
	// End gives the move that ends the step, for work that comes to an end with no entry of its own.
	End func(*entry.Ended) Move
}

// Call is a call that an invocation makes.
type Call struct {
	Op   string
	Args origin.Value
}

// Turn is an invocation that is ready for its judge, its capability, or its model's next move.
type Turn struct{ Contract *act.Contract }

// Spawn is a child run to start: a Task's file, or Steps that were proposed under a Plan.
type Spawn struct {
	*act.Step
	Input, Proposed origin.Value
	entry.Child
}

type walker struct {
	tree  *tree.Tree
	run   *tree.Run
	now   time.Time
	moves []Move
	wake  time.Time
	// taken counts the signals that these moves take, by name.
	taken map[string]int
}

// place is a step of the workflow at one path of one run.
type place struct {
	*act.Step
	path  string
	scope *scope
	bounds
}

// bounds is what a step has from those around it.
type bounds struct {
	deadline time.Time
	// stop ends all but calls in flight or in doubt. Halt, set when a sibling has failed, ends only waits for time or a signal.
	stop *act.Fault
	halt bool
	// undo is set in a compensation.
	undo *entry.Undo
}

// Next gives every move that can be made now, and when time alone will make another.
// Its cost follows the steps under way, not those that have ended.
func Next(t *tree.Tree, run *tree.Run, now time.Time) ([]Move, time.Time) {
	w := &walker{tree: t, run: run, now: now, taken: map[string]int{}}
	if run.End != nil {
		return nil, w.wake
	}
	input := origin.Value{V: run.Grant.Input, Label: cmp.Or(run.Origins, &origin.Label{Own: run.Author})}
	root := place{Step: run.Workflow.Root, scope: &scope{vars: map[string]origin.Value{"input": input}, decidedBy: run.DecidedBy}}
	if run.Resumes == 0 {
		root.bounds = w.bound(root, run.Deadline)
	}
	if run.Stopping != nil {
		root.stop = &act.Fault{Kind: act.Failure, Code: act.Cancelled, Message: "the run was cancelled"}
	}
	ended := w.group(root)
	if ended != nil && ended.Fault == nil && run.Stopping != nil {
		ended = &entry.Ended{Fault: root.stop}
	}
	switch {
	case ended == nil || !w.undone(root, ended.Fault):
	case run.Stopping != nil:
		w.add(w.move(entry.RunEnded, "", run.StopAs, &entry.Ended{Fault: ended.Fault, Note: run.Stopping.Note}))
	case ended.Fault != nil:
		w.add(w.move(entry.RunEnded, "", tree.Failed, ended))
	default:
		w.add(w.move(entry.RunEnded, "", tree.Done, ended))
	}
	// A commit discards compensations that later moves may be about, so those are worked out afresh.
	for i, move := range w.moves {
		if ended, ok := move.Payload.(*entry.Ended); ok && ended.Commit {
			return w.moves[:i+1], w.wake
		}
	}
	return w.moves, w.wake
}

func (w *walker) move(kind entry.Kind, path, state string, payload any) Move {
	m := Move{Subject: entry.Subject{Kind: kind, Run: w.run.ID, Step: path, State: state}, Payload: payload}
	if ended, ok := payload.(*entry.Ended); ok && ended.Fault != nil && path != "" {
		m.Fault = ended.Fault.Kind
	}
	return m
}

func (w *walker) add(m Move) { w.moves = append(w.moves, m) }

// reached reports whether a time has come, and if not has the run woken then.
func (w *walker) reached(at time.Time) bool {
	if w.now.Before(at) {
		w.wake = grant.Earliest(w.wake, at)
	}
	return !at.IsZero() && !w.now.Before(at)
}

// bound gives the bounds inside a step that has a deadline.
func (w *walker) bound(p place, deadline time.Time) bounds {
	if p.deadline = deadline; p.stop == nil && w.reached(deadline) {
		p.stop = &act.Fault{Kind: act.Failure, Code: act.Timeout, Message: "its timeout has passed", Step: p.path}
	}
	return p.bounds
}

// step moves a step on, and returns its state if it has ended.
func (w *walker) step(p place) *tree.Step {
	state := w.run.Steps[p.path]
	switch {
	case state == nil:
		w.start(p, 0)
	case state.State != tree.Running:
		return state
	case state.Fault != nil:
		w.recover(p, state)
	default:
		inner := place{p.Step, p.path, &scope{parent: p.scope, decidedBy: state.DecidedBy}, w.bound(p, state.Deadline)}
		ended, work := w.work(inner, state)
		if work != nil {
			move := w.move("", p.path, "", work)
			move.End = func(ended *entry.Ended) Move { return w.finish(p, state, ended) }
			w.add(move)
		} else if ended != nil && (!p.Composite() || w.undone(inner, ended.Fault)) {
			w.add(w.finish(p, state, ended))
		}
	}
	return nil
}

// work gives a running step's end, or work for the caller, or neither while it waits.
func (w *walker) work(p place, state *tree.Step) (*entry.Ended, any) {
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

func (w *walker) start(p place, attempt int) {
	started := &entry.Started{DecidedBy: p.scope.decided(), Attempt: attempt, Deadline: p.deadline, Undoable: p.Compensate != nil, Signal: p.Signal, Recorded: p.Recorded}
	if p.Timeout > 0 {
		started.Deadline = grant.Earliest(p.deadline, w.now.Add(p.Timeout))
	}
	for _, name := range p.Needs {
		asked := slices.ContainsFunc(p.If.Refs(), func(r expr.Ref) bool { return r.Key(0) == name })
		if !asked && w.find(p.scope, name).State == tree.Skipped {
			w.add(w.skip(p, "it needs "+name+", which was skipped"))
			return
		}
	}
	var err error
	if p.If != nil {
		values := w.values(p.scope, p.If.Refs())
		var holds bool
		if holds, err = p.If.Holds(values.Vars); err == nil && !holds {
			w.add(w.skip(p, "its condition is false"))
			return
		}
		started.DecidedBy = started.DecidedBy.Union(values.Read(p.If.Refs()).Influence())
	}
	contract := w.run.Workflow.Contract(p.Step)
	if contract != nil {
		if started.Act, started.Version, started.Lifetime = contract.Name, contract.Version, contract.Lifetime; contract.Model != nil {
			started.Model = contract.Model.Connector
		}
		started.Program = contract.Program != nil
	}
	if err == nil {
		err = w.prepare(p, started)
	}
	if err != nil {
		if name := w.missing(p.scope, slices.Concat(p.If.Refs(), p.Each.Refs(), p.With.Refs(), p.Sleep.Refs())); name != "" {
			w.add(w.skip(p, "it reads "+name+", which was skipped"))
			return
		}
		started.Input, started.Fault = origin.Value{}, failure(p, err)
	} else if p.Act != "" && started.Fault == nil {
		started.Fault = contract.Admit(started.Input, w.envelope(started).Vars)
	}
	move := w.move(entry.StepStarted, p.path, "", started)
	if p.Act != "" {
		move.Act, move.Version = started.Act, started.Version
	}
	if started.Fault != nil {
		started.Fault.Step, move.Fault = p.path, started.Fault.Kind
	} else if p.Act != "" && contract.Judge != nil {
		move.State = tree.Judging
	}
	w.add(move)
}

// prepare computes what a step starts with.
func (w *walker) prepare(p place, started *entry.Started) (err error) {
	switch {
	case p.undo != nil:
		started.Input, started.AsOf = p.undo.Input, p.undo.AsOf
		if p.undo.Fault != nil {
			started.Fault = new(*p.undo.Fault)
		}
	case p.Each != nil:
		started.Input, err = w.fill(p.scope, p.Each)
		if items, ok := started.Input.V.([]any); err == nil && (!ok || len(items) > act.MaxItems) {
			err = fmt.Errorf("each needs a list of at most %d items, not %s", act.MaxItems, value.Brief(started.Input.V))
		}
	case p.Sleep != nil:
		var length origin.Value
		if length, err = w.fill(p.scope, p.Sleep); err == nil {
			started.Until, err = value.ParseEnd(expr.AsText(length.V), w.now)
		}
	case p.Act != "" || p.Task != "" || p.Plan != nil:
		if started.Input, err = w.fill(p.scope, p.With); err == nil && value.Kind(started.Input.V) != "an object" {
			err = fmt.Errorf("with needs an object, not %s", value.Brief(started.Input.V))
		}
	}
	if p.Act != "" && err == nil && started.Fault == nil {
		started.Input = w.run.Workflow.Acts[p.Act].WithDefaults(started.Input, w.run.Author)
	}
	return err
}
