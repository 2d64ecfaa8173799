package run

import (
	"context"
	"errors"

	"behest/internal/auth/people"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Order is a task that a person wants run.
type Order struct {
	Task  source.File
	Given task.Given
	// Key makes the order idempotent: the same person and key give the same run, for the same task and inputs.
	Key string
	// ForAgent says that an outside agent, not a workflow, is to drive the run.
	ForAgent bool
	// Attach says that the agent will not connect by itself, so whether it is confined is recorded when it starts.
	Attach bool
	// Profile names the agent, if its command gives the order.
	Profile string
	// Via is the key or the schedule that gives the order, and External names the inputs that a backend supplied.
	Via, ViaID string
	External   []string
}

// Issue starts a run in a person's name.
func (c *Coordinator) Issue(ctx context.Context, by people.Person, order Order) (string, error) {
	setting := c.setting(ctx)
	setting.Stored = order.Via != ""
	run, err := c.keyed(by, order, setting)
	if err != nil || run != "" {
		return run, err
	}
	issued, err := task.Load(order.Task, order.Given, setting)
	if err != nil {
		return "", err
	}
	if err := c.checkOrder(ctx, by, order, issued, setting); err != nil {
		return "", err
	}
	if order.Attach {
		issued.Unconfined = false
	}
	retainByDefault(issued, setting.Config)
	issued.Profile = order.Profile
	issued.Via = order.Via
	issued.ViaID = order.ViaID
	if len(order.External) > 0 {
		issued.Origins = &origin.Label{Own: origin.Of(origin.Person, 1), Parts: map[string]*origin.Label{}}
		for _, name := range order.External {
			issued.Origins.Parts[name] = &origin.Label{Own: origin.Of(origin.External, 1)}
		}
	}
	kept, err := c.keptPermits(by.Name, issued)
	if err != nil {
		return "", err
	}
	run, fresh, err := c.ledger.IssueWidened(ctx, by.Name, order.Key, issued, kept, stillEnabled(by))
	if err != nil {
		return run, err
	}
	if fresh && issued.Workflow != nil {
		c.Wake(entry.TreeOf(run))
	}
	return run, nil
}

// retainByDefault records the operator's `retain` with the run, so that no later edit reaches it.
func retainByDefault(issued *entry.Issued, cfg *config.Config) {
	if issued.Retain == 0 && cfg.Retain > 0 {
		issued.Retain = cfg.Retain
		issued.RetainIsDefault = true
	}
}

// checkOrder refuses a task that has loaded, and could not be run as it is ordered.
func (c *Coordinator) checkOrder(ctx context.Context, by people.Person, order Order, issued *entry.Issued, setting task.Env) error {
	switch {
	case order.ForAgent && issued.Workflow != nil:
		return problem.Usage.Errorf("%s has steps, so it runs by itself: use `behest run`", order.Task.Path)
	case !order.ForAgent && issued.Workflow == nil:
		return problem.Usage.Errorf("%s has no steps, so an agent must drive it: add `-- AGENT`, or use `behest open`", order.Task.Path)
	}
	if err := CheckConfig(setting, issued); err != nil {
		return err
	}
	if issued.Programs || issued.Resume != nil {
		if err := c.checkSandbox(ctx); err != nil {
			return err
		}
	}
	return c.CheckFolders(ctx, by, issued.Sandbox)
}

// setting is the home in which files are read now.
func (c *Coordinator) setting(ctx context.Context) task.Env {
	return c.upstreams.Setting(ctx, c.upstreams.Current())
}

// keyed gives the run that an order's key already names, or "".
// That needs no connector, and holds when the task could no longer be issued.
func (c *Coordinator) keyed(by people.Person, order Order, setting task.Env) (string, error) {
	if order.Key == "" {
		return "", nil
	}
	input, err := task.Inputs(order.Task, order.Given, setting)
	if err != nil {
		return "", err
	}
	terms := ledger.Terms{File: order.Task.Path, Source: syntax.Text(order.Task.Text), Files: order.Task.Others, Input: input}
	return c.ledger.Keyed(by.Name, order.Key, terms)
}

// CheckConfig compares the operator's file with the connectors that a task uses.
// A misspelt name there would leave an operation without its cost or its rule.
func CheckConfig(s task.Env, issued *entry.Issued) error {
	used := map[string]bool{config.Files: true}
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

// stillEnabled refuses a run whose issuer was disabled after their token was checked. No suspension would ever reach it.
func stillEnabled(issuer people.Person) func(*ledger.Tx) error {
	return func(tx *ledger.Tx) error {
		now, err := people.Find(tx, issuer.Name)
		if err != nil {
			return err
		}
		if now.Disabled {
			return problem.Forbidden.Errorf("%s is disabled, so nothing is issued in their name", issuer.Name)
		}
		return nil
	}
}
