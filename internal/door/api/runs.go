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
	"behest/internal/ledger/index"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
)

// compensationTime is how long an answer waits for a run's compensations.
const compensationTime = 30 * time.Second

func (p *Parts) runRoutes() {
	route(p, "POST /check", "check-task", "Check a task without issuing it", p.check)
	route(p, "POST /runs", "issue-task", "Issue a task", p.issue)
	route(p, "GET /runs", "list-runs", "List the caller's runs, or for an owner all, newest first", p.listRuns)
	route(p, "GET /runs/{run}", "show-run", "Show a run", p.showRun)
	route(p, "POST /runs/{run}/finish", "finish-run", "End an agent's run as done", p.finish)
	route(p, "POST /runs/{run}/cancel", "cancel-run", "End a run early", p.cancel)
	route(p, "POST /runs/{run}/resume", "resume-run", "Put a failed run back under way from its failed steps", p.resume)
	route(p, "POST /runs/{run}/signal", "signal-run", "Tell a run of an outside event", p.signal)
}

// inputsOf gives a task's inputs as the loader takes them.
func inputsOf(t wire.Task) task.Given {
	given := task.Given{Values: map[string]any{}, Texts: t.InputText}
	for name, raw := range t.Input {
		given.Values[name] = exact(raw)
	}
	return given
}

// requireConfig fails if no version of the operator's file is in force, since work would go without the operator's rules.
func (p *Parts) requireConfig() error {
	accepted, err := p.Config()
	if accepted {
		return nil
	}
	return err
}

func (p *Parts) issue(c caller, in *body[wire.IssueRequest]) (wire.IssuedRun, error) {
	accepted, badConfig := p.Config()
	if badConfig != nil && !accepted {
		return wire.IssuedRun{}, badConfig
	}
	start := p.issueAsPerson
	if c.key != nil {
		start = p.issueWithKey
	}
	id, err := start(c, in.Body)
	if err != nil {
		return wire.IssuedRun{}, err
	}
	shown, err := p.show(c, id)
	if err != nil {
		return wire.IssuedRun{}, err
	}
	issued := wire.IssuedRun{Run: shown}
	if takesAgent(shown) && !in.Body.Attach {
		issued, err = p.connection(c, &ByRun{Run: id})
		if err != nil {
			return wire.IssuedRun{}, err
		}
	}
	if badConfig != nil && c.key == nil {
		issued.Warning = "the last good version of the operator's file is in force, since the present one is wrong:\n" + badConfig.Error()
	}
	return issued, nil
}

func (p *Parts) issueAsPerson(c caller, r wire.IssueRequest) (string, error) {
	file, err := r.Load()
	if err != nil {
		return "", err
	}
	given := inputsOf(r.Task).Anchored(file, r.InputDir)
	order := run.Order{Task: file, Given: given, Key: r.Key, ForAgent: r.Agent, Attach: r.Attach, Profile: r.Profile}
	return p.Coordinator.Issue(c, c.Person, order)
}

// issueWithKey issues the key's own task. A backend need not send one, and is refused if it sends another.
func (p *Parts) issueWithKey(c caller, r wire.IssueRequest) (string, error) {
	sent, _ := r.Load() // A request with no file gives an empty one.
	sendsTask := len(sent.Text) > 0 || r.Text != ""
	if sendsTask && !bytes.Equal(sent.Text, c.key.Task.Text) {
		return "", problem.Forbidden.Errorf("this key issues only %s, as it was when the key was made", filepath.Base(c.key.File))
	}
	return p.Triggers.Issue(c, c.key, inputsOf(r.Task), r.Key)
}

type runsQuery struct {
	State string `query:"state" enum:"running,waiting,compensating,done,failed,cancelled,revoked"`
	Stuck bool   `query:"stuck"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"100000"`
}

func (p *Parts) listRuns(c caller, in *runsQuery) ([]index.Summary, error) {
	return p.Ledger.Runs(index.Filter{Issuer: access.Scope(c.Person), State: in.State, Stuck: in.Stuck, Limit: in.Limit})
}

func (p *Parts) showRun(c caller, in *ByRun) (report.Run, error) { return p.show(c, in.Run) }

// show gives a run as it stands, if the caller may see it.
func (p *Parts) show(c caller, id string) (report.Run, error) {
	summary, err := p.visible(c, id)
	if err != nil {
		return report.Run{}, err
	}
	config := p.Upstreams.Current().Config
	halted := p.whyHalted()
	var shown report.Run
	err = p.Ledger.ReadRun(c, id, func(seen *ledger.Snapshot, run *tree.Run) error {
		shown = report.OfRun(seen.Tree, run, seen.Now)
		// The summary was read earlier, and the run may have ended since.
		if run.End == nil {
			shown.Stuck = summary.Stuck
		}
		shown.SetAside = summary.SetAside
		if halted != "" {
			shown.HoldUp(halted, seen.Now)
		}
		if c.key == nil {
			shown.Explain(seen.Tree, run, config, seen.Now)
		}
		return nil
	})
	if errors.Is(err, ledger.ErrErased) {
		return p.showErased(summary)
	}
	if errors.Is(err, ledger.ErrSetAside) {
		return report.Run{Summary: summary, Permits: []report.Permit{}}, nil
	}
	return shown, err
}

// whyHalted says why the server moves no workflow, or nothing.
func (p *Parts) whyHalted() string {
	switch {
	case p.DiskFull():
		return "the server's disk is full, and no step goes on until there is room; `behest doctor` says more"
	case p.Gate.Paused():
		return "the server is paused, and no step goes on until `behest unpause`"
	}
	return ""
}

func (p *Parts) showErased(summary index.Summary) (report.Run, error) {
	erasure, err := p.erasure(summary.Run)
	if err != nil {
		return report.Run{}, err
	}
	// The summary may have been read before the erasure.
	summary.Erased = true
	summary.Purpose = ""
	return report.Run{Summary: summary, Permits: []report.Permit{}, Erasure: &erasure}, nil
}

func (p *Parts) finish(c caller, in *runAndBody[*wire.EndRequest]) (report.Run, error) {
	if err := p.Coordinator.Finish(c, &c.Person, in.Run, exact(optional(in.Body).Output)); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}

// cancel waits a while for the run's compensations.
func (p *Parts) cancel(c caller, in *runAndBody[*wire.EndRequest]) (report.Run, error) {
	how := optional(in.Body)
	grown, stop := p.Ledger.Watch(entry.TreeOf(in.Run))
	defer stop()
	if err := p.Coordinator.Cancel(c, c.Person, in.Run, how.Note, how.Force); err != nil {
		return report.Run{}, err
	}
	timeout := time.After(compensationTime)
	for {
		shown, err := p.show(c, in.Run)
		if err != nil {
			return report.Run{}, err
		}
		if !shown.Live() || shown.State == string(tree.RunWaiting) || p.Gate.Paused() {
			return shown, nil
		}
		select {
		case <-grown:
		case <-timeout:
			return shown, nil
		}
	}
}

func (p *Parts) resume(c caller, in *ByRun) (report.Run, error) {
	if err := p.Coordinator.Resume(c, c.Person, in.Run); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}

func (p *Parts) signal(c caller, in *runAndBody[wire.Signal]) (report.Run, error) {
	if len(in.Body.Data) > operation.MaxArgs {
		return report.Run{}, problem.Usage.Errorf("a signal's data may be at most %d MiB", operation.MaxArgs>>20)
	}
	signal := entry.Signalled{Name: in.Body.Name, Data: exact(in.Body.Data), Key: in.Body.Key}
	if c.key != nil {
		signal.Via = c.key.Via()
	}
	if err := p.Coordinator.Signal(c, c.Person, in.Run, signal); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}
