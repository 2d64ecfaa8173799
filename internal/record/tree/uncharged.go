package tree

import (
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// The limits on what a caller can cause that no budget is charged for. Each level drains as time passes.
const (
	// EntryBytes is what each such thing counts for, beside its own text.
	EntryBytes = 4 << 10
	// MaxStoredBytes is the level of bytes from which refused calls are counted, and not stored.
	MaxStoredBytes = 4 << 20
	// FloodBytes and FloodCount are the levels at which a tree is suspended.
	FloodBytes = 64 << 20
	FloodCount = 2000

	// voidBytes is EntryBytes for an allowed call that failed, and had its charges returned.
	voidBytes = 512

	bytesDrainedPerSecond = 512
	countDrainedPerSecond = 5
)

// Uncharged is how much a caller has lately caused that no budget was charged for: refused calls, calls that
// were withdrawn or had their charges returned, a model's notes, and child runs that did nothing. A tree's outside agents share
// one, and each invocation of a program or a model has its own. A workflow's own steps have none, since a person
// wrote them. A nil one is empty.
type Uncharged struct {
	// Count and Bytes are the levels as of At. Bytes covers only what was stored.
	Count, Bytes float64
	At           time.Time
}

func (u *Uncharged) at(now time.Time) Uncharged {
	if u == nil {
		return Uncharged{At: now}
	}
	seconds := max(now.Sub(u.At).Seconds(), 0)
	return Uncharged{
		Count: max(u.Count-seconds*countDrainedPerSecond, 0),
		Bytes: max(u.Bytes-seconds*bytesDrainedPerSecond, 0),
		At:    now,
	}
}

func (u *Uncharged) plus(count, bytes int, now time.Time) *Uncharged {
	level := u.at(now)
	level.Count += float64(count)
	level.Bytes += float64(bytes)
	return &level
}

// Stores reports whether the next refused call gets an entry of its own.
func (u *Uncharged) Stores(now time.Time) bool { return u.at(now).Bytes < MaxStoredBytes }

// Floods reports whether the caller's tree is to be suspended.
func (u *Uncharged) Floods(now time.Time) bool {
	level := u.at(now)
	return level.Count >= FloodCount || level.Bytes >= FloodBytes
}

// UnchargedOf gives the levels of a step's invocation or, given no step, of the tree's outside agents.
func (t *Tree) UnchargedOf(run *Run, path string) *Uncharged {
	if step := run.Steps[path]; step != nil {
		return step.Uncharged
	}
	return t.Uncharged
}

// AboutFlood reports whether the request asks to renew a tree that was suspended for a flood.
func (r *Request) AboutFlood() bool {
	return r.Kind == entry.AskRenewal && len(r.Reasons) > 0 && r.Reasons[0].Code == decision.CodeFlood
}

// noteUncharged adds an entry to its caller's levels, if it is one that nothing pays for. It comes before the entry is folded.
func (t *Tree) noteUncharged(run *Run, a applied) {
	e := a.Entry
	step := run.Steps[e.Step]
	// Changes to folders have a pace of their own.
	if e.Step != "" && (step == nil || !step.Chooses()) || operation.OnFolder(e.Op) {
		return
	}
	count := 1
	size, uncharged := t.unchargedSize(run, a)
	bytes := EntryBytes + size
	switch {
	case e.Kind == entry.CallCounted:
		count = e.CountedTotal()
		bytes = 0
	case !uncharged:
		return
	case e.Kind == entry.CallOutcome:
		// A lookup that finds nothing is such a call, and an honest run may make thousands.
		count = 0
		bytes = voidBytes + size
	}
	t.Tally.add(e, t.Effects[e.Effect] == nil)
	if step != nil {
		step.Uncharged = step.Uncharged.plus(count, bytes, e.At)
		return
	}
	t.Uncharged = t.Uncharged.plus(count, bytes, e.At)
}

// unchargedSize reports whether an entry shows that something was stored for no charge, and gives the bytes of its text.
func (t *Tree) unchargedSize(run *Run, a applied) (size int, uncharged bool) {
	e := a.Entry
	effect := t.Effects[e.Effect]
	switch e.Kind {
	case entry.StepNoted:
		return a.size(), true
	case entry.CallDenied, entry.CallDeferred, entry.CallDropped:
		if effect == nil {
			return a.size(), true
		}
		withdrawn := e.Kind == entry.CallDropped && effect.Request != nil && slices.Contains(e.Codes, string(decision.CodeEnded))
		if withdrawn {
			return effect.callSize, true
		}
	case entry.CallOutcome:
		if effect != nil && e.By == "" && a.payload.(*entry.Outcome).Void {
			return voidSize(effect) + a.size(), true
		}
	case entry.RequestClosed:
		if r := t.Open[e.Request]; r != nil && r.Effect == nil && RequestState(e.State) == RequestClosed {
			return textSize(r.Asked), true
		}
	case entry.RunEnded:
		if didNothing(run, RunState(e.State)) {
			return textSize(run.Issued) + a.size(), true
		}
	}
	return 0, false
}

// voidSize leaves out a request to a model, whose retries repeat a conversation that is stored once.
func voidSize(effect *Effect) int {
	isTokens := func(c operation.Charge) bool { return c.Meter == operation.MeterTokens }
	if effect.Intent != nil && slices.ContainsFunc(effect.Intent.Charges, isTokens) {
		return 0
	}
	return effect.callSize
}

// didNothing reports whether a run that an agent started ends with no call allowed, and with no Act carried out.
func didNothing(run *Run, state RunState) bool {
	if run.Above == nil || run.From != "" {
		return false
	}
	return !run.Called && (run.For == nil || state != RunDone)
}

// size is the length of the entry's whole payload.
func (a applied) size() int {
	if a.notes != nil {
		return a.notes.Size
	}
	return textSize(a.payload)
}

func textSize(v any) int { return len(value.Text(v)) }

// applyFlood folds the suspension of a tree for a flood, and the renewal that ends it and empties every level.
func (t *Tree) applyFlood(run *Run, e *entry.Entry) {
	if e.Kind == entry.GrantSuspended && slices.Contains(e.Codes, string(decision.CodeFlood)) {
		t.Flooded = e.Seq
		return
	}
	if e.Kind != entry.GrantRenewed || run.Above != nil || t.Flooded == 0 {
		return
	}
	t.Flooded = 0
	t.Uncharged = nil
	t.Tally = Tally{}
	for _, live := range t.Live {
		for _, step := range live.Steps {
			step.Uncharged = nil
		}
	}
}
