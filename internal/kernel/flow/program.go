package flow

import (
	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/tree"
)

// Launch is a program to start, with the text of its file.
type Launch struct {
	Contract *act.Contract
	File     []byte
}

// Tend is a program that has been started. Down says that it is to be torn down.
type Tend struct{ Down bool }

// program moves an admitted program on. One that has to wait for a person is torn down, and started anew with the answer.
func (w *walker) program(p place, state *tree.Step, contract *act.Contract) (*entry.Ended, any) {
	if state.Launch > 0 {
		tend := &Tend{Down: p.stop != nil}
		for _, r := range w.tree.Open {
			tend.Down = tend.Down || r.Run == w.run.ID && r.Step == p.path
		}
		return nil, tend
	}
	for _, beat := range state.Trail {
		if ended, work, waits := w.await(p, &tree.Step{Effect: beat.Effect, Request: beat.Request}); waits {
			return ended, work
		}
	}
	switch {
	case state.Exit != nil:
		return new(*state.Exit), nil
	case p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case state.Ran >= state.Lifetime:
		return &entry.Ended{Fault: outlived(state)}, nil
	case contract.Program.Script == nil:
		return nil, &Launch{contract, contract.Program.File}
	}
	script, err := contract.Program.Script.Fill(w.envelope(state.Input))
	if err != nil {
		return &entry.Ended{Fault: failure(p, err)}, nil
	}
	return nil, &Launch{contract, []byte(expr.AsText(script.V))}
}
