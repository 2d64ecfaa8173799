package api

import (
	"encoding/json"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/gate"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
)

// Note is what a person adds to an answer, for the agent and the record.
type Note struct {
	Note string `json:"note,omitempty" maxLength:"10000"`
}

// Approval is a yes, and what it adds to the grant.
type Approval struct {
	Note
	Always  bool     `json:"always,omitempty" doc:"Add a permit for the same call."`
	Free    []string `json:"free,omitempty" doc:"The arguments that it leaves open."`
	Permits *File    `json:"permits,omitempty" doc:"Written permits to add."`
	Times   int      `json:"times,omitempty" minimum:"1" doc:"The most uses of each added permit."`
	For     string   `json:"for,omitempty" doc:"How long each added permit lasts, such as 2h."`
}

// Answer is a reply to a question, or word of a call in doubt.
type Answer struct {
	Note
	Value  json.RawMessage `json:"value"`
	Result json.RawMessage `json:"result,omitempty" doc:"What a call in doubt gave, if it happened."`
}

// Answered is what came of an answer.
type Answered struct {
	ID      string          `json:"id"`
	Run     string          `json:"run"`
	State   string          `json:"state" enum:"done,failed,waiting,denied,in_doubt" doc:"That of the call, if the request was about one."`
	Effect  string          `json:"effect,omitempty"`
	Request string          `json:"request,omitempty" doc:"The request that is now open, if the call still waits."`
	Reasons []report.Reason `json:"reasons"`
	Error   string          `json:"error,omitempty" doc:"What a call that failed said."`
}

// ByID names a request in a path.
type ByID struct {
	ID string `path:"id"`
}

func (p *Parts) requestRoutes() {
	route(p, anyone, "GET /requests", "list-requests", "List the open requests that the caller may answer, oldest first", p.requests)
	route(p, anyone, "POST /requests/{id}/approve", "approve-request", "Say yes, and carry out the held call", p.approve)
	route(p, anyone, "POST /requests/{id}/deny", "deny-request", "Say no", func(c caller, in *struct {
		ByID
		Body *Note
	}) (Answered, error) {
		return p.answer(c, in.ID, gate.Answer{Verdict: entry.Deny, Note: optional(in.Body).Note})
	})
	route(p, anyone, "POST /requests/{id}/answer", "answer-request", "Answer a question, or settle a doubt", func(c caller, in *struct {
		ByID
		Body Answer
	}) (Answered, error) {
		return p.answer(c, in.ID, gate.Answer{Verdict: entry.Reply, Note: in.Body.Note.Note, Value: exact(in.Body.Value), Result: exact(in.Body.Result)})
	})
}

func (p *Parts) requests(c caller, in *struct {
	Run string `query:"run"`
}) ([]report.Request, error) {
	trees, err := p.Ledger.Asking()
	if in.Run != "" {
		_, err = p.Ledger.Run(in.Run)
		trees = slices.DeleteFunc(trees, func(id string) bool { return id != entry.TreeOf(in.Run) })
	}
	w, rows := p.Gate.World(), []report.Request{}
	for i := 0; i < len(trees) && err == nil; i++ {
		err = p.Ledger.Update(c, trees[i], func(tx *ledger.Tx) error {
			for _, r := range tree.InOrder(tx.Tree.Open) {
				if run := tx.Tree.Runs[r.Run]; tx.Now.Before(r.Lapses) && gate.Concerns(w, c.Person, run, r) {
					rows = append(rows, report.OfRequest(run, r))
				}
			}
			return nil
		})
	}
	slices.SortStableFunc(rows, func(a, b report.Request) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return rows, err
}

func (p *Parts) approve(c caller, in *struct {
	ByID
	Body *Approval
}) (_ Answered, err error) {
	in.Body = optional(in.Body)
	answer := gate.Answer{Verdict: entry.Approve, Note: in.Body.Note.Note, Always: in.Body.Always, Free: in.Body.Free, Times: in.Body.Times}
	if answer.For, err = lasting(in.Body.For); err != nil {
		return Answered{}, err
	}
	if in.Body.Permits != nil {
		file, err := in.Body.Permits.load()
		if answer.Permits = &file; err != nil {
			return Answered{}, err
		}
	}
	return p.answer(c, in.ID, answer)
}

func (p *Parts) answer(c caller, id string, answer gate.Answer) (Answered, error) {
	reply, err := p.Gate.Answer(c, c.Person, id, answer)
	answered := Answered{ID: id, Run: reply.Run, State: reply.State, Effect: reply.Effect, Reasons: report.Reasons(reply.Reasons, "the issuer")}
	if reply.State == tree.Waiting || reply.State == tree.InDoubt {
		answered.Request = reply.Request
	}
	if reply.State == tree.Failed && reply.Result != nil {
		answered.Error = reply.Result.Text()
	}
	return answered, err
}
