package flow

import (
	"fmt"
	"time"

	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// maxBackoff is where the wait between attempts stops doubling.
const maxBackoff = time.Hour

// interruptions is how often a program is started again because Behest stopped.
const interruptions = 3

func failure(p place, err error) *act.Fault {
	return &act.Fault{Kind: act.Failure, Message: fmt.Sprintf("%s: %v", p.Line, err), Step: p.path}
}

// recover deals with a step's fault: by its own compensation, another attempt, or its on_error.
func (w *walker) recover(p place, state *tree.Step) {
	fault := state.Fault
	request := state.Request
	handler := p.Handler(fault)
	end, final := endsAtOnce(p, state, fault)
	retry := hasAttemptLeft(p, state, fault)
	switch {
	case fault.Code == act.Compensate:
		w.compensateDoubt(p, state)
	case request != nil && request.State == tree.RequestOpen:
		if p.stop != nil {
			w.add(w.work(p.path, &Withdraw{Request: request}))
		}
	case handler.Step != nil && w.run.Steps[p.path+tree.HandlerSuffix] != nil:
		w.handle(p, state)
	case final && (request == nil || p.stop != nil):
		w.add(w.endStep(p.path, end, &entry.Ended{Fault: fault}))
	case request != nil:
		w.followAnswer(p, state)
	case retry && !mayRepeatWrite(state):
		if state.Resumed || w.reached(state.Stopped.Add(backoff(p.Backoff, state.Attempt))) {
			w.start(p, state.Attempt+1)
		}
	case handler.Step != nil && !retry:
		w.handle(p, state)
	default:
		w.add(w.work(p.path, &Ask{Asked: whatNow(p, state)}))
	}
}

// endsAtOnce gives the state in which a fault ends its step, if nothing else is to be tried first.
func endsAtOnce(p place, state *tree.Step, fault *act.Fault) (tree.StepState, bool) {
	switch {
	case fault.Code == act.Compensate:
		return "", false
	case p.stop != nil || (fault.Code == act.Cancelled && !state.Resumed):
		return tree.StepFailed, true
	case hasAttemptLeft(p, state, fault):
		return "", false
	}
	switch p.Handler(fault).Do {
	case act.DoSkip:
		return tree.StepSkipped, true
	case act.DoFail:
		return tree.StepFailed, true
	}
	return "", false
}

func hasAttemptLeft(p place, state *tree.Step, fault *act.Fault) bool {
	if state.Resumed {
		return true
	}
	if fault.Code == act.Interrupted && state.Attempt < p.Attempts+interruptions {
		return true
	}
	return fault.Kind == act.Failure && fault.Code != act.Cancelled && state.Attempt+1 < p.Attempts && !p.siblingFailed
}

// mayRepeatWrite reports whether the step sent a write that may have happened, so that only a person may try it again.
// A call that has simply failed may be made again.
func mayRepeatWrite(state *tree.Step) bool {
	if state.Late {
		return true
	}
	return state.Wrote && (state.Chooses() || state.Effect.State != tree.EffectFailed || state.Effect.Unproven)
}

// backoff is the wait after an attempt. It doubles from first up to [maxBackoff], unless first is longer than that.
func backoff(first time.Duration, attempt int) time.Duration {
	if first >= maxBackoff {
		return first
	}
	return min(first<<min(attempt, 12), maxBackoff)
}

// followAnswer does what a person chose in answer to [whatNow]. With no answer, the step fails.
func (w *walker) followAnswer(p place, state *tree.Step) {
	switch state.Request.Last().Value {
	case act.DoRetry:
		w.start(p, state.Attempt+1)
	case act.DoSkip:
		w.add(w.endStep(p.path, tree.StepSkipped, &entry.Ended{Fault: state.Fault}))
	default:
		w.add(w.endStep(p.path, tree.StepFailed, &entry.Ended{Fault: state.Fault}))
	}
}

// whatNow asks a person how a step is to go on from its fault.
func whatNow(p place, state *tree.Step) *entry.Asked {
	fault := state.Fault
	asked := &entry.Asked{
		Kind:     entry.AskQuestion,
		Question: fmt.Sprintf("Step %s ended in %s: %s. What now?", p.path, fault.Kind, fault.Message),
		Choices:  []string{act.DoRetry, act.DoSkip, act.DoFail},
	}
	switch {
	case p.Composite():
		asked.Choices = []string{act.DoSkip, act.DoFail}
	case p.undo != nil:
		asked.Choices = []string{act.DoRetry, act.DoSkip}
	}
	if mayRepeatWrite(state) {
		asked.Question += " It has already sent a write, which a retry may repeat."
	}
	if state.Late || state.SettledSince() {
		asked.Question += " Its call has since turned out to have happened."
	} else if fault.Kind == act.Doubt && p.undo == nil {
		asked.Question += " If that write did happen, skip."
	}
	return asked
}

// handle runs another Act in a failed step's place.
func (w *walker) handle(p place, state *tree.Step) {
	fault := state.Fault
	cause := origin.Value{V: fault.Value(), Label: w.everything()}
	inner := &scope{
		parent:    p.scope,
		vars:      map[string]origin.Value{"error": cause},
		decidedBy: state.DecidedBy.Union(cause.Label.Own),
	}
	other := w.step(p.inner(p.Handler(fault).Step, p.path+tree.HandlerSuffix, inner))
	if other == nil {
		return
	}
	// The step keeps its own fault, which is what chose the handler. Only a doubt replaces it.
	ended := &entry.Ended{Fault: new(*fault)}
	switch {
	case other.State == tree.StepDone:
		ended.Result = new(other.Result())
	case other.State == tree.StepFailed && other.Fault.Kind == act.Doubt:
		ended.Fault = other.Fault
	case other.Fault != nil:
		ended.Fault.Message += "; and its on_error: " + other.Fault.Message
	}
	w.add(w.endStep(p.path, other.State, ended))
}
