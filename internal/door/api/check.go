package api

import (
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/learn/bounds"
	"behest/internal/load"
	"behest/internal/record/act"
	"behest/internal/run"
)

func (p *Parts) check(c caller, in *body[wire.Task]) (wire.CheckedTask, error) {
	file, err := in.Body.Load()
	if err == nil {
		_, err = p.Config()
	}
	if err != nil {
		return wire.CheckedTask{}, err
	}
	setting := p.Upstreams.Setting(c, p.Upstreams.Current())
	setting.Folders = func(s *act.Sandbox) error { return p.Coordinator.CheckFolders(c, c.Person, s) }
	draft, warnings, err := load.Check(file, inputsOf(in.Body), setting)
	if err == nil {
		err = run.CheckConfig(setting, draft)
	}
	if err != nil {
		return wire.CheckedTask{}, err
	}
	link := &grant.Link{Grant: draft.Grant, Usage: &grant.Usage{}, Since: setting.Now}
	checked := wire.CheckedTask{OK: true, Purpose: draft.Purpose, Workflow: draft.Workflow != nil, Sandbox: draft.Sandbox, Resume: draft.Resume,
		Permits: report.Permits(link, setting.Now),
		Budget:  report.Budget(link, setting.Now), Warnings: append(load.Problems{}, warnings...)}
	checked.Most, err = bounds.Of(draft, setting)
	for _, gap := range checked.Most.Unknown {
		markGap(&checked, gap)
	}
	return checked, err
}

// markGap keeps a limit that was left out from reading as a wide one, or as a default.
func markGap(c *wire.CheckedTask, gap bounds.Gap) {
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
