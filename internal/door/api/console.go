package api

import (
	"cmp"
	"context"
	"net/url"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

type personKey struct{}

// As marks a request that is made within the process, for a person whom its maker has authenticated.
// It then has that person's rights, and needs no token.
func As(ctx context.Context, p people.Person) context.Context {
	return context.WithValue(ctx, personKey{}, p)
}

func (p *Parts) consoleRoutes() {
	p.inboxRoutes()
	route(p, "POST /console/links", "make-console-link", "Make a one-time link that logs the caller in to the console", p.link)
	route(p, "DELETE /console/sessions", "end-console-sessions", "End all of the caller's console sessions and links", func(c caller, _ *none) (wire.Named, error) {
		return wire.Named{c.Name}, p.Sessions.EndAll(c, c.Name)
	})
	route(p, "GET /runs/{run}/timeline", "read-timeline", "Read the latest entries of a run's tree, or those before a given one", p.timeline)
}

func (p *Parts) link(c caller, in *struct{ Body *wire.LinkDestination }) (wire.ConsoleLink, error) {
	query := url.Values{}
	if id := optional(in.Body).ID; wire.PageOf(id) != "" {
		query.Set("next", wire.PageOf(id))
	} else if id != "" {
		return wire.ConsoleLink{}, problem.Usage.Errorf("give the id of a run, a request or an effect, which begins with run_, req_ or eff_")
	}
	ticket, err := p.Sessions.Link(c, c.Name)
	query.Set("code", ticket.Secret)
	return wire.ConsoleLink{cmp.Or(p.Upstreams.Current().Config.PublicURL, c.origin) + wire.ConsolePath + "/login?" + query.Encode(), c.Name, ticket.Until}, err
}

func (p *Parts) timeline(_ caller, in *struct {
	ByRun
	Before int64 `query:"before" minimum:"0" doc:"The seq of the first entry already read."`
	Limit  int64 `query:"limit" default:"200" minimum:"0" maximum:"1000"`
}) (t wire.Timeline, err error) {
	id := entry.TreeOf(in.Run)
	t.Lines = []report.Line{}
	if t.Entries, err = p.Ledger.Length(id); err != nil {
		return t, err
	}
	last := t.Entries
	if in.Before > 0 {
		last = min(last, in.Before-1)
	}
	// Large payloads make a page of records shorter than was asked.
	for after := max(0, last-in.Limit); after < last; {
		records, err := p.Ledger.Records(id, after, int(last-after))
		if err != nil || len(records) == 0 {
			return t, err
		}
		for _, r := range records {
			line, err := report.OfRecord(r)
			if err != nil {
				return t, err
			}
			line.Payload, after = nil, r.Seq
			t.Lines = append(t.Lines, line)
		}
	}
	return t, nil
}
