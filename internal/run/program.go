package run

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/run/runner"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/store"
)

// maxPrograms bounds those that run at once. The others wait their turn before their time begins.
const maxPrograms = 32

// programLine is where they wait. No connector can have that name.
const programLine = "(programs)"

// Host is what processes need of the server. Set it before any run is driven.
type Host struct {
	// URL is the server's, and Home the folder that no sandbox may see.
	URL, Home string
	Tools     func(from *gate.Process, named []string) http.Handler
	TokenOf   func(run string) string
	// Forget erases what a run has put into memory, and counts it.
	Forget func(tx *store.Tx, run string) (int, error)
}

var errTornDown = &process.Stop{Why: "torn down"}

func processKey(run string, launch int64) string { return run + " " + strconv.FormatInt(launch, 10) }

// launch records that a program starts, and starts it once that is on disk.
func (s *stretch) launch(tx *ledger.Tx, run *tree.Run, move flow.Move, launch *flow.Launch) error {
	c := s.coordinator
	if run.Suspended() {
		return nil // Its folders pass no gate, so it waits for a renewal.
	} else if c.draining.Load() || !s.gate.Turn(tx, programLine, maxPrograms-len(s.launched)-int(c.programs.Load())) {
		return &gate.Busy{For: 20 * time.Millisecond}
	} else if err := s.world.Confirm(tx); err != nil {
		return err
	}
	s.gate.Took(tx, programLine)
	program := (&runner.Turn{Tree: tx.Tree, Run: run, State: run.Steps[move.Step], Setting: s.setting(tx)}).Program(launch)
	if err := gate.FoldersNow(tx, s.world, run, program.Record.Sandbox, cmp.Or(run.Steps[move.Step].AsOf, tx.Now)); problem.Of(err) == problem.Forbidden {
		return s.make(tx, run, move, &entry.Ended{Fault: &act.Fault{Kind: act.Denial, Code: string(decision.CodeOutsideGrant), Message: err.Error()}})
	} else if err != nil {
		return err
	}
	tx.Append(entry.Subject{Kind: entry.ProcessStarted, Run: run.ID, Step: move.Step}, program.Record)
	from := &gate.Process{Run: run.ID, Step: move.Step, Launch: tx.Tree.Seq}
	key := processKey(from.Run, from.Launch)
	s.launched[key] = true
	tx.After(func() {
		ctx, end := c.supervise(from.Run, program.Record.Sandbox)
		c.processes.Store(key, end)
		c.programs.Add(1)
		c.working.Go(func() {
			defer c.wake(entry.TreeOf(from.Run))
			defer c.processes.Delete(key)
			defer end(nil)
			output, fault := program.Run(ctx, c.Host.Home, c.Host.Tools(from, launch.Contract.Program.Tools), c.gate.Scrub)
			if c.programs.Add(-1); c.ctx.Err() == nil {
				c.exited(from, output, fault, process.Stopped(ctx))
			}
		})
	})
	return nil
}

// exited records a program's end, with why it was stopped if it was. If that cannot be done, the program counts as interrupted.
func (c *Coordinator) exited(from *gate.Process, output any, fault *act.Fault, stopped string) {
	err := c.ledger.UpdateRun(c.ctx, from.Run, func(tx *ledger.Tx, run *tree.Run) error {
		step := run.Steps[from.Step]
		if step.Launch != from.Launch {
			return nil
		}
		subject, ended := entry.Subject{Kind: entry.ProcessEnded, Run: from.Run, Step: from.Step, State: tree.Failed}, &entry.Ended{Fault: fault}
		if fault != nil && stopped != "" || run.End != nil {
			subject.State, ended = tree.Waiting, &entry.Ended{Note: cmp.Or(stopped, errTornDown.Why)}
		} else if fault == nil {
			subject.State, ended.Result = tree.Done, runner.Output(step, output)
		}
		tx.Append(subject, ended)
		c.gate.Review(tx)
		return nil
	})
	if err != nil && problem.Of(err) != problem.Conflict && c.ctx.Err() == nil {
		slog.Error("a program's end could not be recorded", "run", from.Run, "error", err)
	}
}

// tend looks after a program that the ledger says is running.
func (s *stretch) tend(tx *ledger.Tx, run *tree.Run, move flow.Move, tend *flow.Tend) {
	key := processKey(run.ID, run.Steps[move.Step].Launch)
	end, runs := s.coordinator.processes.Load(key)
	if !runs && !s.launched[key] && tx.Holder(run.Steps[move.Step].Launch) != store.Alive {
		tx.Append(entry.Subject{Kind: entry.ProcessEnded, Run: run.ID, Step: move.Step, State: tree.Failed},
			&entry.Ended{Fault: &act.Fault{Kind: act.Failure, Code: act.Interrupted, Message: "Behest stopped while the program ran"}})
		return
	}
	if s.tended[run] = true; runs && tend.Down {
		end.(context.CancelCauseFunc)(errTornDown)
	}
}

// bury records the end of the programs that an ended run left running when Behest stopped, and which died with it.
func (c *Coordinator) bury(tx *ledger.Tx) {
	for _, run := range tree.InOrder(tx.Tree.Runs) {
		for _, path := range run.Programs() {
			if run.End != nil && tx.Holder(run.Steps[path].Launch) >= store.Silent {
				tx.Append(entry.Subject{Kind: entry.ProcessEnded, Run: run.ID, Step: path, State: tree.Waiting}, &entry.Ended{Note: "it ended when Behest stopped"})
				c.gate.Review(tx)
			}
		}
	}
}

// Drain starts no more programs, and waits until those that run have ended, or ctx does.
func (c *Coordinator) Drain(ctx context.Context) {
	c.draining.Store(true)
	for running := true; running && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		running = false
		c.processes.Range(func(_, _ any) bool { running = true; return false })
	}
}

// probe refuses work that needs a sandbox where there is none.
func (c *Coordinator) probe(ctx context.Context) error {
	if c.sandboxed.Load() {
		return nil
	}
	if err := sandbox.Probe(ctx); err != nil {
		return problem.Conflict.Errorf("the task needs a sandbox: %w", err)
	}
	c.sandboxed.Store(true)
	return nil
}

// CheckFolders refuses at issue what would be refused at each start.
func (c *Coordinator) CheckFolders(ctx context.Context, by people.Person, s *act.Sandbox) error {
	if s == nil {
		return nil
	}
	w := c.gate.World()
	if err := c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error { return gate.Folders(tx, w, by.Name, s) }); err != nil {
		return err
	}
	if _, err := process.Spec(*s, c.Host.Home); err != nil {
		return problem.Usage.Errorf("%w", err)
	}
	return nil
}
