package flow

import (
	"fmt"
	"slices"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
)

func failure(p place, err error) *act.Fault {
	return &act.Fault{Kind: act.Failure, Message: fmt.Sprintf("%s: %v", p.Line, err), Step: p.path}
}

// finish ends a step, or leaves it with a fault for [walker.recover]. Nil means not yet.
func (w *walker) finish(p place, ended *entry.Ended) {
	switch {
	case ended == nil:
	case ended.Fault == nil:
		w.move(entry.StepEnded, p.path, tree.Done, ended)
	default:
		fault := *ended.Fault
		if fault.Step == "" {
			fault.Step = p.path
		}
		if !w.giveUp(p, &fault, p.Handler(&fault).Do) {
			w.move(entry.StepFaulted, p.path, "", &entry.Ended{Fault: &fault})
		}
	}
}

// giveUp ends the step if do is to skip or to fail.
func (w *walker) giveUp(p place, fault *act.Fault, do string) bool {
	state, ends := map[string]string{act.DoSkip: tree.Skipped, act.DoFail: tree.Failed}[do]
	if ends {
		w.move(entry.StepEnded, p.path, state, &entry.Ended{Fault: fault})
	}
	return ends
}

func (w *walker) skip(p place, why string) {
	w.move(entry.StepEnded, p.path, tree.Skipped, &entry.Ended{Note: why})
}

// skipIfMissing skips a step that failed to evaluate while reading a skipped one.
func (w *walker) skipIfMissing(p place, refs []expr.Ref) bool {
	i := slices.IndexFunc(refs, func(r expr.Ref) bool { return w.skipped(p.scope, r) })
	if i >= 0 {
		w.skip(p, "it reads "+refs[i].Key(0)+", which was skipped")
	}
	return i >= 0
}

// recover carries out a step's on_error.
func (w *walker) recover(p place, state *tree.Step) {
	switch handler := p.Handler(state.Fault); {
	case w.giveUp(p, state.Fault, handler.Do):
	case handler.Step != nil:
		cause := origin.Value{V: state.Fault.Value(), Label: w.everything()}
		inner := &scope{parent: p.scope, vars: map[string]origin.Value{"error": cause}, decidedBy: state.DecidedBy}
		if other := w.step(place{handler.Step, p.path + ".on_error", inner}); other != nil && other.State == tree.Done {
			w.move(entry.StepEnded, p.path, tree.Done, &entry.Ended{Result: &other.Result, Fault: state.Fault})
		} else if other != nil {
			w.move(entry.StepEnded, p.path, other.State, &entry.Ended{Fault: other.Fault})
		}
	case state.Request == nil:
		choices := []string{act.DoRetry, act.DoSkip, act.DoFail}
		if p.Steps != nil {
			// Running a group again would repeat the effects of the steps that succeeded.
			choices = choices[1:]
		}
		w.move("", p.path, "", &entry.Asked{Kind: entry.Question, Choices: choices,
			Question: fmt.Sprintf("Step %s ended in %s: %s. What now?", p.path, state.Fault.Kind, state.Fault.Message)})
	case state.Request.State == tree.Open:
	case state.Request.Last().Value == act.DoRetry:
		w.start(p)
	case state.Request.Last().Value == act.DoSkip:
		w.giveUp(p, state.Fault, act.DoSkip)
	default:
		w.giveUp(p, state.Fault, act.DoFail)
	}
}
