package api

import (
	"bytes"
	"errors"
	"path/filepath"
	"time"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
)

// inputsOf gives a task's inputs as the loader takes them.
func inputsOf(t wire.Task) load.Given {
	given := load.Given{Values: map[string]any{}, Texts: t.InputText}
	for name, raw := range t.Input {
		given.Values[name] = exact(raw)
	}
	return given
}

// ByRun names a run in a path.
type ByRun struct {
	Run string `path:"run"`
}

type ending struct {
	ByRun
	Body *wire.EndRequest
}

func (p *Parts) runRoutes() {
	route(p, "POST /check", "check-task", "Check a task without issuing it", p.check)
	route(p, "POST /runs", "issue-task", "Issue a task", p.issue)
	route(p, "GET /runs", "list-runs", "List the caller's runs, or for an owner all, newest first", p.runs)
	route(p, "GET /runs/{run}", "show-run", "Show a run", func(c caller, in *ByRun) (report.Run, error) { return p.show(c, in.Run) })
	route(p, "POST /runs/{run}/finish", "finish-run", "End an agent's run as done", func(c caller, in *ending) (report.Run, error) {
		return p.then(c, in.Run, p.Coordinator.Finish(c, &c.Person, in.Run, exact(optional(in.Body).Output)))
	})
	route(p, "POST /runs/{run}/cancel", "cancel-run", "End a run early", func(c caller, in *ending) (report.Run, error) {
		return p.cancel(c, in.Run, optional(in.Body))
	})
	route(p, "POST /runs/{run}/resume", "resume-run", "Put a failed run back under way from its failed steps", func(c caller, in *ByRun) (report.Run, error) {
		return p.then(c, in.Run, p.Coordinator.Resume(c, c.Person, in.Run))
	})
	route(p, "POST /runs/{run}/signal", "signal-run", "Tell a run of an outside event", p.signal)
}

func (p *Parts) issue(c caller, in *body[wire.IssueRequest]) (wire.IssuedRun, error) {
	// With no version in force, the run would go without the rules that the operator meant it to have.
	accepted, badConfig := p.Config()
	if badConfig != nil && !accepted {
		return wire.IssuedRun{}, badConfig
	}
	given := inputsOf(in.Body.Task)
	var id string
	file, err := in.Body.Load()
	switch {
	case c.key != nil && len(file.Text)+len(in.Body.Text) > 0 && !bytes.Equal(file.Text, c.key.Task.Text):
		err = problem.Forbidden.Errorf("this key issues only %s, as it was when the key was made", filepath.Base(c.key.File))
	case c.key != nil:
		id, err = p.Triggers.Issue(c, c.key, given, in.Body.Key)
	case err == nil:
		id, err = p.Coordinator.Issue(c, c.Person, run.Order{Task: file, Given: given, Key: in.Body.Key, ForAgent: in.Body.Agent, Attach: in.Body.Attach})
	}
	if err != nil {
		return wire.IssuedRun{}, err
	}
	var started wire.IssuedRun
	if started.Run, err = p.show(c, id); !started.Workflow && !started.Erased && !in.Body.Attach && err == nil {
		started, err = p.connection(c, &ByRun{id})
	}
	if badConfig != nil && c.key == nil {
		started.Warning = "the last good version of the operator's file is in force, since the present one is wrong:\n" + badConfig.Error()
	}
	return started, err
}

// cancel waits a while for the run's compensations.
func (p *Parts) cancel(c caller, id string, how *wire.EndRequest) (report.Run, error) {
	grown, stop := p.Ledger.Watch(entry.TreeOf(id))
	defer stop()
	run, err := p.then(c, id, p.Coordinator.Cancel(c, c.Person, id, how.Note, how.Force))
	for patience := time.After(30 * time.Second); err == nil && run.Live() && run.State != tree.Waiting && !p.Gate.Paused(); {
		select {
		case <-grown:
			run, err = p.show(c, id)
		case <-patience:
			return run, nil
		}
	}
	return run, err
}

func (p *Parts) signal(c caller, in *struct {
	ByRun
	Body wire.Signal
}) (report.Run, error) {
	signal := entry.Signalled{Name: in.Body.Name, Data: exact(in.Body.Data), Key: in.Body.Key}
	if c.key != nil {
		signal.Via = c.key.Via()
	}
	if len(in.Body.Data) > operation.MaxArgs {
		return report.Run{}, problem.Usage.Errorf("a signal's data may be at most %d MiB", operation.MaxArgs>>20)
	}
	return p.then(c, in.Run, p.Coordinator.Signal(c, c.Person, in.Run, signal))
}

func (p *Parts) runs(c caller, in *struct {
	State string `query:"state" enum:"running,waiting,compensating,done,failed,cancelled,revoked"`
	Stuck bool   `query:"stuck"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"100000"`
}) ([]ledger.Summary, error) {
	return p.Ledger.Runs(ledger.Filter{Issuer: access.Scope(c.Person), State: in.State, Stuck: in.Stuck, Limit: in.Limit})
}

func (p *Parts) show(c caller, id string) (shown report.Run, err error) {
	summary, err := p.visible(c, id)
	if err != nil {
		return shown, err
	}
	config := p.Upstreams.Current().Config
	err = p.Ledger.UpdateRun(c, id, func(tx *ledger.Tx, run *tree.Run) error {
		shown = report.OfRun(tx.Tree, run, tx.Now)
		// The summary was read earlier, and the run may have ended since.
		if run.End == nil {
			shown.Stuck = summary.Stuck
		}
		if c.key == nil {
			shown.Explain(tx.Tree, run, config, tx.Now)
		}
		return nil
	})
	if errors.Is(err, ledger.ErrErased) {
		erasure, err := p.erasure(id)
		summary.Erased, summary.Purpose = true, ""
		return report.Run{Summary: summary, Permits: []report.Permit{}, Erasure: &erasure}, err
	}
	return shown, err
}

// then shows a run after something was done to it.
func (p *Parts) then(c caller, id string, err error) (report.Run, error) {
	if err != nil {
		return report.Run{}, err
	}
	return p.show(c, id)
}
