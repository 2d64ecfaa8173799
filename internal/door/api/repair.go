package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/learn/proposal"
	"behest/internal/upstream"
)

// ByProposal names a proposal in a path.
type ByProposal struct {
	ID string `path:"id"`
}

func (p *Parts) repairRoutes() {
	route(p, "GET /connectors", "list-connectors", "Say which connectors are up, throttled or down", func(caller, *none) ([]upstream.Health, error) {
		return p.Upstreams.Health()
	})
	route(p, "GET /proposals", "list-proposals", "List the permits to add and to cut that the caller's runs argue for", func(c caller, _ *none) ([]proposal.Proposal, error) {
		return p.Proposals.List(c, c.Person)
	})
	route(p, "POST /proposals/{id}/accept", "accept-proposal", "Accept a proposal, and apply it to live runs", func(c caller, in *struct {
		ByProposal
		Body *wire.Acceptance
	}) (proposal.Answer, error) {
		return p.Proposals.Accept(c, c.Person, in.ID, optional(in.Body).Runs)
	})
	route(p, "POST /proposals/{id}/dismiss", "dismiss-proposal", "Put a proposal away for 30 days", func(c caller, in *ByProposal) (proposal.Answer, error) {
		return p.Proposals.Dismiss(c, c.Person, in.ID)
	})
}
