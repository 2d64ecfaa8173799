package api

import (
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/learn/bounds"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/run"
)

func (p *Parts) check(c caller, in *body[wire.Task]) (wire.CheckedTask, error) {
	file, err := in.Body.Load()
	if err != nil {
		return wire.CheckedTask{}, err
	}
	if _, err := p.Config(); err != nil {
		return wire.CheckedTask{}, err
	}
	setting := p.Upstreams.Setting(c, p.Upstreams.Current())
	setting.Folders = func(s *act.Sandbox) error { return p.Coordinator.CheckFolders(c, c.Person, s) }
	draft, warnings, err := task.Check(file, inputsOf(in.Body).Anchored(file, in.Body.InputDir), setting)
	if err != nil {
		return wire.CheckedTask{}, err
	}
	if err := run.CheckConfig(setting, draft); err != nil {
		return wire.CheckedTask{}, err
	}
	most, err := bounds.Of(draft, setting)
	if err != nil {
		return wire.CheckedTask{}, err
	}
	unused := &grant.Link{Grant: draft.Grant, Usage: &grant.Usage{}, Since: setting.Now}
	checked := wire.CheckedTask{
		OK:       true,
		Purpose:  draft.Purpose,
		Workflow: draft.Workflow != nil,
		Permits:  report.Permits(unused, setting.Now),
		Budget:   report.Budget(unused, setting.Now),
		Sandbox:  draft.Sandbox,
		Resume:   draft.Resume,
		Most:     most,
		Warnings: append(syntax.Problems{}, warnings...),
	}
	for _, gap := range most.Unknown {
		markGap(&checked, gap)
	}
	return checked, nil
}

// markGap keeps a limit that was left out from reading as a wide one, or as a default.
func markGap(checked *wire.CheckedTask, gap bounds.Gap) {
	for i := range checked.Permits {
		permit := &checked.Permits[i]
		if gap.Permit != "" && gap.Permit != permit.Name {
			continue
		}
		switch gap.Key {
		case "args":
			permit.Args[gap.Arg] = gap.Words()
		case "expires":
			permit.ExpiresAt = time.Time{}
		case "idle":
			permit.SuspendsAt = time.Time{}
		}
	}
	for i := range checked.Budget {
		if checked.Budget[i].Meter == gap.Meter {
			checked.Budget[i].Max = ""
		}
	}
}
