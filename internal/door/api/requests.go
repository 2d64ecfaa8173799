package api

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/gate/request"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// ByID names a request in a path.
type ByID struct {
	ID string `path:"id"`
}

func (p *Parts) requestRoutes() {
	huma.Register(p.api, operationOf("GET /requests", "list-requests", "List the open requests that the caller may answer, oldest first"),
		func(ctx context.Context, in *requestsQuery) (*requestList, error) {
			list, err := p.requests(ctx.Value(callerKey{}).(caller), in)
			if err != nil {
				return nil, wire.ErrorOf(err)
			}
			return list, nil
		})
	route(p, "POST /requests/{id}/approve", "approve-request", "Say yes, and carry out the held call", p.approve)
	route(p, "POST /requests/{id}/deny", "deny-request", "Say no", func(c caller, in *struct {
		ByID
		Body *wire.Note
	}) (wire.Answered, error) {
		return p.answer(c, in.ID, request.Answer{Verdict: entry.Deny, Note: optional(in.Body).Note})
	})
	route(p, "POST /requests/{id}/answer", "answer-request", "Answer a question, or settle a doubt", func(c caller, in *struct {
		ByID
		Body wire.Answer
	}) (wire.Answered, error) {
		return p.answer(c, in.ID, request.Answer{Verdict: entry.Reply, Note: in.Body.Note.Note, Value: exact(in.Body.Value), Result: exact(in.Body.Result)})
	})
}

type requestsQuery struct {
	Run string `query:"run"`
}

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
	w := p.Upstreams.Current()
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

func (p *Parts) requestsOf(c caller, w *upstream.Set, id string) (rows []report.Request, err error) {
	err = p.Ledger.Update(c, id, func(tx *ledger.Tx) error {
		rows = nil
		for _, r := range tx.Tree.Asking() {
			concerns, err := request.Concerns(tx, w, c.Person, r)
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
	Body *wire.Approval
}) (_ wire.Answered, err error) {
	in.Body = optional(in.Body)
	answer := request.Answer{Verdict: entry.Approve, Note: in.Body.Note.Note, Always: in.Body.Always, Free: in.Body.Free, Times: in.Body.Times}
	if answer.For, err = lasting(in.Body.For); err != nil {
		return wire.Answered{}, err
	}
	if in.Body.Permits != nil {
		file, err := in.Body.Permits.Load()
		if answer.Permits = &file; err != nil {
			return wire.Answered{}, err
		}
	}
	return p.answer(c, in.ID, answer)
}

func (p *Parts) answer(c caller, id string, answer request.Answer) (wire.Answered, error) {
	reply, err := p.Requests.Answer(c, c.Person, id, answer)
	answered := wire.Answered{ID: id, Run: reply.Run, State: reply.State, Effect: reply.Effect, Reasons: report.Reasons(reply.Reasons, "the issuer")}
	if reply.State == tree.Waiting || reply.State == tree.InDoubt {
		answered.Request = reply.Request
	}
	if reply.State == tree.Failed && reply.Result != nil {
		answered.Error = reply.Result.Text()
	}
	return answered, err
}
