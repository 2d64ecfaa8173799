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
func (w *walker) invoke(p place, state *tree.Step) (*entry.Ended, Work) {
	contract := w.run.Workflow.Contract(p.Step)
	if contract.Program != nil && state.Capability != nil {
		return w.program(p, state, contract)
	}
	if ended, work, blocked := w.await(p, state.Effect, state.Request); blocked {
		return ended, work
	}
	needsCapability := state.Capability == nil && (contract.Judge != nil || contract.Grant != nil || state.Chooses())
	switch {
	case !needsCapability && contract.Call != nil && state.Effect != nil:
		return &entry.Ended{Fault: Fault(state.Effect)}, nil
	case !needsCapability && contract.Person != nil && state.Request != nil:
		return answer(state), nil
	case p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case state.Lifetime > 0 && state.Ran >= state.Lifetime:
		return &entry.Ended{Fault: lifetimeOver(state)}, nil
	case needsCapability || contract.Model != nil:
		return nil, &Invoke{Contract: contract}
	}
	return w.runPlain(p, state, contract)
}

// runPlain runs an Act that only fills in a template: a call, a person, a pick or a compute.
func (w *walker) runPlain(p place, state *tree.Step, contract *act.Contract) (*entry.Ended, Work) {
	var values expr.Scope
	if p.Inline != nil {
		values = w.values(p.scope, contract.Refs())
	} else {
		values = w.envelope(state.Started())
	}
	var result origin.Value
	var refusal *act.Fault
	var err error
	switch {
	case contract.Call != nil:
		result, err = contract.Call.Args.Fill(values)
	case contract.Person != nil:
		result, err = contract.Person.Fill(values)
	case contract.Pick != nil:
		result, refusal, err = contract.Pick.Row(values)
	default:
		result, err = contract.Compute.Fill(values)
	}
	if err != nil {
		return w.failToRun(p, err), nil
	}
	if refusal != nil {
		return &entry.Ended{Fault: refusal}, nil
	}

	result.Label = result.Label.Decided(state.DecidedBy)
	switch {
	case contract.Call != nil:
		return nil, &Call{Op: contract.Call.Op, Args: result}
	case contract.Person != nil:
		asked := &entry.Asked{Kind: entry.AskQuestion, Question: expr.AsText(result.V), Form: contract.Output, Input: state.Input()}
		return nil, &Ask{Asked: asked}
	}
	return &entry.Ended{Result: &result}, nil
}

// failToRun ends a step whose template cannot be filled in. An end with a note is a skip.
func (w *walker) failToRun(p place, err error) *entry.Ended {
	if p.Inline != nil {
		if name := w.skippedAmong(p.scope, p.Inline.Refs()); name != "" {
			return &entry.Ended{Note: "it reads " + name + ", which was skipped"}
		}
	}
	return &entry.Ended{Fault: failure(p, err)}
}

// await deals with an invocation's call and request, either of which may be nil. Blocked means that one of them has
// come to nothing yet, or never will. The invocation then ends, has a request to withdraw, or only waits.
func (w *walker) await(p place, effect *tree.Effect, request *tree.Request) (ended *entry.Ended, work Work, blocked bool) {
	if effect != nil && w.tree.Abandoned(effect) {
		return &entry.Ended{Fault: abandoned(p, effect)}, nil, true
	}
	held := effect != nil && effect.State == tree.EffectWaiting
	if held {
		request = effect.Request
	} else if effect != nil && effect.Question != nil {
		request = effect.Question
	}
	asking := request != nil && request.State == tree.RequestOpen
	pending := effect != nil && effect.Pending()
	if p.stop == nil {
		return nil, nil, asking || pending
	}

	if asking {
		return nil, &Withdraw{Request: request}, true
	}
	if held && w.tree.Deferred[effect.ID] != nil {
		w.add(w.dropDeferred(p, effect))
	}
	if pending {
		return nil, nil, true
	}
	unanswered := request != nil && (request.State == tree.RequestClosed || request.State == tree.RequestLapsed)
	unsent := effect != nil && effect.State == tree.EffectDenied && effect.Sends == 0
	if !unanswered && !unsent {
		return nil, nil, false
	}
	if effect != nil && effect.DroppedAfterSend() {
		fault := *p.stop
		fault.Message += fmt.Sprintf("; %s (%s) was dropped, but %s", effect.Op, effect.ID, tree.SentBefore.Message)
		return &entry.Ended{Fault: &fault}, nil, true
	}
	return &entry.Ended{Fault: p.stop}, nil, true
}

// dropDeferred ends the deferred call of a step that has been stopped.
func (w *walker) dropDeferred(p place, effect *tree.Effect) Move {
	reason := decision.Reason{Code: decision.CodeEnded, Denies: true, Message: "its step stopped while the call was held"}
	drop := w.record(entry.CallDropped, p.path, &entry.Dropped{Reasons: []decision.Reason{reason}})
	drop.State = string(tree.EffectDenied)
	drop.Effect = effect.ID
	drop.Op = effect.Op
	drop.Codes = []string{string(reason.Code)}
	return drop
}

// abandoned is the fault of a call that stays in doubt. A read changes nothing, so it has merely failed.
func abandoned(p place, effect *tree.Effect) *act.Fault {
	switch {
	case effect.Compensate:
		fault := doubt(effect)
		fault.Code = act.Compensate
		return fault
	case effect.Intent.Effect != operation.Read:
		return doubt(effect)
	case p.stop != nil:
		return p.stop
	}
	return act.Fail(fmt.Errorf("%s gave no answer: %s", effect.Op, decision.Explain(effect.Reasons())))
}

func doubt(effect *tree.Effect) *act.Fault {
	return &act.Fault{Kind: act.Doubt, Message: fmt.Sprintf("nobody knows whether %s (%s) happened", effect.Op, effect.ID)}
}

func lifetimeOver(state *tree.Step) *act.Fault {
	message := fmt.Sprintf("%s has run for all of its lifetime of %s", state.Act, state.Lifetime)
	return &act.Fault{Kind: act.Failure, Code: act.Timeout, Message: message}
}

// Fault says why a settled call gave no result, or is nil if it gave one.
func Fault(effect *tree.Effect) *act.Fault {
	switch {
	case effect.State == tree.EffectDone:
		return nil
	case effect.Late:
		return act.Fail(fmt.Errorf("%s (%s) did happen, although it was first recorded as failed", effect.Op, effect.ID))
	case effect.Unproven:
		const caution = "an error does not prove that nothing was done, so check before it is made again"
		return act.Fail(fmt.Errorf("%s: %v (%s)", effect.Op, effect.Result().V, caution))
	case effect.ResultEntry != 0:
		return act.Fail(fmt.Errorf("%s: %v", effect.Op, effect.Result().V))
	}
	reasons := effect.Reasons()
	fault := &act.Fault{Kind: act.Denial, Code: string(reasons[0].Code), Message: decision.Explain(reasons)}
	if reasons[0].Code == decision.CodeLapsed {
		fault.Kind = act.Lapse
	} else if effect.State != tree.EffectDenied {
		fault.Kind = act.Failure
	}
	return fault
}

// answer is the end of a person's Act. What they give is theirs alone, whatever they were shown.
func answer(state *tree.Step) *entry.Ended {
	last := state.Request.Last()
	switch state.Request.State {
	case tree.RequestAnswered:
		label := &origin.Label{Own: origin.Of(origin.Person, last.Entry), DecidedBy: state.DecidedBy}
		return &entry.Ended{Result: &origin.Value{V: last.Value, Label: label}}
	case tree.RequestDenied:
		message := last.By + " declined to answer. " + last.Note
		return &entry.Ended{Fault: &act.Fault{Kind: act.Denial, Code: string(decision.CodeRefused), Message: message}}
	case tree.RequestOpen, tree.RequestApproved, tree.RequestLapsed, tree.RequestClosed:
	}
	return &entry.Ended{Fault: &act.Fault{Kind: act.Lapse, Code: string(decision.CodeLapsed), Message: "nobody answered in time"}}
}
