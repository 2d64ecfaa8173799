package api

import (
	"cmp"
	"net/url"

	"behest/internal/door/api/wire"
	"behest/internal/problem"
)

func (p *Parts) consoleRoutes() {
	route(p, "POST /console/links", "make-console-link", "Make a one-time link that logs the caller in to the console", p.consoleLink)
	route(p, "DELETE /console/sessions", "end-console-sessions",
		"End all of the caller's console sessions and links", p.endConsoleSessions)
}

// publicURL is where people reach the server.
func (p *Parts) publicURL(c caller) string {
	return cmp.Or(p.Upstreams.Current().Config.PublicURL, c.origin)
}

func (p *Parts) consoleLink(c caller, in *body[*wire.LinkDestination]) (wire.ConsoleLink, error) {
	query := url.Values{}
	if id := optional(in.Body).ID; id != "" {
		page := wire.PageOf(id)
		if page == "" {
			return wire.ConsoleLink{}, problem.Usage.Errorf("give the id of a run, a request or an effect, which begins with run_, req_ or eff_")
		}
		query.Set("next", page)
	}
	ticket, err := p.Sessions.Link(c, c.Name)
	if err != nil {
		return wire.ConsoleLink{}, err
	}
	query.Set("code", ticket.Secret)
	address := p.publicURL(c) + wire.ConsolePath + "/login?" + query.Encode()
	return wire.ConsoleLink{URL: address, Person: c.Name, ExpiresAt: ticket.Until}, nil
}

func (p *Parts) endConsoleSessions(c caller, _ *none) (wire.Named, error) {
	err := p.Sessions.EndAll(c, c.Name)
	return wire.Named{Name: c.Name}, err
}
