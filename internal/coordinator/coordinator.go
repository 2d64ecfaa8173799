// Package coordinator issues runs, drives their workflows, and keeps their
// timers. It holds nothing that the ledger does not: a run that waits is only rows.
package coordinator

import (
	"context"
	"errors"
	"sync"

	"behest/internal/gate"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/people"
	"behest/internal/problem"
)

// Coordinator is in charge of a home's runs.
type Coordinator struct {
	ledger *ledger.Ledger
	gate   *gate.Gate

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	working sync.WaitGroup
	// woken has a key for each run being driven; true means that it must be looked at again.
	woken map[string]bool
}

// New makes a coordinator, and has the gate wake it.
func New(l *ledger.Ledger, g *gate.Gate) *Coordinator {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Coordinator{ledger: l, gate: g, ctx: ctx, cancel: cancel, woken: map[string]bool{}}
	g.Wake = c.wake
	return c
}

// Close stops driving runs.
func (c *Coordinator) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.working.Wait()
}

// Order is a task that a person wants run.
type Order struct {
	Task  load.File
	Given load.Given
	// Key makes the order idempotent: the same person and key give the same run.
	Key string
	// ForAgent says that an outside agent, not a workflow, is to drive the run.
	ForAgent bool
}

// Issue starts a run in a person's name.
func (c *Coordinator) Issue(ctx context.Context, by people.Person, order Order) (run string, err error) {
	if run, err = c.ledger.Keyed(by.Name, order.Key); run != "" || err != nil {
		return run, err
	}
	setting := c.gate.Setting(ctx, c.gate.World())
	issued, err := load.Task(order.Task, order.Given, setting)
	switch {
	case err != nil:
		return "", err
	case order.ForAgent && issued.Workflow != nil:
		return "", problem.Usage.Errorf("%s has steps, so it runs by itself: use `behest run`", order.Task.Path)
	case !order.ForAgent && issued.Workflow == nil:
		return "", problem.Usage.Errorf("%s has no steps, so an agent must drive it: use `behest open`", order.Task.Path)
	}
	if err := CheckConfig(setting, issued); err != nil {
		return "", err
	}
	run, fresh, err := c.ledger.Issue(ctx, by.Name, order.Key, issued)
	if err == nil && fresh && issued.Workflow != nil {
		c.wake(run)
	}
	return run, err
}

// CheckConfig compares the operator's file with the connectors that a task uses.
// A misspelt name there would leave an operation without its cost or its rule.
func CheckConfig(s load.Setting, issued *entry.Issued) error {
	used := map[string]bool{load.Files: true}
	for _, connector := range issued.Grant.Connectors() {
		used[connector] = true
	}
	return s.Config.Check(func(connector string) ([]*operation.Spec, map[string]string, error) {
		if !used[connector] {
			return nil, nil, errors.New("the task does not use it")
		}
		return s.Catalog(connector)
	})
}

// Finish ends an agent's run as done. By is nil when the agent itself says so.
func (c *Coordinator) Finish(ctx context.Context, by *people.Person, id string, output any) error {
	return c.end(ctx, by, id, tree.Done, func(tx *ledger.Tx, run *tree.Run) (*entry.Ended, error) {
		if run.Workflow != nil {
			return nil, problem.Conflict.Errorf("%s is a workflow, which finishes by itself; `behest cancel %[1]s` ends it early", id)
		}
		from := origin.Of(origin.Person, tx.Tree.Seq+1)
		if by == nil {
			from = tx.Tree.Origins.Union(origin.Of(origin.Model, tx.Tree.Seq+1))
		}
		return &entry.Ended{Result: &origin.Value{V: output, Label: &origin.Label{Own: from}}}, nil
	})
}

// Cancel ends a run early.
func (c *Coordinator) Cancel(ctx context.Context, by people.Person, id, note string) error {
	return c.end(ctx, &by, id, tree.Cancelled, func(*ledger.Tx, *tree.Run) (*entry.Ended, error) { return &entry.Ended{Note: note}, nil })
}

func (c *Coordinator) end(ctx context.Context, by *people.Person, id, state string, how func(*ledger.Tx, *tree.Run) (*entry.Ended, error)) error {
	return c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		name := ""
		if by != nil {
			if name = by.Name; !by.Governs(run.Issuer) {
				return problem.Forbidden.Errorf("only %s or an owner may end %s", run.Issuer, id)
			}
		}
		if run.State() == state {
			return nil
		} else if run.End != nil {
			return problem.Conflict.Errorf("%s has already ended as %s", id, run.State())
		}
		ended, err := how(tx, run)
		if err == nil {
			gate.End(tx, run, state, name, ended)
		}
		return err
	})
}
