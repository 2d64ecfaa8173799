package api

import (
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/grant"
	"behest/internal/learn/bounds"
	"behest/internal/load"
	"behest/internal/record/act"
	"behest/internal/run"
)

// Checked is a task that could be issued.
type Checked struct {
	OK       bool            `json:"ok"`
	Purpose  string          `json:"purpose"`
	Workflow bool            `json:"workflow"`
	Permits  []report.Permit `json:"permits"`
	Budget   []report.Meter  `json:"budget"`
	Sandbox  *act.Sandbox    `json:"sandbox,omitempty"`
	Resume   []string        `json:"resume,omitempty"`
	Most     bounds.Bounds   `json:"most" doc:"The most that it could do and spend without asking a person."`
	Warnings load.Problems   `json:"warnings"`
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
	setting.Folders = func(s *act.Sandbox) error { return p.Coordinator.CheckFolders(c, c.Person, s) }
	draft, warnings, err := load.Check(file, in.Body.given(), setting)
	if err == nil {
		err = run.CheckConfig(setting, draft)
	}
	if err != nil {
		return Checked{}, err
	}
	link := &grant.Link{Grant: draft.Grant, Usage: &grant.Usage{}, Since: setting.Now}
	checked := Checked{OK: true, Purpose: draft.Purpose, Workflow: draft.Workflow != nil, Sandbox: draft.Sandbox, Resume: draft.Resume,
		Permits: report.Permits(link, setting.Now),
		Budget:  report.Budget(link, setting.Now), Warnings: append(load.Problems{}, warnings...)}
	checked.Most, err = bounds.Of(draft, setting)
	for _, gap := range checked.Most.Unknown {
		checked.mark(gap)
	}
	return checked, err
}

// mark keeps a limit that was left out from reading as a wide one, or as a default.
func (c *Checked) mark(gap bounds.Gap) {
	for i := range c.Permits {
		switch p := &c.Permits[i]; {
		case gap.Permit != "" && gap.Permit != p.Name:
		case gap.Key == "args":
			p.Args[gap.Arg] = gap.Words()
		case gap.Key == "expires":
			p.ExpiresAt = time.Time{}
		case gap.Key == "idle":
			p.SuspendsAt = time.Time{}
		}
	}
	for i := range c.Budget {
		if c.Budget[i].Meter == gap.Meter {
			c.Budget[i].Max = ""
		}
	}
}
