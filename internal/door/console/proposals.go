package console

import (
	"behest/internal/door/api/wire"
	"behest/internal/learn/proposal"
	"behest/internal/problem"
)

type proposalsPage struct {
	Proposals []proposal.Proposal
	Enough    int
}

// Some is the first few pieces of evidence.
func (proposalsPage) Some(evidence []string) []string { return evidence[:min(len(evidence), 8)] }

func (c *console) proposalRoutes() {
	c.private("GET /proposals", showProposals)
	c.private("POST /proposals/{id}", answerProposal)
	c.private("GET /proposals/{id}", func(v *visit) error { return v.redirect(root + "/proposals") })
}

func showProposals(v *visit) error {
	all, err := v.api.Proposals()
	if err != nil {
		return err
	}
	return v.show("proposals", "Proposals", proposalsPage{Proposals: all, Enough: proposal.Enough})
}

// answerProposal shows what came of an answer without a redirect, since the proposal is then gone and its edit is still to be made.
func answerProposal(v *visit) error {
	answer, err := v.sendVerdict(v.r.PathValue("id"))
	if err != nil {
		return v.showRefused(err, showProposals)
	}
	return v.show("proposed", "Proposals", answer)
}

func (v *visit) sendVerdict(id string) (proposal.Answer, error) {
	switch v.field("verdict") {
	case "accept":
		return v.api.AcceptProposal(id, wire.Acceptance{Runs: v.r.PostForm["run"]})
	case "dismiss":
		return v.api.DismissProposal(id)
	}
	return proposal.Answer{}, problem.Usage.Errorf("choose accept or dismiss")
}
