package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/learn/proposal"
)

func (p *Parts) proposalRoutes() {
	route(p, "GET /proposals", "list-proposals", "List the permits to add and to cut that the caller's runs argue for", p.listProposals)
	route(p, "POST /proposals/{id}/accept", "accept-proposal", "Accept a proposal, and apply it to live runs", p.acceptProposal)
	route(p, "POST /proposals/{id}/dismiss", "dismiss-proposal", "Put a proposal away for 30 days", p.dismissProposal)
}

func (p *Parts) listProposals(c caller, _ *none) ([]proposal.Proposal, error) {
	return p.Proposals.List(c, c.Person)
}

func (p *Parts) acceptProposal(c caller, in *idAndBody[*wire.Acceptance]) (proposal.Answer, error) {
	return p.Proposals.Accept(c, c.Person, in.ID, optional(in.Body).Runs)
}

func (p *Parts) dismissProposal(c caller, in *ByID) (proposal.Answer, error) {
	return p.Proposals.Dismiss(c, c.Person, in.ID)
}
