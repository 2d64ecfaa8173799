package client

import (
	"io"

	"behest/internal/door/api/wire"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
	"behest/internal/learn/proposal"
	"behest/internal/learn/suggest"
)

// Suggest writes the narrowest task that allows what some runs did.
func (c *Client) Suggest(r wire.SuggestRequest) (suggest.Suggestion, error) {
	return call[suggest.Suggestion](c, "POST /suggest", r)
}

// Proposals lists the permits to add and to cut that runs argue for.
func (c *Client) Proposals() ([]proposal.Proposal, error) {
	return call[[]proposal.Proposal](c, "GET /proposals", nil)
}

// AcceptProposal accepts a proposal, and applies it to some live runs.
func (c *Client) AcceptProposal(id string, a wire.Acceptance) (proposal.Answer, error) {
	return call[proposal.Answer](c, fill("POST /proposals/%s/accept", id), a)
}

// DismissProposal puts a proposal away.
func (c *Client) DismissProposal(id string) (proposal.Answer, error) {
	return call[proposal.Answer](c, fill("POST /proposals/%s/dismiss", id), nil)
}

func filterQuery(f eval.Filter) string {
	return fill("?act=%s&version=%s&run=%s&label=%s&limit=%s", f.Act, f.Version, f.Run, f.Label, f.Limit)
}

// Invocations lists the invocations of Acts, newest first.
func (c *Client) Invocations(f eval.Filter) ([]eval.Invocation, error) {
	return call[[]eval.Invocation](c, "GET /invocations"+filterQuery(f), nil)
}

// Envelopes streams what Acts were given, as JSON Lines. The caller closes the stream.
func (c *Client) Envelopes(f eval.Filter) (io.ReadCloser, error) {
	return c.send("GET /envelopes"+filterQuery(f), nil)
}

// Label says whether what an Act did was right.
func (c *Client) Label(run string, l eval.Label) (eval.Invocation, error) {
	return call[eval.Invocation](c, fill("POST /runs/%s/labels", run), l)
}

// ActStats counts invocations by Act version: of one Act, or with none of all.
func (c *Client) ActStats(act string) ([]eval.Tally, error) {
	return call[[]eval.Tally](c, fill("GET /stats/acts?act=%s", act), nil)
}

// StartEval starts a run that tries a file's Acts on labelled envelopes.
func (c *Client) StartEval(r wire.EvalRequest) (eval.Report, error) {
	return call[eval.Report](c, "POST /evals", r)
}

// Eval gives an eval's report as it stands.
func (c *Client) Eval(run string) (eval.Report, error) {
	return call[eval.Report](c, fill("GET /evals/%s", run), nil)
}

// NextDrill gives a request to practise on. It is the same one until it is answered.
func (c *Client) NextDrill(r wire.DrillRequest) (drill.Drill, error) {
	return call[drill.Drill](c, "POST /drills", r)
}

// Drill shows one of the caller's drills.
func (c *Client) Drill(id string) (drill.Drill, error) {
	return call[drill.Drill](c, fill("GET /drills/%s", id), nil)
}

// AnswerDrill scores an answer to a drill.
func (c *Client) AnswerDrill(id, answer string) (drill.Result, error) {
	return call[drill.Result](c, fill("POST /drills/%s/answer", id), wire.DrillAnswer{Answer: answer})
}

// Practice gives a person's answers to drills, or with none the caller's.
func (c *Client) Practice(person string) (drill.Practice, error) {
	return call[drill.Practice](c, fill("GET /practice?person=%s", person), nil)
}
