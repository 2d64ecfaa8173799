package flow

import (
	"cmp"
	"fmt"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// child starts a step's run, or collects its end. The run has the step's deadline, and is cancelled with its parent.
func (w *walker) child(p place, state *tree.Step) (*entry.Ended, Work) {
	run := state.Child
	switch {
	case run == nil && p.stop != nil:
		return &entry.Ended{Fault: p.stop}, nil
	case run == nil:
		return w.spawn(p, state)
	case run.End == nil:
		return nil, nil
	case run.State() == tree.RunDone:
		result := run.End.Result()
		return &entry.Ended{Result: &origin.Value{V: result.V, Label: result.Label.Decided(run.DecidedBy)}}, nil
	}
	fault := *w.faultOfRun(run)
	fault.Step = strings.TrimSuffix(p.path+"/"+fault.Step, "/")
	return &entry.Ended{Fault: &fault}, nil
}

// faultOfRun says why a run that has ended gave no result.
func (w *walker) faultOfRun(run *tree.Run) *act.Fault {
	if run.End.Fault != nil {
		return run.End.Fault
	}
	// A run that was ended from outside had no chance to settle its calls.
	if write := w.tree.UnsettledWrite(run); write != nil {
		return doubt(write)
	}
	return act.Fail(fmt.Errorf("%s was %s", run.ID, run.State()))
}

func (w *walker) spawn(p place, state *tree.Step) (*entry.Ended, Work) {
	s := &Spawn{
		Step:  p.Step,
		Input: state.Input(),
		Child: entry.Child{Parent: w.run.ID, Proposer: w.run.Proposer, DecidedBy: state.DecidedBy, Deadline: p.deadline},
	}
	if p.Plan == nil {
		return nil, s
	}
	proposed, err := w.fill(p.scope, p.Plan.Steps)
	if err != nil {
		return &entry.Ended{Fault: failure(p, err)}, nil
	}
	s.Proposed = proposed
	s.Literals = proposed.Label.All()
	s.DecidedBy = s.DecidedBy.Union(proposed.Label.Influence())
	for _, r := range p.Plan.Steps.Refs() {
		if r.Root == "steps" {
			s.Proposer = cmp.Or(w.find(p.scope, r.Key(0)).Act, s.Proposer)
		}
	}
	return nil, s
}
