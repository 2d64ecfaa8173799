package flow

import (
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// briefWait is the longest that a program keeps running for a call that waits for its upstream.
const briefWait = 5 * time.Second

// program moves an admitted program on. One that has to wait for a person or an upstream is stopped, and started anew with the answer.
func (w *walker) program(p place, state *tree.Step, contract *act.Contract) (*entry.Ended, Work) {
	if state.Launch > 0 {
		return nil, &Supervise{Stop: p.stop != nil || w.programIsBlocked(p, state)}
	}
	var worst *entry.Ended
	pending := false
	for _, item := range state.Trail {
		ended, work, blocked := w.await(p, item.Effect, item.Request)
		switch {
		case work != nil:
			return nil, work
		case ended == nil:
			pending = pending || blocked
		case worst == nil || (worst.Fault.Kind != act.Doubt && ended.Fault.Kind == act.Doubt):
			worst = ended
		}
	}
	switch {
	case pending:
		return nil, nil
	case worst != nil:
		return worst, nil
	case state.Exit != nil:
		return &entry.Ended{Result: state.Exit.Result(), Fault: state.Exit.Fault, Note: state.Exit.Note}, nil
	case p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case state.Ran >= state.Lifetime:
		return &entry.Ended{Fault: lifetimeOver(state)}, nil
	case contract.Program.Script == nil:
		return nil, &Launch{Contract: contract, File: contract.Program.File}
	}
	script, err := contract.Program.Script.Fill(w.envelope(state.Started()))
	if err != nil {
		return &entry.Ended{Fault: failure(p, err)}, nil
	}
	return nil, &Launch{Contract: contract, File: []byte(expr.AsText(script.V))}
}

// programIsBlocked reports whether a running program waits for a person, for a call that stays in doubt, or long for an upstream.
func (w *walker) programIsBlocked(p place, state *tree.Step) bool {
	for _, r := range w.tree.Open {
		if r.Run == w.run.ID && r.Step == p.path {
			return true
		}
	}
	return slices.ContainsFunc(state.Trail, func(item tree.TrailItem) bool {
		return item.Effect != nil && (w.tree.Abandoned(item.Effect) || w.deferredForLong(item.Effect))
	})
}

func (w *walker) deferredForLong(e *tree.Effect) bool {
	return w.tree.Deferred[e.ID] != nil && (e.Deadline.IsZero() || e.Deadline.Sub(w.now) > briefWait)
}
