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
	// What came of an answer is shown in its place, since the proposal is then gone and its edit is still to be made.
	c.private("POST /proposals/{id}", func(v *visit) (err error) {
		var verdict proposal.Answer
		switch id := v.r.PathValue("id"); v.field("verdict") {
		case "accept":
			verdict, err = ask[proposal.Answer](v, at("POST /proposals/%s/accept", id), wire.Acceptance{Runs: v.r.PostForm["run"]})
		case "dismiss":
			verdict, err = ask[proposal.Answer](v, at("POST /proposals/%s/dismiss", id), nil)
		default:
			err = problem.Usage.Errorf("choose accept or dismiss")
		}
		if err != nil {
			return v.again(err, showProposals)
		}
		return v.show("proposed", "Proposals", verdict)
	})
	c.private("GET /proposals/{id}", func(v *visit) error { return v.redirect(root + "/proposals") })
}

func showProposals(v *visit) error {
	all, err := ask[[]proposal.Proposal](v, "GET /proposals", nil)
	if err != nil {
		return err
	}
	return v.show("proposals", "Proposals", proposalsPage{all, proposal.Enough})
}
