package api

import (
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/gate/request"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

type inboxQuery struct {
	Offset int    `query:"offset" minimum:"0"`
	Limit  int    `query:"limit" default:"100" minimum:"0" maximum:"1000"`
	Around string `query:"around" doc:"In place of offset: the page that holds this request, if it is open."`
}

func (p *Parts) inboxRoutes() {
	route(p, "GET /inbox", "read-inbox", "Give a page of the open requests that the caller may answer, in brief", p.inbox)
	route(p, "GET /requests/{id}", "show-request", "Show a request, open or closed, with the source of each value", p.dossier)
}

func (p *Parts) inbox(c caller, in *inboxQuery) (wire.Inbox, error) {
	asks, err := p.Ledger.Asks()
	rows, now, w := []ledger.Headline{}, p.Ledger.Now(), p.Upstreams.Current()
	for _, ask := range asks {
		concerns, err := p.Requests.ConcernsAsk(c, w, c.Person, ask)
		if err != nil && !unreadable(c, err) {
			return wire.Inbox{}, err
		}
		if concerns && now.Before(ask.LapsesAt) {
			rows = append(rows, ask.Headline)
		}
	}
	var stamp strings.Builder
	offset := min(in.Offset, len(rows))
	for i, row := range rows {
		if stamp.WriteString(row.ID + strings.Repeat("+", row.Approvals)); row.ID == in.Around && in.Limit > 0 {
			offset = i - i%in.Limit
		}
	}
	return wire.Inbox{len(rows), value.Digest(stamp.String()), offset, rows[offset:min(offset+in.Limit, len(rows))]}, err
}

func (p *Parts) dossier(c caller, in *ByID) (d report.RequestDetail, err error) {
	w, missing := p.Upstreams.Current(), problem.NotFound.Errorf("there is no request %q; `behest requests` lists the open ones", in.ID)
	err = p.Ledger.Update(c, entry.TreeOf(in.ID), func(tx *ledger.Tx) (err error) {
		r := tx.Tree.Requests[in.ID]
		if r == nil {
			return missing
		}
		concerns, err := request.Concerns(tx, w, c.Person, r)
		if err != nil {
			return err
		} else if !concerns {
			return problem.Forbidden.Errorf("%s, in the role %s, may not see or answer %s", c.Name, c.Role, in.ID)
		}
		d, err = report.OfRequestDetail(tx, r)
		return err
	})
	if problem.Of(err) == problem.NotFound {
		return d, missing
	} else if err != nil {
		return d, err
	}
	return d, d.NameSources(p.Ledger)
}
