package notify

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// passes reports whether a filter lets a name through. A nil one lets all.
func passes(filter []string, name string) bool { return filter == nil || slices.Contains(filter, name) }

// wants applies the filters that an entry is enough for.
func wants(r *config.Receiver, e entry.Entry) bool {
	switch topic := topics[e.Kind]; {
	case !slices.Contains(r.On, topic):
		return false
	case topic == config.OnEnd:
		return passes(r.States, e.State)
	case topic == config.OnRequest && !passes(r.Kinds, e.State):
		return false
	case r.Ops == nil:
		return true
	}
	return e.Op != "" && slices.ContainsFunc(r.Ops, func(glob string) bool {
		fits, _ := path.Match(glob, e.Op) // A malformed glob fits nothing.
		return fits
	})
}

// compose gives the event that a row now stands for, if any, and what the row becomes once that is delivered.
// The zero row means that nothing more is owed.
func (n *Notifier) compose(ctx context.Context, r *config.Receiver, owed row) (*Event, row, error) {
	run, err := n.parts.Ledger.Run(entry.RunID(owed.tree))
	if err != nil || !passes(r.Issuers, run.Issuer) {
		return nil, row{}, err
	}
	event := &Event{Data: Data{Run: run.Run, Issuer: run.Issuer}}
	if slices.Contains(r.Include, config.WithPurpose) {
		event.Data.Purpose = run.Purpose
	}
	if owed.seq != expirySeq {
		return n.composeEntry(ctx, event, r, owed)
	}
	if !run.Live() || !slices.Contains(r.On, config.OnExpiry) {
		return nil, row{}, nil
	}
	var next row
	err = n.parts.Ledger.Read(ctx, owed.tree, func(s *ledger.Snapshot) error {
		event, next = ofExpiry(event, r, owed, s.Tree.Runs[run.Run].Link, s.Now)
		return nil
	})
	return event, next, err
}

// composeEntry is compose for a row that names an entry.
func (n *Notifier) composeEntry(ctx context.Context, event *Event, r *config.Receiver, owed row) (*Event, row, error) {
	var e entry.Entry
	err := n.parts.Ledger.Entries(owed.tree, owed.seq, owed.seq, func(found entry.Entry) { e = found })
	if err != nil || !wants(r, e) {
		return nil, row{}, err
	}
	event.ID = eventID(r.ID, e.Tree, e.Seq, owed.round)
	event.Type = string(e.Kind)
	event.Timestamp = e.At
	d := &event.Data
	d.Run = e.Run
	d.Request = e.Request
	d.Op = e.Op
	d.Step = e.Step
	d.State = e.State
	d.By = e.By
	if e.Kind == entry.RunEnded {
		return event, row{}, nil
	}
	var next row
	err = n.parts.Ledger.Read(ctx, owed.tree, func(s *ledger.Snapshot) error {
		request := s.Tree.Requests[e.Request]
		describe(d, r, s.Tree.Runs[request.Run], request)
		event, next = ofRequest(event, r, owed, request, s.Now)
		return nil
	})
	if errors.Is(err, ledger.ErrErased) || errors.Is(err, ledger.ErrSetAside) {
		return ofErased(event, r, owed, e), row{}, nil
	}
	return event, next, err
}

// ofErased has only the entry to go by, which is enough for the first message but not for a filter on the request.
func ofErased(event *Event, r *config.Receiver, owed row, e entry.Entry) *Event {
	d := &event.Data
	if e.Kind == entry.RequestOpened {
		d.Kind = e.State
		d.State = string(tree.RequestClosed)
		d.By = ""
	}
	if owed.round > 0 || r.After > 0 || slices.Contains(e.Codes, entry.CodeReplaced) || !passes(r.Kinds, d.Kind) {
		return nil
	}
	return event
}

// ofRequest says which event about a request is owed, and when the next reminder is.
func ofRequest(event *Event, r *config.Receiver, owed row, request *tree.Request, now time.Time) (*Event, row) {
	if !passes(r.Kinds, string(request.Kind)) {
		return nil, row{}
	}
	if event.Type != Opened {
		if event.Timestamp.Sub(request.Opened) < r.After {
			return nil, row{}
		}
		return event, row{}
	}
	event.Data.State = string(request.State)
	event.Data.By = ""
	waits := request.State == tree.RequestOpen && now.Before(request.Lapses)
	switch {
	case owed.round > 0 && (!waits || r.Remind == 0):
		return nil, row{}
	case owed.round > 0:
		event.Type = Reminder
		event.Timestamp = now
		event.Data.Reminder = owed.round
	case r.After > 0 && !waits:
		return nil, row{}
	case r.After > 0:
		event.Type = Escalated
		event.Timestamp = request.Opened.Add(r.After)
	}
	remindersLeft := r.Remind > 0 && (r.Reminders == 0 || owed.round < int64(r.Reminders))
	if !waits || !remindersLeft {
		return event, row{}
	}
	return event, row{round: owed.round + 1, due: store.Micros(now.Add(r.Remind))}
}

// describe adds what is known of a request. Its payloads go only while it is open, and only where they are asked for.
func describe(d *Data, r *config.Receiver, run *tree.Run, request *tree.Request) {
	d.Kind = string(request.Kind)
	d.OpenedAt = request.Opened
	d.LapsesAt = request.Lapses
	with := func(payload string) bool {
		return request.State == tree.RequestOpen && slices.Contains(r.Include, payload)
	}
	for _, reason := range report.Reasons(request.Reasons, run.Issuer) {
		d.Codes = append(d.Codes, reason.Code)
		if reason.Needs != "" {
			d.Needs = append(d.Needs, reason.Needs)
		}
		if with(config.WithReasons) {
			d.Reasons = append(d.Reasons, reason.Message)
		}
	}
	if with(config.WithQuestion) {
		d.Question = request.Question
		d.Claim = request.Claim
	}
	if with(config.WithArgs) {
		// A copy, since the tree may be read only while it is shown.
		args, _ := value.Parse([]byte(value.Text(report.OfRequest(run, request, request.Opened).Args)))
		d.Args, _ = args.(map[string]any)
	}
}
