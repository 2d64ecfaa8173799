package api

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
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
	huma.Register(p.api, operationOf("GET /requests", "list-requests", "List the open requests that the caller may answer, oldest first"),
		func(ctx context.Context, in *requestsQuery) (*requestList, error) {
			list, err := p.requests(ctx.Value(callerKey{}).(caller), in)
			if err != nil {
				return nil, ErrorOf(err)
			}
			return list, nil
		})
	route(p, "POST /requests/{id}/approve", "approve-request", "Say yes, and carry out the held call", p.approve)
	route(p, "POST /requests/{id}/deny", "deny-request", "Say no", func(c caller, in *struct {
		ByID
		Body *Note
	}) (Answered, error) {
		return p.answer(c, in.ID, gate.Answer{Verdict: entry.Deny, Note: optional(in.Body).Note})
	})
	route(p, "POST /requests/{id}/answer", "answer-request", "Answer a question, or settle a doubt", func(c caller, in *struct {
		ByID
		Body Answer
	}) (Answered, error) {
		return p.answer(c, in.ID, gate.Answer{Verdict: entry.Reply, Note: in.Body.Note.Note, Value: exact(in.Body.Value), Result: exact(in.Body.Result)})
	})
}

type requestsQuery struct {
	Run string `query:"run"`
}

// WarningHeader says what is missing from an answer that is otherwise a success.
const WarningHeader = "Behest-Warning"

type requestList struct {
	Warning string `header:"Behest-Warning" doc:"Names the caller's runs whose requests are left out, since their records cannot be read."`
	Body    []report.Request
}

// requests passes over a tree that was altered, so that the others can still be answered.
func (p *Parts) requests(c caller, in *requestsQuery) (*requestList, error) {
	trees, err := p.Ledger.Asking()
	if err != nil {
		return nil, err
	}
	if in.Run != "" {
		if _, err := p.Ledger.Run(in.Run); err != nil {
			return nil, err
		}
		trees = slices.DeleteFunc(trees, func(id string) bool { return id != entry.TreeOf(in.Run) })
	}
	list := &requestList{Body: []report.Request{}}
	w := p.Gate.World()
	var unread []string
	for _, id := range trees {
		rows, err := p.requestsOf(c, w, id)
		if err != nil && (in.Run != "" || !unreadable(c, err)) {
			return nil, err
		}
		list.Body = append(list.Body, rows...)
		if err == nil {
			continue
		}
		slog.Error("a tree's requests cannot be read", "tree", id, "error", err)
		if run, err := p.Ledger.Run(entry.RunID(id)); err == nil && access.May(c.Person, access.Govern, run.Issuer) {
			unread = append(unread, run.Run)
		}
	}
	if unread != nil {
		list.Warning = "the requests of " + strings.Join(unread[:min(len(unread), 20)], ", ") + " are left out, since the record was altered or cannot be read; run `behest verify`"
	}
	slices.SortStableFunc(list.Body, func(a, b report.Request) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return list, nil
}

// unreadable reports whether an error in reading a tree is that tree's own, and not the database's or the caller's.
func unreadable(c caller, err error) bool {
	return c.Err() == nil && problem.Of(err) != problem.Unavailable
}

func (p *Parts) requestsOf(c caller, w *gate.World, id string) (rows []report.Request, err error) {
	err = p.Ledger.Update(c, id, func(tx *ledger.Tx) error {
		rows = nil
		for _, r := range tx.Tree.Asking() {
			concerns, err := gate.Concerns(tx, w, c.Person, r)
			if err != nil {
				return err
			}
			if concerns && tx.Now.Before(r.Lapses) {
				rows = append(rows, report.OfRequest(tx.Tree.Runs[r.Run], r, tx.Now))
			}
		}
		return nil
	})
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
