package api

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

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

// maxUnreadNamed bounds the runs that a warning names.
const maxUnreadNamed = 20

func (p *Parts) requestRoutes() {
	register(p, operationOf("GET /requests", "list-requests", "List the open requests that the caller may answer, oldest first"),
		p.listRequests)
	route(p, "GET /requests/{id}", "show-request", "Show a request, open or closed, with the source of each value", p.showRequest)
	route(p, "POST /requests/{id}/approve", "approve-request", "Say yes, and carry out the held call", p.approve)
	route(p, "POST /requests/{id}/deny", "deny-request", "Say no", p.deny)
	route(p, "POST /requests/{id}/answer", "answer-request", "Answer a question, or settle a doubt", p.reply)
}

type requestsQuery struct {
	Run string `query:"run"`
}

type requestList struct {
	Warning string `header:"Behest-Warning" doc:"Names the caller's runs whose requests are left out, since their records cannot be read."`
	Body    []report.Request
}

// listRequests passes over a tree that was altered, unless it was asked for, so that the others can still be answered.
func (p *Parts) listRequests(c caller, in *requestsQuery) (*requestList, error) {
	trees, err := p.askingTrees(in.Run)
	if err != nil {
		return nil, err
	}
	set := p.Upstreams.Current()
	list := &requestList{Body: []report.Request{}}
	var unread []string
	for _, id := range trees {
		open, err := p.requestsOf(c, set, id)
		if err == nil {
			list.Body = append(list.Body, open...)
			continue
		}
		if in.Run != "" || !unreadable(c, err) {
			return nil, err
		}
		slog.Error("a tree's requests cannot be read", "tree", id, "error", err)
		if p.governs(c, entry.RunID(id)) {
			unread = append(unread, entry.RunID(id))
		}
	}
	if unread != nil {
		named := strings.Join(unread[:min(len(unread), maxUnreadNamed)], ", ")
		list.Warning = "the requests of " + named + " are left out, since the record was altered or cannot be read; run `behest verify`"
	}
	slices.SortStableFunc(list.Body, func(a, b report.Request) int { return a.OpenedAt.Compare(b.OpenedAt) })
	return list, nil
}

// askingTrees lists the trees that have open requests: all of them, or at most that of one run.
func (p *Parts) askingTrees(run string) ([]string, error) {
	trees, err := p.Ledger.Asking()
	if err != nil {
		return nil, err
	}
	if run == "" {
		return trees, nil
	}
	if _, err := p.Ledger.Run(run); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(trees, func(id string) bool { return id != entry.TreeOf(run) }), nil
}

func (p *Parts) governs(c caller, run string) bool {
	summary, err := p.Ledger.Run(run)
	return err == nil && access.May(c.Person, access.Govern, summary.Issuer)
}

// unreadable reports whether an error in reading a tree is that tree's own, and not the database's or the caller's.
func unreadable(c caller, err error) bool {
	return c.Err() == nil && problem.Of(err) != problem.Unavailable
}

// requestsOf gives the open requests of one tree that the caller may answer.
func (p *Parts) requestsOf(c caller, set *upstream.Set, id string) ([]report.Request, error) {
	var open []report.Request
	err := p.Ledger.Read(c, id, func(seen *ledger.Snapshot) error {
		var answerable []*tree.Request
		for _, r := range seen.Tree.Asking() {
			concerns, err := p.Requests.ConcernsSeen(c, set, c.Person, seen, r)
			if err != nil {
				return err
			}
			if concerns && seen.Now.Before(r.Lapses) {
				answerable = append(answerable, r)
			}
		}
		open = report.OfRequests(seen.Tree, answerable, report.ListedArgs, seen.Now)
		return nil
	})
	return open, err
}

func (p *Parts) showRequest(c caller, in *ByID) (report.RequestDetail, error) {
	set := p.Upstreams.Current()
	missing := problem.NotFound.Errorf("there is no request %q; `behest requests` lists the open ones", in.ID)
	var detail report.RequestDetail
	err := p.Ledger.Read(c, entry.TreeOf(in.ID), func(seen *ledger.Snapshot) error {
		r := seen.Tree.Requests[in.ID]
		if r == nil {
			return missing
		}
		concerns, err := p.Requests.ConcernsSeen(c, set, c.Person, seen, r)
		if err != nil {
			return err
		}
		if !concerns {
			return problem.Forbidden.Errorf("%s, in the role %s, may not see or answer %s", c.Name, c.Role, in.ID)
		}
		detail, err = report.OfRequestDetail(seen, r)
		return err
	})
	if problem.Of(err) == problem.NotFound {
		return report.RequestDetail{}, missing
	}
	if err != nil {
		return report.RequestDetail{}, err
	}
	err = detail.NameSources(p.Ledger)
	return detail, err
}

func (p *Parts) approve(c caller, in *idAndBody[*wire.Approval]) (wire.Answered, error) {
	how := optional(in.Body)
	duration, err := parseFor(how.For)
	if err != nil {
		return wire.Answered{}, err
	}
	answer := request.Answer{
		Verdict: entry.Approve,
		Note:    how.Note.Note,
		Always:  how.Always || how.Project,
		Project: how.Project,
		Free:    how.Free,
		Times:   how.Times,
		For:     duration,
	}
	if how.Permits != nil {
		file, err := how.Permits.Load()
		if err != nil {
			return wire.Answered{}, err
		}
		answer.Permits = &file
	}
	return p.answer(c, in.ID, answer)
}

func (p *Parts) deny(c caller, in *idAndBody[*wire.Note]) (wire.Answered, error) {
	return p.answer(c, in.ID, request.Answer{Verdict: entry.Deny, Note: optional(in.Body).Note})
}

func (p *Parts) reply(c caller, in *idAndBody[wire.Answer]) (wire.Answered, error) {
	answer := request.Answer{Verdict: entry.Reply, Note: in.Body.Note.Note, Value: exact(in.Body.Value), Result: exact(in.Body.Result)}
	return p.answer(c, in.ID, answer)
}

func (p *Parts) answer(c caller, id string, answer request.Answer) (wire.Answered, error) {
	reply, err := p.Requests.Answer(c, c.Person, id, answer)
	if errors.Is(err, request.ErrAboutChanges) {
		return p.answerChanges(c, id, answer)
	}
	if err != nil {
		return wire.Answered{}, err
	}
	answered := wire.Answered{
		ID:      id,
		Run:     reply.Run,
		State:   string(reply.State),
		Effect:  reply.Effect,
		Kept:    reply.Kept,
		Reasons: report.Reasons(reply.Reasons, "the issuer"),
	}
	if reply.State == tree.EffectWaiting || reply.State == tree.EffectInDoubt {
		answered.Request = reply.Request
	}
	if reply.State == tree.EffectFailed && reply.Result != nil {
		answered.Error = reply.Result.Text()
	}
	return answered, nil
}
