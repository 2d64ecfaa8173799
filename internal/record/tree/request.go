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
	State         RequestState
	Opened        time.Time
	// Asked lacks its input.
	*entry.Asked
	input Value
	// Effect is the call that the request is about, if any.
	Effect  *Effect
	Answers []Answer
}

// Input reads what the person is shown with a question.
func (r *Request) Input() origin.Value { return r.input.Read() }

// Answer is one person's answer to a request.
type Answer struct {
	By    string
	At    time.Time
	Entry int64
	*entry.Answered
}

// Last is the answer that closed the request; it is empty if none did.
func (r *Request) Last() Answer {
	switch r.State {
	case RequestApproved, RequestDenied, RequestAnswered:
		return r.Answers[len(r.Answers)-1]
	case RequestOpen, RequestLapsed, RequestClosed:
	}
	return Answer{Answered: &entry.Answered{}}
}

// FromUpstream reports whether the request is the open question of a call in flight.
func (r *Request) FromUpstream() bool { return r.Effect != nil && r.Effect.Question == r }

// AwaitsLogin reports whether the request holds a call only until its connector has a login.
func (r *Request) AwaitsLogin() bool {
	return r.Effect != nil && len(r.Reasons) == 1 && r.Reasons[0].Code == decision.CodeLogin
}

// MayNeedNoAnswer reports whether a held call may need no answer: it awaits a login, or permits that have all been renewed by now.
func (t *Tree) MayNeedNoAnswer(r *Request) bool {
	if r.Effect != nil && r.Effect.State == EffectInDoubt {
		return false
	}
	if r.AwaitsLogin() {
		return true
	}
	if r.Kind != entry.AskRenewal || !decision.Renews(r.Reasons) {
		return false
	}
	for _, reason := range r.Reasons {
		if reason.Renews() && !t.Usage(reason.Link).Of(reason.Name).Renewed.After(r.Opened) {
			return false
		}
	}
	return true
}

// Asking lists all that awaits a person: the open requests, and then the notices.
func (t *Tree) Asking() []*Request { return append(InOrder(t.Open), InOrder(t.Notices)...) }

// HeldChanges lists the open requests of kind changes: one for each server that holds some.
func (t *Tree) HeldChanges() []*Request {
	return slices.DeleteFunc(InOrder(t.Notices), func(r *Request) bool { return r.Changes == nil })
}

func (t *Tree) applyRequest(run *Run, a applied) error {
	e, payload := a.Entry, a.payload
	if asked, ok := payload.(*entry.Asked); ok {
		t.open(run, a, asked)
		return nil
	}
	r := cmp.Or(t.Open[e.Request], t.Notices[e.Request])
	if r == nil {
		return fmt.Errorf("entry %d is about %q, which is not open", e.Seq, e.Request)
	}
	if answered, ok := payload.(*entry.Answered); ok {
		t.answer(run, r, e, answered)
	}
	r.State = RequestState(e.State)
	switch {
	case r.State == RequestOpen:
	case r.Kind.Outlives():
		delete(t.Notices, r.ID)
	default:
		t.close(run, r, e.At)
	}
	return nil
}

func (t *Tree) answer(run *Run, r *Request, e *entry.Entry, answered *entry.Answered) {
	r.Answers = append(r.Answers, Answer{By: e.By, At: e.At, Entry: e.Seq, Answered: answered})
	if answered.Verdict == entry.Approve && r.Effect != nil {
		t.editEffect(r.Effect)
		approval := decision.Approval{By: e.By, Shown: answered.Shown}
		r.Effect.Approvals = append(r.Effect.Approvals, approval)
		r.Effect.Unspent = append(r.Effect.Unspent, approval)
	}
	if r.Kind != entry.AskQuestion {
		return
	}
	from := origin.Of(origin.Person, e.Seq)
	t.Origins = t.Origins.Union(from)
	if step := t.editStep(run.Steps[r.Step]); step != nil {
		step.Seen = step.Seen.Union(from)
	}
}

func (t *Tree) close(run *Run, r *Request, at time.Time) {
	delete(t.Open, r.ID)
	if r.FromUpstream() {
		// The call's clock stood still while it waited.
		waited := at.Sub(r.Opened)
		call := r.Effect
		call.Question = nil
		call.Deadline = call.Deadline.Add(waited)
		call.Sent = call.Sent.Add(waited)
		t.Unsettled[call.ID] = call
	}
	for _, above := range run.Chain() {
		above.asking--
		above.answered = at
		if len(above.Link.Lapsed(at)) > len(above.Link.Lapsed(r.Opened)) {
			above.ExpiredWhileAsking = true
		}
	}
}

func (t *Tree) open(run *Run, a applied, asked *entry.Asked) {
	e := a.Entry
	r := &Request{
		ID:     e.Request,
		Run:    e.Run,
		Step:   e.Step,
		State:  RequestOpen,
		Opened: e.At,
		Asked:  entry.Outline(e.Kind, asked).(*entry.Asked),
		Effect: t.Effects[e.Effect],
	}
	if a.notes != nil || asked.Input.V != nil {
		r.input = t.values.refer(a, partInput)
	}
	t.Requests[r.ID] = r
	step := run.Steps[e.Step]
	if step != nil {
		step.asked = true
	}
	if r.Kind.Outlives() {
		t.Notices[r.ID] = r
		return
	}
	t.Open[r.ID] = r
	if r.Raises() {
		t.Raise = r
	}
	if r.Effect != nil {
		t.askAboutCall(r)
	} else if step != nil {
		step.Request = r
		step.Trail = append(step.Trail, TrailItem{Request: r})
	}
	for _, above := range run.Chain() {
		above.asking++
		if !r.Raises() {
			above.Link.Usage.Charge(operation.MeterRequests, e.Seq, e.At, value.Int(1))
		}
	}
}

// askAboutCall makes a request's call wait for the person.
func (t *Tree) askAboutCall(r *Request) {
	call := r.Effect
	call.Undelivered = call.Step == ""
	delete(t.Unsettled, call.ID)
	if r.Kind == entry.AskQuestion {
		call.Question = r
		return
	}
	call.Request = r
	if r.Kind == entry.AskInDoubt {
		call.Stalled = time.Time{}
		call.Held = time.Time{}
		call.Unspent = nil
		call.Retrying = false
		t.setDeferred(call, false)
	}
}
