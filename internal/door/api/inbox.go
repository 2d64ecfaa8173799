package api

import (
	"slices"
	"strings"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
)

func (p *Parts) inboxRoutes() {
	route(p, "GET /inbox", "read-inbox", "Give a page of the open requests that the caller may answer, in brief", p.inbox)
}

type inboxQuery struct {
	Offset int    `query:"offset" minimum:"0"`
	Limit  int    `query:"limit" default:"100" minimum:"0" maximum:"1000"`
	Around string `query:"around" doc:"In place of offset: the page that holds this request, if it is open."`
}

func (p *Parts) inbox(c caller, in *inboxQuery) (wire.Inbox, error) {
	rows, err := p.headlines(c)
	if err != nil {
		return wire.Inbox{}, err
	}
	offset := min(in.Offset, len(rows))
	around := slices.IndexFunc(rows, func(row index.Headline) bool { return row.ID == in.Around })
	if around >= 0 && in.Limit > 0 {
		offset = around - around%in.Limit
	}
	var stamp strings.Builder
	for _, row := range rows {
		stamp.WriteString(row.ID + strings.Repeat("+", row.Approvals))
	}
	page := rows[offset:min(offset+in.Limit, len(rows))]
	return wire.Inbox{Open: len(rows), Stamp: value.Digest(stamp.String()), Offset: offset, Requests: page}, nil
}

// headlines gives all the open requests that the caller may answer, oldest first.
func (p *Parts) headlines(c caller) ([]index.Headline, error) {
	asks, err := p.Ledger.Asks()
	if err != nil {
		return nil, err
	}
	now := p.Ledger.Now()
	set := p.Upstreams.Current()
	rows := []index.Headline{}
	for _, ask := range asks {
		concerns, err := p.Requests.ConcernsAsk(c, set, c.Person, ask)
		if err != nil && !unreadable(c, err) {
			return nil, err
		}
		if concerns && now.Before(ask.LapsesAt) {
			rows = append(rows, ask.Headline)
		}
	}
	return rows, nil
}
