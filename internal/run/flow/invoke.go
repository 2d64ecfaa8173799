package flow

import (
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// invoke moves an admitted Act on.
func (w *walker) invoke(p place, state *tree.Step) (*entry.Ended, any) {
	contract := w.run.Workflow.Contract(p.Step)
	if contract.Program != nil && state.Capability != nil {
		return w.program(p, state, contract)
	}
	if ended, work, waits := w.await(p, state); waits {
		return ended, work
	}
	minting := state.Capability == nil && (contract.Judge != nil || contract.Grant != nil || state.Chooses())
	switch {
	case !minting && contract.Call != nil && state.Effect != nil:
		return &entry.Ended{Fault: Fault(state.Effect)}, nil
	case !minting && contract.Person != nil && state.Request != nil:
		return answer(state), nil
	case p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case state.Lifetime > 0 && state.Ran >= state.Lifetime:
		return &entry.Ended{Fault: outlived(state)}, nil
	case minting || contract.Model != nil:
		return nil, &Turn{contract}
	}
	var values expr.Scope
	if p.Inline != nil {
		values = w.values(p.scope, contract.Refs())
	} else {
		values = w.envelope(&state.Started)
	}
	var result origin.Value
	var fault *act.Fault
	var err error
	switch {
	case contract.Call != nil:
		result, err = contract.Call.Args.Fill(values)
	case contract.Person != nil:
		result, err = contract.Person.Fill(values)
	case contract.Pick != nil:
		result, fault, err = contract.Pick.Row(values)
	default:
		result, err = contract.Compute.Fill(values)
	}
	switch result.Label = result.Label.Decided(state.DecidedBy); {
	case err != nil && p.Inline != nil && w.missing(p.scope, contract.Refs()) != "":
		return &entry.Ended{Note: "it reads " + w.missing(p.scope, contract.Refs()) + ", which was skipped"}, nil
	case err != nil:
		return &entry.Ended{Fault: failure(p, err)}, nil
	case fault != nil:
		return &entry.Ended{Fault: fault}, nil
	case contract.Call != nil:
		return nil, &Call{contract.Call.Op, result}
	case contract.Person != nil:
		return nil, &entry.Asked{Kind: entry.Question, Question: expr.AsText(result.V), Form: contract.Output, Input: state.Input}
	}
	return &entry.Ended{Result: &result}, nil
}

// await deals with an invocation whose latest call or request has come to nothing yet, or never will.
func (w *walker) await(p place, state *tree.Step) (ended *entry.Ended, work any, waits bool) {
	effect, request := state.Effect, state.Request
	if effect != nil && w.tree.Abandoned(effect) {
		fault := doubt(effect)
		switch read := effect.Intent.Effect == operation.Read; {
		case effect.Compensate:
			fault.Code = act.Compensate
		case read && p.stop != nil:
			fault = p.stop
		case read:
			fault = act.Fail(fmt.Errorf("%s gave no answer: %s", effect.Op, decision.Explain(effect.Reasons)))
		}
		return &entry.Ended{Fault: fault}, nil, true
	}
	if effect != nil && effect.State == tree.Waiting {
		request = effect.Request
	} else if effect != nil && effect.Question != nil {
		request = effect.Question
	}
	if request != nil && request.State == tree.Open && p.stop != nil {
		return nil, request, true
	}
	if effect != nil && effect.State == tree.Waiting && w.tree.Deferred[effect.ID] != nil && p.stop != nil {
		drop := w.move(entry.CallDropped, p.path, tree.Denied, &entry.Dropped{Reasons: []decision.Reason{{Code: decision.CodeEnded, Denies: true, Message: "its step stopped while the call was held"}}})
		drop.Effect, drop.Op, drop.Codes = effect.ID, effect.Op, []string{string(decision.CodeEnded)}
		w.add(drop)
	}
	if effect != nil && effect.Pending() || request != nil && request.State == tree.Open {
		return nil, nil, true
	}
	unanswered := request != nil && (request.State == tree.Closed || request.State == tree.Lapsed) ||
		effect != nil && effect.State == tree.Denied && effect.Sends == 0
	if !unanswered || p.stop == nil {
		return nil, nil, false
	}
	if effect != nil && effect.DroppedAfterSend() {
		fault := *p.stop
		fault.Message += fmt.Sprintf("; %s (%s) was dropped, but %s", effect.Op, effect.ID, tree.SentBefore.Message)
		return &entry.Ended{Fault: &fault}, nil, true
	}
	return &entry.Ended{Fault: p.stop}, nil, true
}

func doubt(effect *tree.Effect) *act.Fault {
	return &act.Fault{Kind: act.Doubt, Message: fmt.Sprintf("nobody knows whether %s (%s) happened", effect.Op, effect.ID)}
}

func outlived(state *tree.Step) *act.Fault {
	return &act.Fault{Kind: act.Failure, Code: act.Timeout, Message: fmt.Sprintf("%s has run for all of its lifetime of %s", state.Act, state.Lifetime)}
}

// Fault says why a settled call gave no result, or is nil if it gave one.
func Fault(effect *tree.Effect) *act.Fault {
	switch {
	case effect.State == tree.Done:
		return nil
	case effect.Late:
		return act.Fail(fmt.Errorf("%s (%s) did happen, although it was first recorded as failed", effect.Op, effect.ID))
	case effect.Unproven:
		return act.Fail(fmt.Errorf("%s: %v (an error does not prove that nothing was done, so check before it is made again)", effect.Op, effect.Result.V))
	case effect.ResultEntry != 0:
		return act.Fail(fmt.Errorf("%s: %v", effect.Op, effect.Result.V))
	}
	fault := &act.Fault{Kind: act.Denial, Code: string(effect.Reasons[0].Code), Message: decision.Explain(effect.Reasons)}
	if effect.Reasons[0].Code == decision.CodeLapsed {
		fault.Kind = act.Lapse
	} else if effect.State != tree.Denied {
		fault.Kind = act.Failure
	}
	return fault
}

// answer is the end of a person's Act. What they give is theirs alone, whatever they were shown.
func answer(state *tree.Step) *entry.Ended {
	switch last := state.Request.Last(); state.Request.State {
	case tree.Answered:
		return &entry.Ended{Result: &origin.Value{V: last.Value, Label: &origin.Label{Own: origin.Of(origin.Person, last.Entry), DecidedBy: state.DecidedBy}}}
	case tree.Denied:
		return &entry.Ended{Fault: &act.Fault{Kind: act.Denial, Code: string(decision.CodeRefused), Message: last.By + " declined to answer. " + last.Note}}
	}
	return &entry.Ended{Fault: &act.Fault{Kind: act.Lapse, Code: string(decision.CodeLapsed), Message: "nobody answered in time"}}
}
