package tree

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// MaxOpenRequests bounds the approvals, widenings and agents' questions that one tree has open.
const MaxOpenRequests = 100

// Request is a run's need for a person.
type Request struct {
	ID, Run, Step string
	State         string
	Opened        time.Time
	*entry.Asked
	// Effect is the call that the request is about, if any.
	Effect  *Effect
	Answers []Answer
}

// Answer is one person's answer to a request.
type Answer struct {
	By    string
	At    time.Time
	Entry int64
	*entry.Answered
}

// Last is the answer that closed the request; it is empty if none did.
func (r *Request) Last() Answer {
	if r.State == Approved || r.State == Denied || r.State == Answered {
		return r.Answers[len(r.Answers)-1]
	}
	return Answer{Answered: &entry.Answered{}}
}

// Midway reports whether the request is the open question of a call in flight.
func (r *Request) Midway() bool { return r.Effect != nil && r.Effect.Question == r }

// AwaitsLogin reports whether the request holds a call only until its connector has a login.
func (r *Request) AwaitsLogin() bool {
	return r.Effect != nil && len(r.Reasons) == 1 && r.Reasons[0].Code == decision.CodeLogin
}

// Loose reports whether a held call may need no answer: it awaits a login, or permits that have all been renewed by now.
func (t *Tree) Loose(r *Request) bool {
	if r.Effect != nil && r.Effect.State == InDoubt {
		return false
	}
	return r.AwaitsLogin() || r.Kind == entry.Renewal && decision.Renews(r.Reasons) && !slices.ContainsFunc(r.Reasons, func(reason decision.Reason) bool {
		return reason.Renews() && !t.Usage(reason.Link).Of(reason.Name).Renewed.After(r.Opened)
	})
}

// Asking lists all that awaits a person: the open requests, and then the notices.
func (t *Tree) Asking() []*Request { return append(InOrder(t.Open), InOrder(t.Notices)...) }

func (t *Tree) applyRequest(run *Run, e *entry.Entry, payload any) error {
	if asked, ok := payload.(*entry.Asked); ok {
		t.open(run, e, asked)
		return nil
	}
	r := cmp.Or(t.Open[e.Request], t.Notices[e.Request])
	if r == nil {
		return fmt.Errorf("entry %d is about %q, which is not open", e.Seq, e.Request)
	}
	if answered, ok := payload.(*entry.Answered); ok {
		r.Answers = append(r.Answers, Answer{e.By, e.At, e.Seq, answered})
		if answered.Verdict == entry.Approve && r.Effect != nil {
			approval := decision.Approval{By: e.By, Shown: answered.Shown}
			r.Effect.Approvals = append(r.Effect.Approvals, approval)
			r.Effect.Unspent = append(r.Effect.Unspent, approval)
		}
		if step := run.Steps[r.Step]; step != nil && r.Kind == entry.Question {
			step.Seen = step.Seen.Union(origin.Of(origin.Person, e.Seq))
		}
		if r.Kind == entry.Question {
			t.Origins = t.Origins.Union(origin.Of(origin.Person, e.Seq))
		}
	}
	r.State = e.State
	if r.Kind == entry.AskNotice {
		delete(t.Notices, r.ID)
	} else if r.State != Open {
		delete(t.Open, r.ID)
		if call := r.Effect; r.Midway() {
			// The call's clock stood still while it waited.
			waited := e.At.Sub(r.Opened)
			call.Question, call.Deadline, call.Sent, t.Unsettled[call.ID] = nil, call.Deadline.Add(waited), call.Sent.Add(waited), call
		}
		for _, above := range run.Chain() {
			above.asking, above.answered = above.asking-1, e.At
			if len(above.Link.Lapsed(e.At)) > len(above.Link.Lapsed(r.Opened)) {
				above.Overtaken = true
			}
		}
	}
	return nil
}

func (t *Tree) open(run *Run, e *entry.Entry, asked *entry.Asked) {
	r := &Request{ID: e.Request, Run: e.Run, Step: e.Step, State: Open, Opened: e.At, Asked: asked, Effect: t.Effects[e.Effect]}
	t.Requests[r.ID] = r
	if r.Kind == entry.AskNotice {
		t.Notices[r.ID] = r
		return
	}
	t.Open[r.ID] = r
	if r.Raises() {
		t.Raise = r
	}
	if call := r.Effect; call != nil && r.Kind == entry.Question {
		call.Question, call.Undelivered = r, call.Step == ""
		delete(t.Unsettled, call.ID)
	} else if r.Effect != nil {
		r.Effect.Request, r.Effect.Undelivered = r, r.Effect.Step == ""
		if delete(t.Unsettled, r.Effect.ID); r.Kind == entry.InDoubt {
			r.Effect.Stalled = time.Time{}
			r.Effect.Held = time.Time{}
			r.Effect.Unspent = nil
			r.Effect.Retrying = false
			t.setDeferred(r.Effect, false)
		}
	} else if step := run.Steps[e.Step]; step != nil {
		step.Request, step.Trail = r, append(step.Trail, TrailItem{Request: r})
	}
	for _, above := range run.Chain() {
		above.asking++
		if !r.Raises() {
			above.Link.Usage.Charge(operation.MeterRequests, e.Seq, e.At, value.Int(1))
		}
	}
}
