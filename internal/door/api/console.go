package api

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// ConsolePath is where people's browsers connect.
const ConsolePath = "/console"

type personKey struct{}

// As marks a request that is made within the process, for a person whom its maker has authenticated.
// It then has that person's rights, and needs no token.
func As(ctx context.Context, p people.Person) context.Context {
	return context.WithValue(ctx, personKey{}, p)
}

// PageOf is the console's page for a run, a request or an effect, or "" if the id is none of those.
func PageOf(id string) string {
	folder := map[string]string{"run_": "/runs/", "req_": "/requests/", "eff_": "/effects/"}[id[:min(4, len(id))]]
	if folder == "" {
		return ""
	}
	return ConsolePath + folder + url.PathEscape(id)
}

// Destination is where a link leads after the login.
type Destination struct {
	ID string `json:"id,omitempty" maxLength:"100" doc:"A run, a request or an effect."`
}

// Link logs one browser in.
type Link struct {
	URL       string    `json:"url"`
	Person    string    `json:"person"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Timeline is a stretch of a tree's entries, without their payloads.
type Timeline struct {
	Entries int64         `json:"entries" doc:"How many the whole tree has."`
	Lines   []report.Line `json:"lines"`
}

func (p *Parts) consoleRoutes() {
	p.inboxRoutes()
	route(p, "POST /console/links", "make-console-link", "Make a one-time link that logs the caller in to the console", p.link)
	route(p, "DELETE /console/sessions", "end-console-sessions", "End all of the caller's console sessions and links", func(c caller, _ *none) (Named, error) {
		return Named{c.Name}, p.Sessions.EndAll(c, c.Name)
	})
	route(p, "GET /runs/{run}/timeline", "read-timeline", "Read the latest entries of a run's tree, or those before a given one", p.timeline)
}

func (p *Parts) link(c caller, in *struct{ Body *Destination }) (Link, error) {
	query := url.Values{}
	if id := optional(in.Body).ID; PageOf(id) != "" {
		query.Set("next", PageOf(id))
	} else if id != "" {
		return Link{}, problem.Usage.Errorf("give the id of a run, a request or an effect, which begins with run_, req_ or eff_")
	}
	ticket, err := p.Sessions.Link(c, c.Name)
	query.Set("code", ticket.Secret)
	return Link{cmp.Or(p.Gate.World().Config.PublicURL, c.origin) + ConsolePath + "/login?" + query.Encode(), c.Name, ticket.Until}, err
}

func (p *Parts) timeline(_ caller, in *struct {
	ByRun
	Before int64 `query:"before" minimum:"0" doc:"The seq of the first entry already read."`
	Limit  int64 `query:"limit" default:"200" minimum:"0" maximum:"1000"`
}) (t Timeline, err error) {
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
