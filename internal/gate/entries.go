package gate

import (
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// About is the subject of an entry about an effect.
func About(kind entry.Kind, e *tree.Effect) entry.Subject {
	return entry.Subject{Kind: kind, Run: e.Run, Step: e.Step, Effect: e.ID, Op: e.Op}
}

// AboutRequest is the subject of an entry that leaves a request in a state.
func AboutRequest(kind entry.Kind, r *tree.Request, state tree.RequestState) entry.Subject {
	subject := entry.Subject{Kind: kind, Run: r.Run, Step: r.Step, Request: r.ID, State: string(state)}
	if r.Effect != nil {
		subject.Effect = r.Effect.ID
		subject.Op = r.Effect.Op
	}
	if r.Changes != nil {
		subject.Op = operation.Apply
	}
	return subject
}

// DropCall ends an effect that is not to be sent, with no decision.
func DropCall(tx *ledger.Tx, effect *tree.Effect, state tree.EffectState, reason decision.Reason) {
	subject := About(entry.CallDropped, effect)
	subject.State = string(state)
	subject.Codes = []string{string(reason.Code)}
	tx.Append(subject, &entry.Dropped{Reasons: []decision.Reason{reason}})
}

func denial(code decision.Code, message string) decision.Reason {
	return decision.Reason{Code: code, Denies: true, Message: message}
}

func codes(reasons []decision.Reason) []string {
	var all []string
	for _, r := range reasons {
		all = append(all, string(r.Code))
	}
	return all
}

func nextEffect(tx *ledger.Tx) string { return entry.ID("eff", tx.Tree.ID, len(tx.Tree.Effects)+1) }

func nextRequest(tx *ledger.Tx) string { return entry.ID("req", tx.Tree.ID, len(tx.Tree.Requests)+1) }
