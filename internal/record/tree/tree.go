// Package tree folds a tree's entries into its present state. Nothing else is
// state: a [Tree] is changed only by [Tree.Apply], and can be dropped and rebuilt at will.
//
// Start at [Tree.Apply], which hands each entry to the file of what it is about: a [Run], a [Step],
// an [Effect] or a [Request]. Their states are in state.go.
//
// Arguments, inputs and results stay in the ledger. The methods that give them read on demand: see value.go.
package tree

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/record/entry"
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
	// Notices holds those that outlive their run. Raise is the latest for a larger `requests` budget.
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
	Signals    map[string][]Value
	SignalKeys map[string]bool

	// Uncharged holds the levels of the tree's outside agents. Counted is how many refusals have no entry of their own.
	Uncharged *Uncharged
	Counted   int
	Tally     Tally
	// Flooded is the entry that suspended the tree for a flood, until it is renewed.
	Flooded int64

	// Contents holds, by digest, the bytes values that its runs have received.
	Contents map[string]*Content

	// Receipts holds the latest of each, by number.
	Receipts []*entry.Receipt

	// times holds, by entry, when what it records was learnt, in microseconds.
	times   []int64
	usage   map[string]*grant.Usage
	history history
	values  *values
	shared  shared
	// bytes is the part of [Tree.Size] that no length of a map gives.
	bytes  int
	erased bool
	// forgetsItems is set by [Tree.ForgetItems].
	forgetsItems bool
	// programs counts the programs that are running.
	programs int
	// outstanding counts the calls that have an intent and no outcome.
	outstanding int
}

// New is a tree with no entries, which will read its values back from payloads.
func New(id string, payloads Payloads, cache Cache) *Tree {
	return &Tree{
		ID:         id,
		Runs:       map[string]*Run{},
		Live:       map[string]*Run{},
		Effects:    map[string]*Effect{},
		Requests:   map[string]*Request{},
		Open:       map[string]*Request{},
		Notices:    map[string]*Request{},
		Unsettled:  map[string]*Effect{},
		Deferred:   map[string]*Effect{},
		Signals:    map[string][]Value{},
		SignalKeys: map[string]bool{},
		Contents:   map[string]*Content{},
		usage:      map[string]*grant.Usage{},
		history:    newHistory(),
		values:     &values{payloads: payloads, cache: cache},
		shared:     newShared(),
	}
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
	return t.apply(applied{Entry: e, payload: payload})
}

// ApplyOutline is Apply for an entry of which only the [entry.Outline] is at hand.
func (t *Tree) ApplyOutline(e *entry.Entry, outline any, notes Notes) error {
	return t.apply(applied{Entry: e, payload: outline, notes: &notes})
}

func (t *Tree) apply(a applied) error {
	e := a.Entry
	if e.Format != entry.Format || e.Tree != t.ID || e.Seq != t.Seq+1 {
		return fmt.Errorf("entry %d of tree %s (format %d) cannot follow entry %d of %s", e.Seq, e.Tree, e.Format, t.Seq, t.ID)
	}
	t.Seq = e.Seq
	t.At = e.At
	t.erased = e.Kind == entry.TreeErased
	if t.erased || t.ID == entry.HomeTree {
		return nil
	}
	t.times = append(t.times, e.At.UnixMicro())
	if issued, ok := a.payload.(*entry.Issued); ok {
		t.issue(a, issued)
		return nil
	}
	run := t.Runs[e.Run]
	if run == nil {
		return fmt.Errorf("entry %d is about %q, which was never issued", e.Seq, e.Run)
	}
	if wakesRun(e.Kind) && !operation.OnFolder(e.Op) {
		run.wake()
	}
	t.editEffect(t.Effects[e.Effect])
	t.editStep(run.Steps[e.Step])
	t.noteUncharged(run, a)
	if err := t.applyToRun(run, a); err != nil {
		return err
	}
	t.shareEffect(t.Effects[e.Effect])
	t.shareStep(run.Steps[e.Step])
	return nil
}

func (t *Tree) applyToRun(run *Run, a applied) error {
	e, payload := a.Entry, a.payload
	switch e.Kind {
	case entry.CallCounted:
		t.Counted += e.CountedTotal()
	case entry.RunWaiting:
		run.waiting = true
		run.waitingFor = e.Subject
	case entry.RunTimed:
		run.WakeAt = payload.(*entry.Timed).At
	case entry.RunSignalled:
		t.signal(a)
	case entry.RunStopping:
		run.Stopping = payload.(*entry.Ended)
		run.StopAs = RunState(e.State)
	case entry.RunResumed:
		t.resume(run, e)
	case entry.RunEnded:
		t.end(run, a)
	case entry.ProcessStarted:
		t.startProcess(run, e, payload.(*entry.Process))
	case entry.ProcessEnded:
		t.endProcess(run, a)
	case entry.GrantWidened, entry.GrantRenewed, entry.GrantSuspended, entry.GrantRevoked, entry.GrantAmended:
		run.applyGrant(e, payload)
		t.applyFlood(run, e)
	case entry.BytesReceived:
		t.receive(run, e, payload.(*entry.Received))
	case entry.BytesPassed:
		return t.pass(run, e, payload.(*entry.Passed))
	case entry.GrantReceipt:
		t.keepReceipt(payload.(*entry.Receipt))
	case entry.CallProbed, entry.CredentialIssued, entry.StepLabelled:
		// These are for the record only.
	case entry.RequestOpened, entry.RequestAnswered, entry.RequestClosed:
		return t.applyRequest(run, a)
	case entry.StepStarted, entry.StepAdmitted, entry.StepNoted, entry.StepFaulted, entry.StepEnded:
		t.applyStep(run, a)
	default:
		return t.applyCall(run, a)
	}
	return nil
}

// wakesRun reports whether a waiting run may be able to go on after an entry of this kind.
func wakesRun(kind entry.Kind) bool {
	switch kind {
	case entry.RunWaiting, entry.RunTimed, entry.StepLabelled, entry.CredentialIssued, entry.BytesReceived, entry.BytesPassed,
		entry.CallDelivered, entry.CallProbed, entry.CallCounted, entry.GrantReceipt, entry.GrantSuspended:
		return false
	}
	return true
}

func (t *Tree) keepReceipt(r *entry.Receipt) {
	if r.Number > len(t.Receipts) {
		t.Receipts = append(t.Receipts, r)
		return
	}
	t.Receipts[r.Number-1] = r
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
		due = grant.Earliest(due, run.WakeAt)
		due = grant.Earliest(due, run.AbandonAt())
	}
	for _, r := range t.Receipts {
		due = grant.Earliest(due, r.Retry)
	}
	return grant.Earliest(due, t.EraseAt())
}

// Busy reports whether the tree has work under way, so that some server must be driving it.
func (t *Tree) Busy() bool {
	if t.erased {
		return false
	}
	for _, run := range t.Live {
		if (run.Workflow != nil && !run.waiting) || run.Queued() != nil || run.Resumable() {
			return true
		}
	}
	return len(t.Unsettled)+len(t.Deferred) > 0 || t.programs > 0 || slices.ContainsFunc(InOrder(t.Open), (*Request).FromUpstream)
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

// EraseAt is when the tree's `retain` runs out, or zero. A call in flight, a write in doubt a notice or a held change keeps the tree.
// The operator's default, which nobody chose for this run, also waits for its requests and the recall of its tokens.
func (t *Tree) EraseAt() time.Time {
	root := t.Runs[entry.RunID(t.ID)]
	if root == nil || root.Retain == 0 || root.End == nil || t.erased {
		return time.Time{}
	}
	if len(t.Unsettled)+len(t.Notices) > 0 || t.UnsettledWrite(root) != nil {
		return time.Time{}
	}
	if root.RetainIsDefault && (len(t.Open) > 0 || t.recallsTokens()) {
		return time.Time{}
	}
	return root.Ended.Add(root.Retain)
}

// recallsTokens reports whether a provider is still to be asked to revoke one of the tree's tokens.
func (t *Tree) recallsTokens() bool {
	return slices.ContainsFunc(t.Receipts, func(r *entry.Receipt) bool { return !r.Retry.IsZero() })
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
