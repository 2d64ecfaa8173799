package run

import (
	"fmt"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/run/runner"
)

// moveID names the work of a step.
type moveID struct{ run, step string }

// brokenMove is the error of a step's move that met a panic. It undoes its batch, and the next fails that step alone.
type brokenMove struct {
	error
	id moveID
}

// make carries out one move of a run, unless it is known to be broken.
func (b *batch) make(tx *ledger.Tx, run *tree.Run, move flow.Move) (err error) {
	if move.End == nil {
		return b.carryOut(tx, run, move)
	}
	id := moveID{run.ID, move.Step}
	if cause, broken := b.coordinator.broken.Load(id); broken {
		failStep(tx, move, act.Fail(cause.(error)))
		tx.After(func() { b.coordinator.broken.Delete(id) })
		return nil
	}
	defer panics.Recover(func(cause error) { err = brokenMove{cause, id} })
	return b.carryOut(tx, run, move)
}

func (b *batch) carryOut(tx *ledger.Tx, run *tree.Run, move flow.Move) error {
	g := b.coordinator.gate
	switch work := move.Work.(type) {
	case *flow.Append:
		if move.Kind == entry.RunEnded {
			g.End(tx, run, tree.RunState(move.State), "", work.Payload.(*entry.Ended))
		} else {
			tx.Append(move.Subject, work.Payload)
		}
	case *flow.Call:
		return b.call(tx, run, move, work)
	case *flow.Invoke:
		return b.takeTurn(tx, run, move, work)
	case *flow.Launch:
		return b.launch(tx, run, move, work)
	case *flow.Supervise:
		b.tend(tx, run, move, work)
	case *flow.Resume:
		return b.resumeAgent(tx, run)
	case *flow.Spawn:
		return b.spawn(tx, run, move, work)
	case *flow.Ask:
		return b.ask(tx, run, move, work.Asked)
	case *flow.Withdraw:
		g.Drop(tx, work.Request)
	}
	return nil
}

// takeTurn does what a model's Act is to do next.
func (b *batch) takeTurn(tx *ledger.Tx, run *tree.Run, move flow.Move, work *flow.Invoke) error {
	turn := &runner.Turn{Tree: tx.Tree, Run: run, State: run.Steps[move.Step], Contract: work.Contract, Setting: b.setting(tx)}
	next := turn.Take()
	if b.lacked {
		return nil
	}
	switch next := next.(type) {
	case *flow.Call:
		return b.call(tx, run, move, next)
	case *entry.Asked:
		return b.ask(tx, run, move, next)
	case *entry.Admitted:
		tx.Append(entry.Subject{Kind: entry.StepAdmitted, Run: run.ID, Step: move.Step}, next)
	case *runner.Told:
		tell(tx, run, move, next.Value)
	case *entry.Ended:
		endStep(tx, move, next)
	default:
		return fmt.Errorf("a model's turn came to %T, which is nothing that can be done", next)
	}
	return nil
}

// tell records what a step's model is told in place of a call's result or a person's answer.
func tell(tx *ledger.Tx, run *tree.Run, move flow.Move, told origin.Value) {
	tx.Append(entry.Subject{Kind: entry.StepNoted, Run: run.ID, Step: move.Step}, &entry.Ended{Result: &told})
}

func endStep(tx *ledger.Tx, move flow.Move, ended *entry.Ended) {
	end := move.End(ended)
	tx.Append(end.Subject, end.Payload())
}

func failStep(tx *ledger.Tx, move flow.Move, fault *act.Fault) {
	endStep(tx, move, &entry.Ended{Fault: fault})
}

func (b *batch) call(tx *ledger.Tx, run *tree.Run, move flow.Move, call *flow.Call) error {
	connector, _ := operation.Split(call.Op)
	catalog := b.catalog(connector)
	if b.lacked {
		return nil
	}
	submission := gate.Submission{Op: call.Op, Catalog: catalog, Args: call.Args, Step: move.Step}
	earlier, repeat, err := b.coordinator.gate.Submit(tx, b.set, run, submission)
	if err != nil || !repeat {
		return err
	}
	result := earlier.Result()
	told := map[string]any{"note": "this is the result of your earlier, identical call; it was not made again"}
	if earlier.State == tree.EffectFailed {
		told["error"] = flow.Fault(earlier).Message
	} else {
		told["result"] = result.V
	}
	tell(tx, run, move, origin.Value{V: told, Label: &origin.Label{Own: result.Label.All()}})
	return nil
}

// ask opens a request. An author's question is always put; one that a model or an agent brings about needs some of the run's attention.
func (b *batch) ask(tx *ledger.Tx, run *tree.Run, move flow.Move, asked *entry.Asked) error {
	g := b.coordinator.gate
	byModel := asked.Claim != ""
	if !byModel && run.For == nil {
		_, err := g.Open(tx, b.set, move.Subject, asked)
		return err
	}
	_, reasons, err := g.OpenAgentRequest(tx, b.set, move.Subject, asked)
	if err != nil || reasons == nil {
		return err
	}
	if byModel {
		tell(tx, run, move, origin.Value{V: map[string]any{"error": decision.Explain(reasons)}})
		return nil
	}
	failStep(tx, move, &act.Fault{Kind: act.Denial, Code: string(reasons[0].Code), Message: decision.Explain(reasons)})
	return nil
}

// spawn starts a step's child run. A task or a plan that cannot be loaded refuses its input.
func (b *batch) spawn(tx *ledger.Tx, run *tree.Run, move flow.Move, spawn *flow.Spawn) error {
	issued, err := b.loadChild(tx, run, spawn)
	if b.lacked {
		return nil
	}
	if err != nil {
		failStep(tx, move, act.Refuse(act.InappropriateInput, "%v", err))
		return nil
	}
	issued.Child = spawn.Child
	_, err = b.coordinator.Spawn(tx, run, move.Subject, issued)
	if problem.Of(err) == problem.Conflict {
		failStep(tx, move, act.Fail(err))
		return nil
	}
	return err
}

func (b *batch) loadChild(tx *ledger.Tx, run *tree.Run, spawn *flow.Spawn) (*entry.Issued, error) {
	if spawn.Plan != nil {
		return task.Plan(spawn.Step, run.Workflow.Acts, spawn.Proposed.V, spawn.Input)
	}
	return task.Child(run.Chain()[0].Issued, spawn.Task, spawn.Input, b.setting(tx))
}
