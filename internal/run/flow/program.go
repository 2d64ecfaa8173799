package flow

import (
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Launch is a program to start, with the text of its file.
type Launch struct {
	Contract *act.Contract
	File     []byte
}

// Tend is a program that has been started. Down says that it is to be torn down.
type Tend struct{ Down bool }

// heldLong reports whether a call waits for its upstream for more than a moment.
func (w *walker) heldLong(e *tree.Effect) bool {
	return w.tree.Deferred[e.ID] != nil && (e.Deadline.IsZero() || e.Deadline.Sub(w.now) > 5*time.Second)
}

// program moves an admitted program on. One that has to wait for a person or an upstream is torn down, and started anew with the answer.
func (w *walker) program(p place, state *tree.Step, contract *act.Contract) (*entry.Ended, any) {
	if state.Launch > 0 {
		tend := &Tend{Down: p.stop != nil}
		for _, r := range w.tree.Open {
			tend.Down = tend.Down || r.Run == w.run.ID && r.Step == p.path
		}
		tend.Down = tend.Down || slices.ContainsFunc(state.Trail, func(b tree.TrailItem) bool {
			return b.Effect != nil && (w.tree.Abandoned(b.Effect) || w.heldLong(b.Effect))
		})
		return nil, tend
	}
	var worst *entry.Ended
	pending := false
	for _, beat := range state.Trail {
		switch ended, work, waits := w.await(p, &tree.Step{Effect: beat.Effect, Request: beat.Request}); {
		case work != nil:
			return nil, work
		case ended == nil:
			pending = pending || waits
		case worst == nil || worst.Fault.Kind != act.Doubt && ended.Fault.Kind == act.Doubt:
			worst = ended
		}
	}
	switch {
	case pending:
		return nil, nil
	case worst != nil:
		return worst, nil
	case state.Exit != nil:
		return new(*state.Exit), nil
	case p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case state.Ran >= state.Lifetime:
		return &entry.Ended{Fault: outlived(state)}, nil
	case contract.Program.Script == nil:
		return nil, &Launch{contract, contract.Program.File}
	}
	script, err := contract.Program.Script.Fill(w.envelope(&state.Started))
	if err != nil {
		return &entry.Ended{Fault: failure(p, err)}, nil
	}
	return nil, &Launch{contract, []byte(expr.AsText(script.V))}
}
