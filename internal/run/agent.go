package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/folders"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/upstream"
)

// Attachment is an agent's process that a command is about to start.
type Attachment struct {
	// With no Command, the run's token is only handed out.
	Command    []string
	Unconfined bool
	// Inherit gives it the kept state that a narrower grant left.
	Inherit bool
}

// Attach records that an agent's process starts in a run, and gives the sandbox that it is to have, with its copies.
func (c *Coordinator) Attach(ctx context.Context, by people.Person, id string, how Attachment) (act.Sandbox, folders.Given, error) {
	copies, err := c.copiesFor(ctx, by, id, how)
	if err != nil {
		return act.Sandbox{}, copies, err
	}
	set := c.upstreams.Current()
	var given act.Sandbox
	err = c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		tokenIsOut := (run.Unconfined || run.RanUnconfined) && !run.Detached
		switch {
		case run.Workflow != nil:
			return problem.Usage.Errorf("%s has steps, so it takes no agent", id)
		case how.Command == nil && (run.End != nil || tokenIsOut):
			return nil
		case run.End != nil:
			return alreadyEnded(run)
		}
		var err error
		given, err = attach(tx, set, run, by, &entry.Process{Command: how.Command, Unconfined: how.Unconfined})
		return err
	})
	return given, copies, err
}

// copiesFor makes the copies that an agent needs, if it may start. A new run whose folders cannot be copied fails.
func (c *Coordinator) copiesFor(ctx context.Context, by people.Person, id string, how Attachment) (folders.Given, error) {
	if how.Unconfined {
		return folders.Given{}, nil
	}
	set := c.upstreams.Current()
	needed := false
	err := c.govern(ctx, &by, id, func(tx *ledger.Tx, run *tree.Run, _ string) error {
		needed = run.Workflow == nil && run.End == nil && folders.Needed(run.Sandbox)
		if !needed {
			return nil
		}
		return checkFoldersNow(tx, set, run, run.Sandbox, tx.Now)
	})
	if err != nil || !needed {
		return folders.Given{}, err
	}
	copies, cause := c.folders.Enter(ctx, id, folders.OutsideAgent, how.Inherit)
	if cause == nil {
		return copies, nil
	}
	err = c.govern(context.WithoutCancel(ctx), nil, id, func(tx *ledger.Tx, run *tree.Run, _ string) error {
		if run.End == nil && run.Attached.IsZero() {
			c.gate.End(tx, run, tree.RunFailed, "", &entry.Ended{Fault: act.Fail(cause)})
		}
		return nil
	})
	return copies, errors.Join(cause, err)
}

func attach(tx *ledger.Tx, set *upstream.Set, run *tree.Run, by string, process *entry.Process) (act.Sandbox, error) {
	given := *cmp.Or(run.Sandbox, &act.Sandbox{})
	if !process.Unconfined {
		if err := checkFoldersNow(tx, set, run, &given, tx.Now); err != nil {
			return given, err
		}
		process.Sandbox = &given
		if hasFolders(&given) || given.Home == act.HomeProject {
			process.Origins = []string{origin.Names[origin.External]}
		}
	}
	tx.Append(entry.Subject{Kind: entry.ProcessStarted, Run: run.ID, By: by}, process)
	return given, nil
}

// Exit is how an agent's process ended.
type Exit struct {
	Code int
	// Said is why it was stopped or not started, or the last that it wrote.
	Said string
	// OverTotal means that it passed a total of its sandbox.
	OverTotal bool
	// NotStarted means that it never ran.
	NotStarted bool
	// Last means that no command will attach another agent, so the run is not to wait for one.
	Last bool
}

func (e Exit) words() string {
	words := fmt.Sprintf("the agent exited with %d", e.Code)
	if e.NotStarted {
		words = "the agent could not be started"
	}
	if e.Said != "" {
		words += ": " + e.Said
	}
	return words
}

func (e Exit) fault(message string) *act.Fault {
	fault := &act.Fault{Kind: act.Failure, Message: message}
	if e.OverTotal {
		fault.Code = act.OverTotal
	}
	return fault
}

// Detach applies the last changes of an agent that a command has started, and records that it has exited.
// The run ends with it, unless something that it asked for is still to come.
func (c *Coordinator) Detach(ctx context.Context, by people.Person, id string, exit Exit) error {
	isAgents := false
	err := c.govern(ctx, &by, id, func(_ *ledger.Tx, run *tree.Run, _ string) error {
		isAgents = run.Workflow == nil && run.Above == nil
		return nil
	})
	if err != nil {
		return err
	}
	if isAgents {
		exit = exit.after(c.folders.Leave(context.WithoutCancel(ctx), id, folders.OutsideAgent))
	}
	return c.detach(ctx, &by, id, exit)
}

// after makes a failure of an exit whose changes could not be taken. Those that only wait for the server are no failure.
func (e Exit) after(err error) Exit {
	if err == nil || gate.Halted(err) {
		return e
	}
	e.Code = cmp.Or(e.Code, -1)
	e.Said = strings.TrimPrefix(e.Said+"; its last changes could not be applied: "+err.Error(), "; ")
	return e
}

func (c *Coordinator) detach(ctx context.Context, by *people.Person, id string, exit Exit) error {
	return c.govern(ctx, by, id, func(tx *ledger.Tx, run *tree.Run, by string) error {
		if run.Workflow != nil {
			return problem.Usage.Errorf("%s has steps, so it has no agent", id)
		}
		if run.End != nil && (run.Attached.IsZero() || run.Detached) {
			return nil
		}
		c.gate.RecordDeliveries(tx)
		subject := entry.Subject{Kind: entry.ProcessEnded, Run: id, By: by, State: string(tree.RunDone)}
		if exit.Code != 0 {
			subject.State = string(tree.RunFailed)
		}
		tx.Append(subject, &entry.Ended{Note: exit.words()})
		// An agent that is ended because its grant has stopped leaves the run as it was, for a renewal.
		dormant := run.Link.Dormant()
		expired := exit.Code != 0 && run.Resume == nil && !dormant.IsZero() && !tx.Now.Before(dormant)
		mayHaveAnother := !exit.Last || run.Resume != nil
		suspended := run.Suspended()
		c.receipts.Review(tx)
		note := exit.words() + unanswered(tx.Tree, run)
		switch {
		case run.End != nil:
		case suspended || mayHaveAnother && (expired || hasMoreToCome(tx.Tree, run)):
			c.wakeAfter(tx)
		case exit.Code == 0:
			c.gate.End(tx, run, tree.RunDone, by, &entry.Ended{Note: note})
		default:
			c.gate.End(tx, run, tree.RunFailed, by, &entry.Ended{Fault: exit.fault(note)})
		}
		return nil
	})
}

// unanswered tells of the requests that would be closed with a run. It is empty if there is none.
func unanswered(t *tree.Tree, run *tree.Run) string {
	count := 0
	for _, r := range t.Open {
		if !r.Kind.Outlives() && t.Runs[r.Run].Within(run) {
			count++
		}
	}
	switch count {
	case 0:
		return ""
	case 1:
		return "; 1 request was closed unanswered"
	}
	return fmt.Sprintf("; %d requests were closed unanswered", count)
}

// hasMoreToCome reports whether a request is open, or a held call has come to a result since the agent was started
// that it never fetched. A call that waits for its upstream is as one that is held.
func hasMoreToCome(t *tree.Tree, run *tree.Run) bool {
	// No agent can fetch what came of a connection or a model's stream. A task's own command may still try it again.
	matters := func(e *tree.Effect) bool { return run.Resume != nil || !strings.HasPrefix(e.Key, gate.BridgeKey) }
	for _, e := range run.Effects {
		deferred := t.Deferred[e.ID] != nil || e.Child != nil && e.Pending() && len(t.Deferred) > 0
		unfetched := e.Undelivered && !e.Stalled.IsZero() && e.Settled.After(run.Attached) && matters(e)
		if deferred || unfetched {
			return true
		}
	}
	for _, r := range t.Requests {
		if r.Kind.Outlives() || !t.Runs[r.Run].Within(run) {
			continue
		}
		call := cmp.Or(t.Runs[r.Run].For, r.Effect)
		if r.State == tree.RequestOpen || call != nil && call.Undelivered && matters(call) && r.Last().At.After(run.Attached) {
			return true
		}
	}
	return false
}

// resumeAgent starts a task's own command, in a sandbox, for an agent that left before its answer came.
func (b *batch) resumeAgent(tx *ledger.Tx, run *tree.Run) error {
	c := b.coordinator
	if err := b.set.Confirm(tx); err != nil {
		return err
	}
	given, err := attach(tx, b.set, run, "", &entry.Process{Command: run.Resume})
	if problem.Of(err) == problem.Forbidden {
		c.gate.End(tx, run, tree.RunFailed, "", &entry.Ended{Fault: act.Fail(err)})
		return nil
	}
	if err != nil {
		return err
	}
	said := &process.Tail{}
	agent := &process.Agent{
		Command: run.Resume,
		Run:     run.ID,
		Purpose: run.Purpose,
		Server:  c.host.URL(),
		Token:   c.host.TokenOf(run.ID),
		Sandbox: given,
		Home:    c.host.Home,
		Stdout:  said,
		Stderr:  said,
	}
	tx.After(func() {
		c.working.Go(panics.Guard(func() { c.runAgent(agent, said) }))
	})
	return nil
}

// confine runs an agent in its sandbox. A panic is its error, so that its exit is still recorded.
func confine(ctx context.Context, agent *process.Agent) (code int, err error) {
	defer panics.Into(&err)
	return agent.Confined(ctx)
}

// confineInCopies is [confine] with copies of the agent's folders, whose last changes it applies.
func (c *Coordinator) confineInCopies(ctx context.Context, agent *process.Agent) (int, error) {
	if !folders.Needed(&agent.Sandbox) {
		return confine(ctx, agent)
	}
	copies, err := c.folders.Enter(ctx, agent.Run, folders.OwnAgent, false)
	if err != nil {
		return 0, &process.NotStarted{Err: err}
	}
	agent.Mounts = copies.Mounts
	code, err := confine(ctx, agent)
	return code, errors.Join(err, c.leave(agent.Run, folders.OwnAgent))
}

// runAgent runs an agent under supervision, and records its exit with the last that it said.
func (c *Coordinator) runAgent(agent *process.Agent, said *process.Tail) {
	ctx, end := c.supervise(agent.Run, &agent.Sandbox)
	defer end(nil)
	code, err := c.confineInCopies(ctx, agent)
	overTotal := errors.Is(err, sandbox.ErrOverTotal)
	if overTotal {
		err = fmt.Errorf("%w, %s", err, process.NeedsNewRun)
	}
	_, notStarted := errors.AsType[*process.NotStarted](err)
	if err != nil {
		code = -1
		if why := process.Stopped(ctx); why != "" {
			err = errors.New("it was stopped: " + why)
		}
		fmt.Fprintln(said, err)
	}
	exit := Exit{Code: code, Said: said.Last(c.scrub), OverTotal: overTotal, NotStarted: notStarted}
	if err := c.detach(context.WithoutCancel(ctx), nil, agent.Run, exit); err != nil {
		slog.Error("an agent's exit could not be recorded", "run", agent.Run, "error", err)
	}
}
