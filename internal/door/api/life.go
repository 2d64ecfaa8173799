package api

import (
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
)

func (p *Parts) lifeRoutes() {
	route(p, "POST /runs/{run}/suspend", "suspend-grant", "Suspend a grant, or some of its permits", func(c caller, in *struct {
		ByRun
		Body *wire.Suspension
	}) (report.Run, error) {
		return p.then(c, in.Run, p.Coordinator.Suspend(c, c.Person, in.Run, optional(in.Body).Permits, optional(in.Body).Note.Note))
	})
	route(p, "GET /runs/{run}/renewal", "preview-renewal", "Show what a renewal would be about, and what has changed", func(c caller, in *struct {
		ByRun
		Permits []string `query:"permit,explode"`
	}) (report.Renewal, error) {
		return p.renewal(c, in.Run, in.Permits)
	})
	route(p, "POST /runs/{run}/renew", "renew-grant", "Renew named permits, or all that have stopped", p.renew)
	route(p, "POST /runs/{run}/amend", "amend-run", "Change a run's inputs, and suspend the permits that depend on them", func(c caller, in *struct {
		ByRun
		Body wire.Amendment
	}) (report.Run, error) {
		return p.then(c, in.Run, p.Coordinator.Amend(c, c.Person, in.Run, inputsOf(wire.Task{Input: in.Body.Input, InputText: in.Body.InputText})))
	})
	route(p, "POST /runs/{run}/erase", "erase-run", "Erase a tree that has ended", func(c caller, in *ByRun) (report.Erasure, error) {
		if err := p.Coordinator.Erase(c, c.Person, in.Run); err != nil {
			return report.Erasure{}, err
		}
		return p.erasure(in.Run)
	})
	route(p, "POST /effects/{id}/settle", "settle-effect", "Say what became of a call that is in doubt", func(c caller, in *struct {
		ByID
		Body wire.Settlement
	}) (report.Run, error) {
		return p.then(c, entry.RunID(entry.TreeOf(in.ID)), p.Requests.Settle(c, c.Person, in.ID, in.Body.Value))
	})
	route(p, "POST /connectors/{name}/events", "account-event", "Suspend every permit on a connector whose account has changed", p.announce)
}

func (p *Parts) erasure(run string) (report.Erasure, error) {
	last, err := p.Ledger.Last(entry.TreeOf(run))
	if err != nil {
		return report.Erasure{}, err
	}
	return report.OfErasure(last.Entry), nil
}

func (p *Parts) renewal(c caller, id string, names []string) (r report.Renewal, err error) {
	summary, err := p.visible(c, id)
	if err != nil {
		return r, err
	}
	config := p.Upstreams.Current().Config
	err = p.Ledger.UpdateRun(c, id, func(tx *ledger.Tx, current *tree.Run) error {
		permits, err := run.Renewable(current, names, tx.Now)
		shown := report.OfRun(tx.Tree, current, tx.Now)
		if shown.Explain(tx.Tree, current, config, tx.Now); err == nil {
			r = report.OfRenewal(tx.Tree, current, shown, permits)
		}
		return err
	})
	if err == nil {
		err = r.AddHome(p.Ledger, summary.Issuer, summary.IssuedAt)
	}
	return r, err
}

func (p *Parts) renew(c caller, in *struct {
	ByRun
	Body *wire.RenewRequest
}) (renewed wire.Renewed, err error) {
	how := optional(in.Body)
	r := run.Renewal{Permits: how.Permits, Note: how.Note.Note, Narrowing: load.Narrowing{Times: how.Times, Args: how.Args}, Seen: how.Seen}
	if r.For, err = lasting(how.For); err == nil {
		renewed.Renewal, err = p.renewal(c, in.Run, how.Permits)
	}
	if err != nil {
		return renewed, err
	}
	if r.Shown = renewed.Renewal.Changes; r.Seen == 0 {
		r.Seen = renewed.Renewal.Seen
	}
	renewed.Run, err = p.then(c, in.Run, p.Coordinator.Renew(c, c.Person, in.Run, r))
	return renewed, err
}

// lasting reads --for, which may be left out.
func lasting(text string) (time.Duration, error) {
	d, err := value.ParseDuration(text)
	if text != "" && (err != nil || d == 0) {
		return 0, problem.Usage.Errorf("--for takes a duration above zero, such as 10m, 2h or 7d")
	}
	return d, nil
}

func (p *Parts) announce(c caller, in *struct {
	ByName
	Body wire.AccountEvent
}) (wire.AccountEventResult, error) {
	done := wire.AccountEventResult{in.Name, in.Body.Kind, []string{}}
	if known := p.Upstreams.Current().Config.ConnectorNames(); !slices.Contains(known, in.Name) {
		return done, problem.NotFound.Errorf("there is no connector %q; %s", in.Name, load.Suggest(in.Name, known))
	}
	source := "reported by " + c.Name
	if note := in.Body.Note.Note; note != "" {
		source += ": " + note
	}
	err := p.Ledger.Update(c, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Announce(c.Name, entry.Notice{Connector: in.Name, Kind: in.Body.Kind, Source: source})
		trees, err := ledger.Reaching(tx, in.Name, 1000)
		for _, id := range trees {
			done.Runs = append(done.Runs, entry.RunID(id))
		}
		return err
	})
	return done, err
}
