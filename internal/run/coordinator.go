// Package run issues runs, drives their workflows, and keeps their
// timers. It holds nothing that the ledger does not: a run that waits is only rows.
package run

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Coordinator is in charge of a home's runs.
type Coordinator struct {
	ledger *ledger.Ledger
	gate   *gate.Gate
	Host   Host
	// processes holds what ends each program that runs, and programs counts them. Sandboxed is set once a sandbox has worked.
	processes sync.Map
	programs  atomic.Int32
	sandboxed atomic.Bool
	draining  atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	working sync.WaitGroup
	// woken has a key for each tree being driven; true means that it must be looked at again.
	woken map[string]bool
	// queued holds, by tree, what ends its wait for a turn.
	queued sync.Map
	// turns holds, by tree, why it waits for one.
	turns sync.Map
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
	// Key makes the order idempotent: the same person and key give the same run, for the same task and inputs.
	Key string
	// ForAgent says that an outside agent, not a workflow, is to drive the run.
	ForAgent bool
	// Attach says that the agent will not connect by itself, so whether it is confined is recorded when it starts.
	Attach bool
	// Via is the key or the schedule that gives the order, and External names the inputs that a backend supplied.
	Via, ViaID string
	External   []string
}

// Issue starts a run in a person's name.
func (c *Coordinator) Issue(ctx context.Context, by people.Person, order Order) (run string, err error) {
	setting := c.gate.Setting(ctx, c.gate.World())
	setting.Stored = order.Via != ""
	if run, err = c.keyed(by, order, setting); run != "" || err != nil {
		return run, err
	}
	issued, err := load.Task(order.Task, order.Given, setting)
	switch {
	case err != nil:
		return "", err
	case order.ForAgent && issued.Workflow != nil:
		return "", problem.Usage.Errorf("%s has steps, so it runs by itself: use `behest run`", order.Task.Path)
	case !order.ForAgent && issued.Workflow == nil:
		return "", problem.Usage.Errorf("%s has no steps, so an agent must drive it: add `-- AGENT`, or use `behest open`", order.Task.Path)
	}
	if err := CheckConfig(setting, issued); err != nil {
		return "", err
	}
	if issued.Unconfined = issued.Unconfined && !order.Attach; issued.Programs || issued.Resume != nil {
		err = c.probe(ctx)
	}
	if err = cmp.Or(err, c.CheckFolders(ctx, by, issued.Sandbox)); err != nil {
		return "", err
	}
	issued.Via = order.Via
	issued.ViaID = order.ViaID
	if len(order.External) > 0 {
		issued.Origins = &origin.Label{Own: origin.Of(origin.Person, 1), Parts: map[string]*origin.Label{}}
		for _, name := range order.External {
			issued.Origins.Parts[name] = &origin.Label{Own: origin.Of(origin.External, 1)}
		}
	}
	run, fresh, err := c.ledger.Issue(ctx, by.Name, order.Key, issued)
	if err == nil && fresh && issued.Workflow != nil {
		c.wake(entry.TreeOf(run))
	}
	return run, err
}

// keyed gives the run that an order's key already names, or "". That needs no connector, and holds when the task could no longer be issued.
func (c *Coordinator) keyed(by people.Person, order Order, setting load.Setting) (string, error) {
	if order.Key == "" {
		return "", nil
	}
	input, err := load.Inputs(order.Task, order.Given, setting)
	if err != nil {
		return "", err
	}
	return c.ledger.Keyed(by.Name, order.Key, ledger.Terms{File: order.Task.Path, Source: load.Text(order.Task.Text), Files: order.Task.Others, Input: input})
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
