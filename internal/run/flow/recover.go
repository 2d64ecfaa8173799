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

func (w *walker) skip(p place, why string) Move {
	return w.move(entry.StepEnded, p.path, tree.Skipped, &entry.Ended{Note: why})
}

// finish checks a step's result against its contract, and ends the step or leaves it with a fault for [walker.recover].
func (w *walker) finish(p place, state *tree.Step, ended *entry.Ended) Move {
	if ended.Note != "" {
		return w.skip(p, ended.Note)
	}
	result, gave := ended.Result, ended.Fault == nil
	if result == nil && gave {
		result = &state.Effect.Result
	}
	if contract := w.run.Workflow.Contract(p.Step); gave && p.Act != "" {
		ended.Fault = contract.Accept(result.V, w.envelope(&state.Started).Vars)
	}
	// What was done needs undoing, even where the step then failed.
	if p.Compensate != nil && (gave || state.Wrote && state.Chooses() && ended.Fault.Kind != act.Doubt || ended.Fault.Code == act.Compensate) {
		ended.Undo = w.undoOf(p, state, result)
	}
	if ended.Fault == nil {
		ended.Commit = p.Commit
		return w.move(entry.StepEnded, p.path, tree.Done, ended)
	}
	fault := *ended.Fault
	if ended.Fault, ended.Result = &fault, nil; fault.Step == "" {
		fault.Step = p.path
	}
	if end := w.giveUp(p, state, &fault); end != "" {
		return w.move(entry.StepEnded, p.path, end, ended)
	}
	return w.move(entry.StepFaulted, p.path, "", ended)
}

func retries(p place, state *tree.Step, fault *act.Fault) bool {
	return state.Resumed || fault.Code == act.Interrupted && state.Attempt < p.Attempts+interruptions ||
		fault.Kind == act.Failure && fault.Code != act.Cancelled && state.Attempt+1 < p.Attempts && !p.halt
}

// giveUp gives the state in which a fault ends its step, if it does so at once.
func (w *walker) giveUp(p place, state *tree.Step, fault *act.Fault) string {
	switch {
	case fault.Code == act.Compensate:
		return ""
	case p.stop != nil || fault.Code == act.Cancelled && !state.Resumed:
		return tree.Failed
	case retries(p, state, fault):
		return ""
	}
	return ends[p.Handler(fault).Do]
}

var ends = map[string]string{act.DoSkip: tree.Skipped, act.DoFail: tree.Failed}

// recover deals with a step's fault: by its own compensation, another attempt, or its on_error.
func (w *walker) recover(p place, state *tree.Step) {
	fault, request := state.Fault, state.Request
	end := func(how string) { w.add(w.move(entry.StepEnded, p.path, how, &entry.Ended{Fault: fault})) }
	// A call that has failed may be made again. After a write that may have happened, only a person may try again.
	repeats := state.Late || state.Wrote && (state.Chooses() || state.Effect.State != tree.Failed || state.Effect.Unproven)
	switch handler := p.Handler(fault); {
	case fault.Code == act.Compensate:
		w.settle(p, state)
	case request != nil && request.State == tree.Open:
		if p.stop != nil {
			w.add(w.move("", p.path, "", request))
		}
	case w.run.Steps[p.path+tree.Handled] != nil && handler.Step != nil:
		w.handle(p, state, fault)
	case w.giveUp(p, state, fault) != "" && (request == nil || p.stop != nil):
		end(w.giveUp(p, state, fault))
	case request != nil && request.Last().Value == act.DoRetry:
		w.start(p, state.Attempt+1)
	case request != nil && request.Last().Value == act.DoSkip:
		end(tree.Skipped)
	case request != nil:
		end(tree.Failed)
	case retries(p, state, fault) && !repeats:
		if state.Resumed || w.reached(state.Stopped.Add(max(p.Backoff, min(min(p.Backoff, maxBackoff)<<min(state.Attempt, 12), maxBackoff)))) {
			w.start(p, state.Attempt+1)
		}
	case handler.Step != nil && !retries(p, state, fault):
		w.handle(p, state, fault)
	default:
		w.add(w.move("", p.path, "", whatNow(p, fault, repeats, state.Late || state.SettledSince())))
	}
}

func whatNow(p place, fault *act.Fault, repeats, happened bool) *entry.Asked {
	asked := &entry.Asked{Kind: entry.Question, Choices: []string{act.DoRetry, act.DoSkip, act.DoFail},
		Question: fmt.Sprintf("Step %s ended in %s: %s. What now?", p.path, fault.Kind, fault.Message)}
	switch {
	case p.Composite():
		asked.Choices = asked.Choices[1:]
	case p.undo != nil:
		asked.Choices = asked.Choices[:2]
	}
	if repeats {
		asked.Question += " It has already sent a write, which a retry may repeat."
	}
	if happened {
		asked.Question += " Its call has since turned out to have happened."
	} else if fault.Kind == act.Doubt && p.undo == nil {
		asked.Question += " If that write did happen, skip."
	}
	return asked
}

// handle runs another Act in a failed step's place.
func (w *walker) handle(p place, state *tree.Step, fault *act.Fault) {
	cause := origin.Value{V: fault.Value(), Label: w.everything()}
	inner := &scope{parent: p.scope, vars: map[string]origin.Value{"error": cause}, decidedBy: state.DecidedBy.Union(cause.Label.Own)}
	// The step keeps its own fault, which is what chose the handler.
	if other := w.step(place{p.Handler(fault).Step, p.path + tree.Handled, inner, p.bounds}); other != nil && other.State == tree.Done {
		w.add(w.move(entry.StepEnded, p.path, tree.Done, &entry.Ended{Result: &other.Result, Fault: fault}))
	} else if other != nil && other.State == tree.Failed && other.Fault.Kind == act.Doubt {
		w.add(w.move(entry.StepEnded, p.path, tree.Failed, &entry.Ended{Fault: other.Fault}))
	} else if other != nil {
		both := *fault
		if other.Fault != nil {
			both.Message += "; and its on_error: " + other.Fault.Message
		}
		w.add(w.move(entry.StepEnded, p.path, other.State, &entry.Ended{Fault: &both}))
	}
}
