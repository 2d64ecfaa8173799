// Package tree folds a tree's entries into its present state. Nothing else is
// state: a [Tree] is changed only by [Tree.Apply], and can be dropped and rebuilt at will.
package tree

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/entry"
)

// The states of runs, steps, effects and requests.
const (
	Running      = "running"
	Waiting      = "waiting"
	Compensating = "compensating"
	Done         = "done"
	Failed       = "failed"
	Cancelled    = "cancelled"
	Revoked      = "revoked"

	Skipped = "skipped"
	// Judging marks the start of an invocation whose judge has yet to admit it.
	Judging = "judging"

	InFlight = "in_flight"
	InDoubt  = "in_doubt"
	Denied   = "denied"
	Invalid  = "invalid"

	Open     = "open"
	Approved = "approved"
	Answered = "answered"
	Lapsed   = "lapsed"
	Closed   = "closed" // its run ended, or its reason went away
)

// Tree is a run with all its child runs, and the history that they share.
type Tree struct {
	ID  string
	Seq int64
	// At is the time of the last entry.
	At   time.Time
	Runs map[string]*Run
	// Live holds the runs that have not ended.
	Live     map[string]*Run
	Effects  map[string]*Effect
	Requests map[string]*Request
	// Open holds the requests that await an answer.
	Open map[string]*Request
	// Notices holds those that only tell the owners of something. Raise is the latest for a larger `requests` budget.
	Notices map[string]*Request
	Raise   *Request
	// Unsettled holds the effects in flight or in doubt that wait for no person.
	Unsettled map[string]*Effect
	// Deferred holds those that wait for their upstream, unsent or in doubt, and those that wait behind a request.
	Deferred map[string]*Effect

	// Domains and Origins cover all that the tree has read.
	Domains []string
	Origins origin.Set

	// Signals holds, by name, those that no step has taken yet. SignalKeys holds the keys of all.
	Signals    map[string][]origin.Value
	SignalKeys map[string]bool

	// Receipts holds the latest of each, by number.
	Receipts []*entry.Receipt

	// times holds how old what each entry recorded is.
	times   []int64
	usage   map[string]*grant.Usage
	history history
	erased  bool
	// programs counts those that are running.
	programs int
}

// New is a tree with no entries.
func New(id string) *Tree {
	return &Tree{ID: id, Runs: map[string]*Run{}, Effects: map[string]*Effect{}, Requests: map[string]*Request{},
		Open: map[string]*Request{}, Notices: map[string]*Request{}, Unsettled: map[string]*Effect{}, usage: map[string]*grant.Usage{}, history: newHistory(),
		Deferred: map[string]*Effect{}, Live: map[string]*Run{}, Signals: map[string][]origin.Value{}, SignalKeys: map[string]bool{}}
}

// Usage is what the tree has used of a link.
func (t *Tree) Usage(link string) *grant.Usage {
	if t.usage[link] == nil {
		t.usage[link] = &grant.Usage{}
	}
	return t.usage[link]
}

// Apply folds in the next entry. After an error the tree must be dropped.
func (t *Tree) Apply(e *entry.Entry, payload any) error {
	if e.Format != entry.Format || e.Tree != t.ID || e.Seq != t.Seq+1 {
		return fmt.Errorf("entry %d of tree %s (format %d) cannot follow entry %d of %s", e.Seq, e.Tree, e.Format, t.Seq, t.ID)
	}
	t.Seq, t.At = e.Seq, e.At
	if t.erased = e.Kind == entry.TreeErased; t.erased || t.ID == entry.HomeTree {
		return nil
	}
	t.times = append(t.times, e.At.UnixMicro())
	if issued, ok := payload.(*entry.Issued); ok {
		t.issue(e, issued)
		return nil
	}
	run := t.Runs[e.Run]
	if run == nil {
		return fmt.Errorf("entry %d is about %q, which was never issued", e.Seq, e.Run)
	}
	switch e.Kind {
	case entry.StepLabelled:
		return nil
	case entry.RunWaiting, entry.RunTimed, entry.CredentialIssued, entry.CallDelivered, entry.CallProbed, entry.GrantReceipt, entry.GrantSuspended:
	default:
		run.stir()
	}
	switch e.Kind {
	case entry.RunWaiting:
		run.parked, run.parking = true, e.Subject
	case entry.RunTimed:
		run.WakeAt = payload.(*entry.Timed).At
	case entry.RunSignalled:
		t.signal(e, payload.(*entry.Signalled))
	case entry.RunStopping:
		run.Stopping, run.StopAs = payload.(*entry.Ended), e.State
	case entry.RunResumed:
		t.resume(run, e)
	case entry.RunEnded:
		t.end(run, e, payload.(*entry.Ended))
	case entry.ProcessStarted, entry.ProcessEnded:
		t.applyProcess(run, e, payload)
	case entry.GrantWidened, entry.GrantRenewed, entry.GrantSuspended, entry.GrantRevoked, entry.GrantAmended:
		run.applyGrant(e, payload)
	case entry.GrantReceipt:
		if r := payload.(*entry.Receipt); r.Number > len(t.Receipts) {
			t.Receipts = append(t.Receipts, r)
		} else {
			t.Receipts[r.Number-1] = r
		}
	case entry.CallProbed, entry.CredentialIssued:
	case entry.RequestOpened, entry.RequestAnswered, entry.RequestClosed:
		return t.applyRequest(run, e, payload)
	case entry.StepStarted, entry.StepAdmitted, entry.StepNoted, entry.StepFaulted, entry.StepEnded:
		t.applyStep(run, e, payload)
	default:
		return t.applyCall(run, e, payload)
	}
	return nil
}

// Due is the next time at which the tree needs looking at, or zero.
func (t *Tree) Due() (due time.Time) {
	if t.erased {
		return due // No transaction could ever clear it.
	}
	for _, r := range t.Open {
		due = grant.Earliest(due, r.Lapses)
	}
	for _, r := range t.Notices {
		due = grant.Earliest(due, r.Lapses)
	}
	for _, e := range t.Unsettled {
		due = grant.Earliest(due, e.Deadline)
	}
	for _, e := range t.Deferred {
		due = grant.Earliest(due, e.Deadline)
	}
	for _, run := range t.Live {
		due = grant.Earliest(grant.Earliest(due, run.WakeAt), run.AbandonAt())
	}
	for _, r := range t.Receipts {
		due = grant.Earliest(due, r.Retry)
	}
	return grant.Earliest(due, t.EraseAt())
}

// Busy reports whether a process has, or should have, the tree in hand.
func (t *Tree) Busy() bool {
	if t.erased {
		return false
	}
	for _, run := range t.Live {
		if run.Workflow != nil && !run.parked || run.Queued() != nil || run.Resumable() {
			return true
		}
	}
	return len(t.Unsettled)+len(t.Deferred) > 0 || t.programs > 0 || slices.ContainsFunc(InOrder(t.Open), (*Request).Midway)
}

// Age is how long ago the oldest part of a value was learnt. A person's part counts
// only where it is the whole, since a task's own words are as old as the run.
func (t *Tree) Age(from origin.Set, now time.Time) (age time.Duration) {
	if !from.Only([]string{origin.Names[origin.Person]}) {
		from[origin.Person] = 0
	}
	for _, seq := range from {
		if seq > 0 {
			age = max(age, now.Sub(time.UnixMicro(t.times[seq-1])))
		}
	}
	return age
}

// EraseAt is when the tree's `retain` runs out, or zero. A call in flight, a write in doubt or an unread notice keeps the tree.
func (t *Tree) EraseAt() time.Time {
	root := t.Runs[entry.RunID(t.ID)]
	if root == nil || root.Retain == 0 || root.End == nil || t.erased || len(t.Unsettled)+len(t.Notices) > 0 || t.Unknown(root) != nil {
		return time.Time{}
	}
	return root.Ended.Add(root.Retain)
}

// InOrder lists things by the order of their ids, which is the order of their making.
func InOrder[T any](byID map[string]T) []T {
	ids := slices.Sorted(maps.Keys(byID))
	slices.SortStableFunc(ids, func(a, b string) int { return len(a) - len(b) })
	list := make([]T, len(ids))
	for i, id := range ids {
		list[i] = byID[id]
	}
	return list
}
