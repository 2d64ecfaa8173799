package run

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"time"

	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/run/invocation"
	"behest/internal/run/runner"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/store"
)

// maxPrograms bounds those that run at once. The others wait their turn before their time begins.
const maxPrograms = 32

// programLine is where they wait. No connector can have that name.
const programLine = "(programs)"

var errTornDown = &process.Stop{Why: "torn down"}

func processKey(run string, launch int64) string { return run + " " + strconv.FormatInt(launch, 10) }

// launch records that a program starts, and starts it once that is on disk.
func (b *batch) launch(tx *ledger.Tx, run *tree.Run, move flow.Move, launch *flow.Launch) error {
	c := b.coordinator
	if run.Suspended() {
		return nil // It would have its folders, so it waits for a renewal.
	}
	if !b.mayLaunch(tx) {
		return &limit.Busy{For: 20 * time.Millisecond}
	}
	if err := b.set.Confirm(tx); err != nil {
		return err
	}
	c.limits.Took(tx.Tree.ID, programLine)
	step := run.Steps[move.Step]
	turn := &runner.Turn{Tree: tx.Tree, Run: run, State: step, Setting: b.setting(tx)}
	program := turn.Program(launch)
	err := checkFoldersNow(tx, b.set, run, program.Record.Sandbox, cmp.Or(step.AsOf, tx.Now))
	if problem.Of(err) == problem.Forbidden {
		failStep(tx, move, &act.Fault{Kind: act.Denial, Code: string(decision.CodeOutsideGrant), Message: err.Error()})
		return nil
	}
	if err != nil {
		return err
	}
	tx.Append(entry.Subject{Kind: entry.ProcessStarted, Run: run.ID, Step: move.Step}, program.Record)
	from := invocation.New(invocation.Parts{Ledger: c.ledger, Gate: c.gate, Upstreams: c.upstreams}, run.ID, move.Step, tx.Tree.Seq)
	b.launched[processKey(from.Run, from.Launch)] = true
	tx.After(func() { c.startProgram(from, program, launch.Contract.Program.Tools) })
	return nil
}

// mayLaunch reports whether the tree has a turn to start a program, and otherwise keeps its place in the line.
func (b *batch) mayLaunch(tx *ledger.Tx) bool {
	c := b.coordinator
	if c.draining.Load() {
		return false
	}
	free := maxPrograms - len(b.launched) - int(c.programs.Load())
	return c.limits.Turn(tx.Tree.ID, programLine, free)
}

// startProgram lists a program as running, and runs it in the background under supervision.
func (c *Coordinator) startProgram(from *invocation.Process, program *runner.Program, tools []string) {
	key := processKey(from.Run, from.Launch)
	ctx, end := c.supervise(from.Run, program.Record.Sandbox)
	c.processes.Store(key, end)
	c.programs.Add(1)
	c.working.Go(panics.Guard(func() {
		defer c.Wake(entry.TreeOf(from.Run))
		defer c.processes.Delete(key)
		defer end(nil)
		var output any
		var fault *act.Fault
		start := func(copies []sandbox.Mount) (any, *act.Fault) {
			return program.Run(ctx, c.host.Home, copies, c.host.Tools(from, tools), c.scrub)
		}
		err := panics.Catch(func() { output, fault = c.runInCopies(ctx, from.Run, program.Record.Sandbox, start) })
		if err != nil {
			fault = &act.Fault{Kind: act.Failure, Code: act.Interrupted, Message: err.Error()}
		}
		c.programs.Add(-1)
		if c.ctx.Err() == nil {
			c.exited(from, c.prepareExit(from.Run, output, fault), process.Stopped(ctx))
		}
	}))
}

// exited records a program's end, with why it was stopped if it was. If that cannot be done, the program counts as interrupted.
func (c *Coordinator) exited(from *invocation.Process, exit programExit, stopped string) {
	err := c.ledger.UpdateRun(c.ctx, from.Run, func(tx *ledger.Tx, run *tree.Run) error {
		step := run.Steps[from.Step]
		if step.Launch != from.Launch {
			return nil
		}
		subject := entry.Subject{Kind: entry.ProcessEnded, Run: from.Run, Step: from.Step}
		ended := &entry.Ended{}
		switch {
		case exit.fault != nil && stopped != "", run.End != nil:
			subject.State = tree.ProcessWaiting
			ended.Note = cmp.Or(stopped, errTornDown.Why)
		case exit.fault != nil:
			subject.State = string(tree.StepFailed)
			ended.Fault = exit.fault
		default:
			subject.State = string(tree.StepDone)
			ended.Result = runner.Output(step, exit.output)
			for _, content := range exit.incoming {
				tx.Receive(entry.Subject{Run: from.Run, Step: from.Step}, content)
			}
		}
		tx.Append(subject, ended)
		c.receipts.Review(tx)
		return nil
	})
	if err != nil && problem.Of(err) != problem.Conflict && c.ctx.Err() == nil {
		slog.Error("a program's end could not be recorded", "run", from.Run, "error", err)
	}
}

// tend looks after a program that the ledger says is running.
func (b *batch) tend(tx *ledger.Tx, run *tree.Run, move flow.Move, tend *flow.Supervise) {
	key := processKey(run.ID, run.Steps[move.Step].Launch)
	end, runs := b.coordinator.processes.Load(key)
	if !runs && !b.launched[key] && tx.Holder(run.Steps[move.Step].Launch) != store.Alive {
		tx.Append(entry.Subject{Kind: entry.ProcessEnded, Run: run.ID, Step: move.Step, State: string(tree.StepFailed)},
			&entry.Ended{Fault: &act.Fault{Kind: act.Failure, Code: act.Interrupted, Message: "Behest stopped while the program ran"}})
		return
	}
	b.working[run] = true
	if runs && tend.Stop {
		end.(context.CancelCauseFunc)(errTornDown)
	}
}

// endOrphans records the end of the programs that an ended run left running when Behest stopped, and which died with it.
func (c *Coordinator) endOrphans(tx *ledger.Tx) {
	for _, run := range tree.InOrder(tx.Tree.Runs) {
		for _, path := range run.Programs() {
			if run.End != nil && tx.Holder(run.Steps[path].Launch) >= store.Silent {
				subject := entry.Subject{Kind: entry.ProcessEnded, Run: run.ID, Step: path, State: tree.ProcessWaiting}
				tx.Append(subject, &entry.Ended{Note: "it ended when Behest stopped"})
				c.receipts.Review(tx)
			}
		}
	}
}

// Drain starts no more programs, and waits until those that run have ended, or ctx does.
func (c *Coordinator) Drain(ctx context.Context) {
	c.draining.Store(true)
	for ctx.Err() == nil {
		running := c.hasPrograms()
		time.Sleep(20 * time.Millisecond)
		if !running {
			return
		}
	}
}

func (c *Coordinator) hasPrograms() bool {
	for range c.processes.Range {
		return true
	}
	return false
}
