package api

import (
	"behest/internal/audit/report"
	"behest/internal/coordinator"
	"behest/internal/kernel/grant"
	"behest/internal/load"
)

// Checked is a task that could be issued.
type Checked struct {
	OK       bool            `json:"ok"`
	Purpose  string          `json:"purpose"`
	Workflow bool            `json:"workflow"`
	Permits  []report.Permit `json:"permits"`
	Budget   []report.Meter  `json:"budget"`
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
