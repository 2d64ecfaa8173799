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
	// Undo holds the compensations that have not run, oldest first, and Undone the paths of those that have.
	Undo   []*entry.Undo
	Undone []string
	// WakeAt is no later than the next sleep, backoff or timeout ends.
	WakeAt time.Time
	// Attached is when an agent's process last started, and Detached says that it has exited. Loose says that one was not confined.
	Attached        time.Time
	Detached, Loose bool
	// Stopping is set once it is cancelled, while it settles and compensates. It will end as StopAs.
	Stopping *entry.Ended
	StopAs   string
	// Overtaken means that permits ran out while it waited for a person, and that none has been renewed since.
	Overtaken bool
	// Resumes counts the times that it was put back under way after failing. The first lifts its deadline.
	Resumes int
	Steps   map[string]*Step
	// Effects holds the run's calls in order.
	Effects []*Effect
	End     *entry.Ended
	Ended   time.Time

	ended    string
	parked   bool
	parking  entry.Subject
	deferred int
	asking   int
	undoing  int
	answered time.Time
	byKey    map[string]*Effect
	byCall   map[string]*Effect
}

// State is one of the run states.
func (r *Run) State() string {
	switch {
	case r.End != nil:
		return r.ended
	case r.parked || r.Workflow == nil && r.asking+r.deferred > 0 || r.Detached && !r.Resumable():
		return Waiting
	case r.undoing > 0:
		return Compensating
	}
	return Running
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

// stir notes that something has happened which the run, and those above it, may go on from.
func (r *Run) stir() {
	for ; r != nil; r = r.Above {
		r.parked = false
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

func (t *Tree) issue(e *entry.Entry, issued *entry.Issued) {
	current := *issued.Grant
	run := &Run{
		ID: e.Run, Issuer: e.By, Issued: issued, GrantEntry: e.Seq, Author: origin.Of(origin.Person, 1), Above: t.Runs[issued.Parent], From: e.Step,
		Link:  &grant.Link{ID: e.Run, Level: grant.Task, Grant: &current, Usage: t.Usage(e.Run), Since: e.At, Happened: map[string]time.Time{}},
		Steps: map[string]*Step{}, byKey: map[string]*Effect{}, byCall: map[string]*Effect{},
	}
	t.Runs[e.Run], t.Live[e.Run] = run, run
	if run.stir(); run.Above == nil {
		read := issued.Origins.All()
		read[origin.Person] = 0
		t.Origins, t.Domains = read, issued.Domains
		return
	}
	for _, name := range run.Chain()[0].Signals {
		if at, came := run.Above.Link.Happened[grant.Signal(name)]; came {
			run.Link.Happened[grant.Signal(name)] = at
		}
	}
	if step := run.Above.Steps[e.Step]; step != nil {
		step.Child = run
	} else if issued.Call != nil {
		run.For = t.newEffect(run.Above, e, issued.Call)
		run.For.State, run.For.Undelivered, run.For.Child = InFlight, true, run
	}
}

func (t *Tree) end(run *Run, e *entry.Entry, ended *entry.Ended) {
	run.End, run.Ended, run.ended, run.Link.Ended, run.WakeAt = ended, e.At, e.State, true, time.Time{}
	run.Link.Revoked = e.State == Revoked
	delete(t.Live, run.ID)
	if call := run.For; call != nil {
		for _, step := range run.Steps {
			call.wrote = call.wrote || step.Wrote && (step.Chooses() || step.Effect.State == Done || step.Effect.Unproven)
		}
		switch call.State, call.Settled, call.Call = Done, e.At, nil; {
		case e.State == Done:
		case t.Unknown(run) != nil:
			call.State = InDoubt
		case ended.Fault == nil || ended.Fault.Kind == act.Failure:
			call.State = Failed
		case ended.Fault.Kind == act.Doubt:
			call.State = InDoubt
		default:
			call.State = Denied
		}
	}
}

func (t *Tree) signal(e *entry.Entry, s *entry.Signalled) {
	from := origin.Of(origin.Person, e.Seq)
	if s.Via != "" {
		from = origin.Of(origin.External, e.Seq)
	}
	t.Origins, t.SignalKeys[s.Key] = t.Origins.Union(from), true
	t.Signals[s.Name] = append(t.Signals[s.Name], origin.Value{V: s.Data, Label: &origin.Label{Own: from}})
	for _, run := range t.Live {
		run.happen(grant.Signal(s.Name), e.At)
		run.parked = false
	}
}

func (r *Run) happen(event string, at time.Time) {
	if _, before := r.Link.Happened[event]; !before {
		r.Link.Happened[event] = at
	}
}
