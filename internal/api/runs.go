package api

import (
	"encoding/json"
	"errors"
	"path/filepath"

	"behest/internal/audit/report"
	"behest/internal/coordinator"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
)

// File is a YAML or JSON file. The server never reads it from its own disk.
type File struct {
	File   string `json:"file" doc:"Its absolute path. Relative paths in it start there, and messages name it."`
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty" doc:"Its bytes, in place of text."`
}

func (f File) load() (load.File, error) {
	if !filepath.IsAbs(f.File) || f.Text != "" && f.Base64 != nil {
		return load.File{}, problem.Usage.Errorf("give an absolute path as file, and one of text and base64")
	}
	return load.File{Path: filepath.Clean(f.File), Text: append([]byte(f.Text), f.Base64...)}, nil
}

// Task is a task file with its inputs.
type Task struct {
	File
	Input     map[string]json.RawMessage `json:"input,omitempty"`
	InputText map[string]string          `json:"input_text,omitempty" doc:"Inputs as typed, which take their types from the task."`
}

func (t Task) given() load.Given {
	given := load.Given{Values: map[string]any{}, Texts: t.InputText}
	for name, raw := range t.Input {
		given.Values[name] = exact(raw)
	}
	return given
}

// Order asks for a run.
type Order struct {
	Task
	Key   string `json:"key,omitempty" maxLength:"1000" doc:"The same person and key give the same run."`
	Agent bool   `json:"agent,omitempty" doc:"An outside agent is to drive the run."`
}

// Started is a run as it was issued.
type Started struct {
	report.Run
	URL     string `json:"url,omitempty" doc:"Where the run's agent connects."`
	Token   string `json:"token,omitempty" doc:"The agent's bearer token."`
	Warning string `json:"warning,omitempty"`
}

// Checked is a task that could be issued.
type Checked struct {
	OK       bool            `json:"ok"`
	Purpose  string          `json:"purpose"`
	Workflow bool            `json:"workflow"`
	Permits  []report.Permit `json:"permits"`
	Budget   []report.Meter  `json:"budget"`
	Warnings load.Problems   `json:"warnings"`
}

// Ending is what a person says as they end a run.
type Ending struct {
	Output json.RawMessage `json:"output,omitempty" doc:"With finish."`
	Note   string          `json:"note,omitempty" maxLength:"10000" doc:"With cancel."`
}

// ByRun names a run in a path.
type ByRun struct {
	Run string `path:"run"`
}

type ending struct {
	ByRun
	Body *Ending
}

func (p *Parts) runRoutes() {
	route(p, anyone, "POST /check", "check-task", "Check a task without issuing it", p.check)
	route(p, anyone, "POST /runs", "issue-task", "Issue a task", p.issue)
	route(p, anyone, "GET /runs", "list-runs", "List the caller's runs, or for an owner all, newest first", p.runs)
	route(p, anyone, "GET /runs/{run}", "show-run", "Show a run", func(c caller, in *ByRun) (report.Run, error) { return p.show(c, in.Run) })
	route(p, anyone, "GET /runs/{run}/connection", "connect-run", "Give a run's MCP address and token", p.connection)
	route(p, anyone, "POST /runs/{run}/finish", "finish-run", "End an agent's run as done", func(c caller, in *ending) (report.Run, error) {
		return p.ended(c, in.Run, p.Coordinator.Finish(c, &c.Person, in.Run, exact(optional(in.Body).Output)))
	})
	route(p, anyone, "POST /runs/{run}/cancel", "cancel-run", "End a run early", func(c caller, in *ending) (report.Run, error) {
		return p.ended(c, in.Run, p.Coordinator.Cancel(c, c.Person, in.Run, optional(in.Body).Note))
	})
}

func (p *Parts) check(c caller, in *body[Task]) (Checked, error) {
	file, err := in.Body.load()
	if err == nil {
		_, err = p.Config()
	}
	if err != nil {
		return Checked{}, err
	}
	setting := p.Gate.Setting(c, p.Gate.World())
	draft, warnings, err := load.Check(file, in.Body.given(), setting)
	if err == nil {
		err = coordinator.CheckConfig(setting, draft)
	}
	if err != nil {
		return Checked{}, err
	}
	link := &grant.Link{Grant: draft.Grant, Usage: &grant.Usage{}, Since: setting.Now}
	return Checked{OK: true, Purpose: draft.Purpose, Workflow: draft.Workflow != nil, Permits: report.Permits(link, setting.Now),
		Budget: report.Budget(link, setting.Now), Warnings: append(load.Problems{}, warnings...)}, nil
}

func (p *Parts) issue(c caller, in *body[Order]) (Started, error) {
	file, err := in.Body.load()
	if err != nil {
		return Started{}, err
	}
	// With no version in force, the run would go without the rules that the operator meant it to have.
	accepted, badConfig := p.Config()
	if badConfig != nil && !accepted {
		return Started{}, badConfig
	}
	run, err := p.Coordinator.Issue(c, c.Person, coordinator.Order{Task: file, Given: in.Body.given(), Key: in.Body.Key, ForAgent: in.Body.Agent})
	if err != nil {
		return Started{}, err
	}
	var started Started
	if in.Body.Agent {
		started, err = p.connection(c, &ByRun{run})
	} else {
		started.Run, err = p.show(c, run)
	}
	if badConfig != nil {
		started.Warning = "the last good version of the operator's file is in force, since the present one is wrong:\n" + badConfig.Error()
	}
	return started, err
}

func (p *Parts) connection(c caller, in *ByRun) (Started, error) {
	run, err := p.show(c, in.Run)
	if err == nil && (run.Workflow || run.Erased) {
		err = problem.Usage.Errorf("%s is not a run for an agent; `behest open` starts one", in.Run)
	}
	return Started{Run: run, URL: c.origin + MCPPath, Token: p.People.RunToken(in.Run)}, err
}

func (p *Parts) runs(c caller, in *struct {
	State string `query:"state" enum:"running,waiting,compensating,done,failed,cancelled,revoked"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"100000"`
}) ([]ledger.Summary, error) {
	filter := ledger.Filter{State: in.State, Limit: in.Limit}
	if !c.IsOwner() {
		filter.Issuer = c.Name
	}
	return p.Ledger.Runs(filter)
}

// visible finds a run that the caller governs.
func (p *Parts) visible(c caller, id string) (ledger.Summary, error) {
	summary, err := p.Ledger.Run(id)
	if err == nil && !c.Governs(summary.Issuer) {
		err = problem.Forbidden.Errorf("only the issuer of %s or an owner may see it", id)
	}
	return summary, err
}

func (p *Parts) show(c caller, id string) (shown report.Run, err error) {
	summary, err := p.visible(c, id)
	if err != nil {
		return shown, err
	}
	err = p.Ledger.UpdateRun(c, id, func(tx *ledger.Tx, run *tree.Run) error {
		shown = report.OfRun(tx.Tree, run, tx.Now)
		return nil
	})
	if errors.Is(err, ledger.ErrErased) {
		return report.Run{Summary: summary, Permits: []report.Permit{}}, nil
	}
	return shown, err
}

func (p *Parts) ended(c caller, id string, err error) (report.Run, error) {
	if err != nil {
		return report.Run{}, err
	}
	return p.show(c, id)
}
