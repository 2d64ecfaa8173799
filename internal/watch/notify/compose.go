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
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

func passes(filter []string, name string) bool { return filter == nil || slices.Contains(filter, name) }

// wants applies the filters that an entry is enough for.
func wants(r *load.Receiver, e entry.Entry) bool {
	switch topic := topics[e.Kind]; {
	case !slices.Contains(r.On, topic):
		return false
	case topic == load.OnEnd:
		return passes(r.States, e.State)
	case topic == load.OnRequest && !passes(r.Kinds, e.State):
		return false
	}
	return r.Ops == nil || e.Op != "" && slices.ContainsFunc(r.Ops, func(glob string) bool { fits, _ := path.Match(glob, e.Op); return fits })
}

// compose gives the event that a row now stands for, if any, and what the row becomes once that is delivered.
func (n *Notifier) compose(ctx context.Context, r *load.Receiver, owed row) (event *Event, next row, err error) {
	run, err := n.Ledger.Run(entry.RunID(owed.tree))
	if err != nil || !passes(r.Issuers, run.Issuer) {
		return nil, row{}, err
	}
	event = &Event{Data: Data{Run: run.Run, Issuer: run.Issuer}}
	if slices.Contains(r.Include, load.WithPurpose) {
		event.Data.Purpose = run.Purpose
	}
	if owed.seq == watch {
		if !run.Live() || !slices.Contains(r.On, load.OnExpiry) {
			return nil, row{}, nil
		}
		err = n.Ledger.Update(ctx, owed.tree, func(tx *ledger.Tx) error {
			event, next = ofExpiry(event, r, owed, tx.Tree.Runs[run.Run].Link, tx.Now)
			return nil
		})
		return event, next, err
	}

	var e entry.Entry
	if err := n.Ledger.Entries(owed.tree, owed.seq, owed.seq, func(found entry.Entry) { e = found }); err != nil || !wants(r, e) {
		return nil, row{}, err
	}
	event.ID, event.Type, event.Timestamp = eventID(r.ID, e.Tree, e.Seq, owed.round), string(e.Kind), e.At
	d := &event.Data
	if d.Run, d.Request, d.Op, d.Step, d.State, d.By = e.Run, e.Request, e.Op, e.Step, e.State, e.By; e.Kind == entry.RunEnded {
		return event, row{}, nil
	}
	err = n.Ledger.Update(ctx, owed.tree, func(tx *ledger.Tx) error {
		request := tx.Tree.Requests[e.Request]
		describe(d, r, tx.Tree.Runs[request.Run], request)
		event, next = ofRequest(event, r, owed, request, tx.Now)
		return nil
	})
	if !errors.Is(err, ledger.ErrErased) {
		return event, next, err
	}
	// Only the entry is left, which is enough for first word but not for a filter on the request.
	if e.Kind == entry.RequestOpened {
		d.Kind, d.State, d.By = e.State, tree.Closed, ""
	}
	if owed.round > 0 || r.After > 0 || !passes(r.Kinds, d.Kind) {
		event = nil
	}
	return event, row{}, nil
}

// ofRequest says which event about a request is owed, and when the next reminder is.
func ofRequest(event *Event, r *load.Receiver, owed row, request *tree.Request, now time.Time) (_ *Event, next row) {
	if !passes(r.Kinds, request.Kind) {
		return nil, next
	}
	if event.Type != Opened {
		if event.Timestamp.Sub(request.Opened) < r.After {
			return nil, next
		}
		return event, next
	}
	event.Data.State, event.Data.By = request.State, ""
	waits := request.State == tree.Open && now.Before(request.Lapses)
	switch {
	case !waits && (owed.round > 0 || r.After > 0), owed.round > 0 && r.Remind == 0:
		return nil, next
	case owed.round > 0:
		event.Type, event.Timestamp, event.Data.Reminder = Reminder, now, owed.round
	case r.After > 0:
		event.Type, event.Timestamp = Escalated, request.Opened.Add(r.After)
	}
	if waits && r.Remind > 0 && (r.Reminders == 0 || owed.round < int64(r.Reminders)) {
		next = row{round: owed.round + 1, due: store.Micros(now.Add(r.Remind))}
	}
	return event, next
}

// describe adds what is known of a request. Its payloads go only while it is open, and only where they are asked for.
func describe(d *Data, r *load.Receiver, run *tree.Run, request *tree.Request) {
	d.Kind, d.OpenedAt, d.LapsesAt = request.Kind, request.Opened, request.Lapses
	with := func(payload string) bool { return request.State == tree.Open && slices.Contains(r.Include, payload) }
	for _, reason := range report.Reasons(request.Reasons, run.Issuer) {
		if d.Codes = append(d.Codes, reason.Code); reason.Needs != "" {
			d.Needs = append(d.Needs, reason.Needs)
		}
		if with(load.WithReasons) {
			d.Reasons = append(d.Reasons, reason.Message)
		}
	}
	if with(load.WithQuestion) {
		d.Question, d.Claim = request.Question, request.Claim
	}
	if with(load.WithArgs) {
		// A copy, since the tree may be read only inside its transaction.
		args, _ := value.Parse([]byte(value.Text(report.OfRequest(run, request, request.Opened).Args)))
		d.Args, _ = args.(map[string]any)
	}
}
