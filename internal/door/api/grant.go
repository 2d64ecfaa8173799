package api

import (
	"cmp"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
)

func (p *Parts) grantRoutes() {
	route(p, "POST /runs/{run}/suspend", "suspend-grant", "Suspend a grant, or some of its permits", p.suspend)
	route(p, "GET /runs/{run}/renewal", "preview-renewal", "Show what a renewal would be about, and what has changed", p.previewRenewal)
	route(p, "POST /runs/{run}/renew", "renew-grant", "Renew named permits, or all that have stopped", p.renew)
	route(p, "POST /runs/{run}/amend", "amend-run", "Change a run's inputs, and suspend the permits that depend on them", p.amend)
	route(p, "POST /runs/{run}/erase", "erase-run", "Erase a tree that has ended", p.erase)
	route(p, "POST /effects/{id}/settle", "settle-effect", "Say what became of a call that is in doubt", p.settle)
	route(p, "POST /connectors/{name}/events", "account-event",
		"Suspend every permit on a connector whose account has changed", p.accountEvent)
}

func (p *Parts) suspend(c caller, in *runAndBody[*wire.Suspension]) (report.Run, error) {
	how := optional(in.Body)
	if err := p.Coordinator.Suspend(c, c.Person, in.Run, how.Permits, how.Note.Note); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}

type renewalQuery struct {
	ByRun
	Permits []string `query:"permit,explode"`
}

func (p *Parts) previewRenewal(c caller, in *renewalQuery) (report.Renewal, error) {
	summary, err := p.visible(c, in.Run)
	if err != nil {
		return report.Renewal{}, err
	}
	config := p.Upstreams.Current().Config
	var preview report.Renewal
	err = p.Ledger.ReadRun(c, in.Run, func(seen *ledger.Snapshot, current *tree.Run) error {
		permits, err := run.Renewable(current, in.Permits, seen.Now)
		if err != nil {
			return err
		}
		shown := report.OfRun(seen.Tree, current, seen.Now)
		shown.Explain(seen.Tree, current, config, seen.Now)
		preview = report.OfRenewal(seen.Tree, current, shown, permits)
		return nil
	})
	if err != nil {
		return report.Renewal{}, err
	}
	err = preview.AddHome(p.Ledger, summary.Issuer, summary.IssuedAt)
	return preview, err
}

func (p *Parts) renew(c caller, in *runAndBody[*wire.RenewRequest]) (wire.Renewed, error) {
	how := optional(in.Body)
	duration, err := parseFor(how.For)
	if err != nil {
		return wire.Renewed{}, err
	}
	preview, err := p.previewRenewal(c, &renewalQuery{ByRun: in.ByRun, Permits: how.Permits})
	if err != nil {
		return wire.Renewed{}, err
	}
	renewal := run.Renewal{
		Permits:   how.Permits,
		Note:      how.Note.Note,
		Narrowing: task.Narrowing{Times: how.Times, For: duration, Args: how.Args},
		Shown:     preview.Changes,
		Seen:      cmp.Or(how.Seen, preview.Seen),
	}
	if err := p.Coordinator.Renew(c, c.Person, in.Run, renewal); err != nil {
		return wire.Renewed{}, err
	}
	shown, err := p.show(c, in.Run)
	return wire.Renewed{Run: shown, Renewal: preview}, err
}

func (p *Parts) amend(c caller, in *runAndBody[wire.Amendment]) (report.Run, error) {
	inputs := inputsOf(wire.Task{Input: in.Body.Input, InputText: in.Body.InputText})
	if err := p.Coordinator.Amend(c, c.Person, in.Run, inputs, in.Body.InputDir); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}

func (p *Parts) erase(c caller, in *ByRun) (report.Erasure, error) {
	if err := p.Coordinator.Erase(c, c.Person, in.Run); err != nil {
		return report.Erasure{}, err
	}
	return p.erasure(in.Run)
}

// erasure reads what was erased of a run's tree, from its last entry.
func (p *Parts) erasure(id string) (report.Erasure, error) {
	last, err := p.Ledger.Last(entry.TreeOf(id))
	if err != nil {
		return report.Erasure{}, err
	}
	return report.OfErasure(last.Entry), nil
}

func (p *Parts) settle(c caller, in *idAndBody[wire.Settlement]) (report.Run, error) {
	if err := p.Requests.Settle(c, c.Person, in.ID, in.Body.Value); err != nil {
		return report.Run{}, err
	}
	return p.show(c, entry.RunID(entry.TreeOf(in.ID)))
}

func (p *Parts) accountEvent(c caller, in *nameAndBody[wire.AccountEvent]) (wire.AccountEventResult, error) {
	event := run.AccountEvent{Connector: in.Name, Kind: in.Body.Kind, Note: in.Body.Note.Note}
	runs, err := p.Coordinator.ReportAccountEvent(c, c.Person, event)
	return wire.AccountEventResult{Connector: in.Name, Kind: in.Body.Kind, Runs: runs}, err
}
