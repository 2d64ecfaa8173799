package flow

import (
	"fmt"

	"behest/internal/kernel/act"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
)

// envelope is all that a named Act sees.
func (w *walker) envelope(input origin.Value) expr.Scope {
	fields, _ := input.V.(map[string]any)
	origins := map[string]any{}
	for name := range fields {
		origins[name] = value.List(input.Label.Field(name).All().Classes())
	}
	author := &origin.Label{Own: w.run.Author}
	return expr.Scope{Author: w.run.Author, Values: map[string]origin.Value{
		"input":   input,
		"origins": {V: origins, Label: author},
		"mandate": {V: map[string]any{"purpose": w.run.Purpose, "issuer": w.run.Issuer}, Label: author},
	}}
}

// invoke runs an admitted Act, or collects the result of its call.
func (w *walker) invoke(p place, state *tree.Step) {
	contract := w.run.Workflow.Contract(p.Step)
	if state.Effect != nil {
		w.collect(p, contract, state)
		return
	}
	var values expr.Scope
	if p.Inline != nil {
		values = w.values(p.scope, contract.Refs())
	} else {
		values = w.envelope(state.Input)
	}
	var result origin.Value
	var fault *act.Fault
	var err error
	switch {
	case contract.Call != nil:
		result, err = contract.Call.Args.Fill(values)
	case contract.Pick != nil:
		result, fault, err = contract.Pick.Row(values)
	default:
		result, err = contract.Compute.Fill(values)
	}
	result.Label = result.Label.Decided(state.DecidedBy)
	switch {
	case err != nil:
		if p.Inline == nil || !w.skipIfMissing(p, contract.Refs()) {
			w.finish(p, &entry.Ended{Fault: failure(p, err)})
		}
	case contract.Call != nil:
		w.move("", p.path, "", &Call{contract.Call.Op, result})
	case fault != nil:
		w.finish(p, &entry.Ended{Fault: fault})
	default:
		w.finish(p, &entry.Ended{Result: &result, Fault: contract.Accept(result.V, values.Vars)})
	}
}

func (w *walker) collect(p place, contract *act.Contract, state *tree.Step) {
	var fault *act.Fault
	switch effect := state.Effect; {
	case w.tree.Abandoned(effect):
		fault = &act.Fault{Kind: act.Doubt, Message: fmt.Sprintf("nobody knows whether %s (%s) happened", effect.Op, effect.ID)}
	case effect.Pending():
		return
	case effect.State == tree.Done:
		fault = contract.Accept(effect.Result.V, w.envelope(state.Input).Vars)
	case effect.State == tree.Failed:
		fault = act.Fail(fmt.Errorf("%s: %v", effect.Op, effect.Result.V))
	default:
		fault = &act.Fault{Kind: act.Denial, Code: string(effect.Reasons[0].Code), Message: decision.Explain(effect.Reasons)}
		if effect.Reasons[0].Code == decision.CodeLapsed {
			fault.Kind = act.Lapse
		} else if effect.State != tree.Denied {
			fault.Kind = act.Failure
		}
	}
	w.finish(p, &entry.Ended{Fault: fault})
}
