package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/learn/proposal"
	"behest/internal/run"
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
	apply := func(accepted proposal.Proposal, id string) error { return p.applyProposal(c, accepted, id) }
	return p.Proposals.Accept(c, c.Person, in.ID, optional(in.Body).Runs, apply)
}

// applyProposal adds a permit in the caller's name, so that their role bounds it at every call. A cut revokes the permit, with a receipt.
func (p *Parts) applyProposal(c caller, accepted proposal.Proposal, id string) error {
	if accepted.Kind == proposal.Permit {
		return p.Requests.Widen(c, c.Person, id, []byte(accepted.YAML))
	}
	return p.Coordinator.Revoke(c, c.Person, id, run.Revocation{Permits: []string{accepted.Name}, Note: accepted.Why})
}

func (p *Parts) dismissProposal(c caller, in *ByID) (proposal.Answer, error) {
	return p.Proposals.Dismiss(c, c.Person, in.ID)
}
