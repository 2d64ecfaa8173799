package tree

import (
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Run is one task under way.
type Run struct {
	ID, Issuer string
	*entry.Issued
	// Link is the grant as it is now, and GrantEntry the entry that last changed it.
	Link       *grant.Link
	GrantEntry int64
	// Author is the origin of what a task's author wrote.
	Author origin.Set
	// Above is the run that started it, at its step From or for its effect For.
	Above *Run
	From  string
	For   *Effect
	// Undo holds the compensations that have not run, and Undone the paths of those that have.
	Undo   Compensations
	Undone []string
	// WakeAt is no later than the next sleep, backoff or timeout ends.
	WakeAt time.Time
	// Attached is when an agent's process last started, and Detached says that it has exited.
	Attached time.Time
	Detached bool
	// RanUnconfined means that one of its agent's processes ran outside a sandbox.
	RanUnconfined bool
	// Called means that a call of it, or of a run below it, has been allowed.
	Called bool
	// Stopping is set once it is cancelled, while it settles and compensates. It will end as StopAs.
	Stopping *entry.Ended
	StopAs   RunState
	// ExpiredWhileAsking means that permits ran out while it waited for a person, and that none has been renewed since.
	ExpiredWhileAsking bool
	// Resumes counts the times that it was put back under way after failing. The first lifts its deadline.
	Resumes int
	// Steps holds them by path, but for those of items that are done: see items.go.
	Steps map[string]*Step
	// Effects holds the run's calls in order.
	Effects []*Effect
	End     *Ending
	Ended   time.Time
	// EndedBy is the person who ended it, if one did.
	EndedBy string

	endedAs RunState
	// waiting is set from a run.waiting entry, which is waitingFor, until something wakes the run.
	waiting    bool
	waitingFor entry.Subject
	// These count its deferred calls, its running compensations, and the open requests of it and of the runs below it.
	deferred, undoing, asking int
	// answered is when one of those requests last closed, or the run was resumed.
	answered time.Time
	// byKey and byCall hold the latest call with each key and each fingerprint.
	byKey, byCall map[string]*Effect
	// holdings holds, by digest, the bytes values that it has been given.
	holdings map[string]Holding
	items    items
}

// State is where the run stands.
func (r *Run) State() RunState {
	agentWaits := r.Workflow == nil && r.asking+r.deferred > 0
	agentLeft := r.Detached && !r.Resumable()
	switch {
	case r.End != nil:
		return r.endedAs
	case r.waiting || agentWaits || agentLeft:
		return RunWaiting
	case r.undoing > 0:
		return RunCompensating
	}
	return RunRunning
}

// Chain lists the runs from the tree's first down to r.
func (r *Run) Chain() []*Run {
	if r.Above == nil {
		return []*Run{r}
	}
	return append(r.Above.Chain(), r)
}

// Within reports whether r is other, or lies below it.
func (r *Run) Within(other *Run) bool { return r != nil && (r == other || r.Above.Within(other)) }

// wake notes that something has happened which the run, and those above it, may go on from.
func (r *Run) wake() {
	for ; r != nil; r = r.Above {
		r.waiting = false
	}
}

// AbandonAt is when the run is revoked for having lain dormant, or zero.
func (r *Run) AbandonAt() time.Time {
	since := r.Link.Dormant()
	if r.End != nil || r.asking > 0 || r.undoing > 0 || since.IsZero() {
		return time.Time{}
	}
	if r.answered.After(since) {
		since = r.answered
	}
	return since.Add(r.Abandon)
}

func (t *Tree) issue(a applied, issued *entry.Issued) {
	e := a.Entry
	if e.Step != "" {
		issued = t.shareTask(issued)
	}
	run := &Run{
		ID:     e.Run,
		Issuer: e.By,
		Issued: issued,
		Link: &grant.Link{
			ID:       e.Run,
			Level:    grant.Task,
			Grant:    new(*issued.Grant), // Later entries change this copy.
			Usage:    t.Usage(e.Run),
			Since:    e.At,
			Happened: map[string]time.Time{},
		},
		GrantEntry: e.Seq,
		Author:     origin.Of(origin.Person, 1),
		Above:      t.Runs[issued.Parent],
		From:       e.Step,
		Steps:      map[string]*Step{},
		byKey:      map[string]*Effect{},
		byCall:     map[string]*Effect{},
	}
	t.Runs[run.ID] = run
	t.Live[run.ID] = run
	run.wake()
	if run.Above != nil {
		t.attachChild(run, a)
		return
	}
	t.Origins = issued.Origins.All()
	t.Origins[origin.Person] = 0
	t.Domains = issued.Domains
}

// attachChild gives a new run the signals that have come, and ties it to the step or the call that started it.
func (t *Tree) attachChild(run *Run, a applied) {
	for _, name := range run.Chain()[0].Signals {
		if at, came := run.Above.Link.Happened[grant.Signal(name)]; came {
			run.Link.Happened[grant.Signal(name)] = at
		}
	}
	if step := t.editStep(run.Above.Steps[a.Step]); step != nil {
		step.Child = run
		return
	}
	if run.Call != nil {
		run.For = t.newEffect(run.Above, a, run.Call)
		run.For.State = EffectInFlight
		run.For.Undelivered = true
		run.For.Child = run
	}
}

func (t *Tree) end(run *Run, a applied) {
	e := a.Entry
	run.End = t.values.ending(a)
	run.Ended = e.At
	run.EndedBy = e.By
	run.endedAs = RunState(e.State)
	run.WakeAt = time.Time{}
	run.Link.Ended = true
	run.Link.Revoked = run.endedAs == RunRevoked
	delete(t.Live, run.ID)

	call := run.For
	if call == nil {
		return
	}
	for _, step := range run.Steps {
		if step.Wrote && (step.Chooses() || step.Effect.State == EffectDone || step.Effect.Unproven) {
			call.wrote = true
		}
	}
	call.State = t.stateOfActCall(run)
	call.Settled = e.At
}

// stateOfActCall is what becomes of an agent's call of an offered Act, once the run that carried it out has ended.
func (t *Tree) stateOfActCall(run *Run) EffectState {
	fault := run.End.Fault
	switch {
	case run.endedAs == RunDone:
		return EffectDone
	case t.UnsettledWrite(run) != nil:
		return EffectInDoubt
	case fault == nil || fault.Kind == act.Failure:
		return EffectFailed
	case fault.Kind == act.Doubt:
		return EffectInDoubt
	}
	return EffectDenied
}

func originOfSignal(seq int64, s *entry.Signalled) origin.Set {
	if s.Via != "" {
		return origin.Of(origin.External, seq)
	}
	return origin.Of(origin.Person, seq)
}

func (t *Tree) signal(a applied) {
	e, s := a.Entry, a.payload.(*entry.Signalled)
	t.Origins = t.Origins.Union(originOfSignal(e.Seq, s))
	t.SignalKeys[s.Key] = true
	t.Signals[s.Name] = append(t.Signals[s.Name], t.values.refer(a, partSignal))
	t.bytes += itemBytes + len(s.Key)
	for _, run := range t.Live {
		run.noteEvent(grant.Signal(s.Name), e.At)
		run.waiting = false
	}
}

// noteEvent keeps the first time of an event that a permit's starts_on or ends_on may name.
func (r *Run) noteEvent(event string, at time.Time) {
	if _, before := r.Link.Happened[event]; !before {
		r.Link.Happened[event] = at
	}
}
