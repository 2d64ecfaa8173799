package tree

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
)

// Run is one task under way.
type Run struct {
	ID, Issuer string
	*entry.Issued
	// Link is the grant as it is now, and GrantEntry the entry that last changed it.
	Link       *grant.Link
	GrantEntry int64
	// Author is the origin of the task's literals and inputs.
	Author origin.Set
	Steps  map[string]*Step
	// Effects holds the run's calls in order.
	Effects []*Effect
	End     *entry.Ended
	Ended   time.Time

	ended    string
	parked   bool
	asking   int
	answered time.Time
	byKey    map[string]*Effect
	byCall   map[string]*Effect
}

// State is one of the run states.
func (r *Run) State() string {
	switch {
	case r.End != nil:
		return r.ended
	case r.parked || r.Workflow == nil && r.asking > 0:
		return Waiting
	}
	return Running
}

// AbandonAt is when the run is revoked for having lain dormant, or zero.
func (r *Run) AbandonAt() time.Time {
	since := r.Link.Dormant()
	if r.End != nil || r.asking > 0 || since.IsZero() {
		return time.Time{}
	}
	if r.answered.After(since) {
		since = r.answered
	}
	return since.Add(r.Abandon)
}

func (t *Tree) issue(e *entry.Entry, issued *entry.Issued) {
	current := *issued.Grant
	t.Runs[e.Run] = &Run{
		ID: e.Run, Issuer: e.By, Issued: issued, GrantEntry: e.Seq, Author: origin.Of(origin.Person, e.Seq),
		Link:  &grant.Link{ID: e.Run, Level: grant.Task, Grant: &current, Usage: t.Usage(e.Run), Since: e.At, Happened: map[string]bool{}},
		Steps: map[string]*Step{}, byKey: map[string]*Effect{}, byCall: map[string]*Effect{},
	}
}

func (r *Run) widen(e *entry.Entry, w *entry.Widening) {
	g := r.Link.Grant
	g.Permits, r.GrantEntry = slices.Concat(g.Permits, w.Permits), e.Seq
	for _, p := range w.Permits {
		r.Link.Usage.Edit(p.Name).Added = e.At
	}
	budget := grant.Budget{}
	maps.Copy(budget, g.Budget)
	for meter, more := range w.Budget {
		limit := budget[meter]
		limit.Max = limit.Max.Add(more)
		budget[meter] = limit
	}
	g.Budget = budget
	r.Link.Touch(e.At)
}

func (r *Run) renew(e *entry.Entry, renewed *entry.Renewed) {
	r.Link.Touch(e.At)
	r.GrantEntry = e.Seq
	for _, name := range renewed.Permits {
		r.Link.Usage.Edit(name).Renewed = e.At
	}
}

// Step is the progress of one step, or of one item of an `each`. Its path is
// like "pay", "orders[3]" or "orders[3].refund".
type Step struct {
	State string
	entry.Started
	Result origin.Value
	// Effect and Request belong to the present attempt.
	Effect  *Effect
	Request *Request

	// An `each` has begun Begun items, of which Active have not ended and Failures failed.
	Begun, Failures int
	Active          []int
	Worst           *Step
}

func (t *Tree) applyStep(run *Run, e *entry.Entry, payload any) {
	each, index := run.each(e.Step)
	step := run.Steps[e.Step]
	if step == nil {
		step = &Step{}
		if run.Steps[e.Step] = step; each != nil {
			each.Begun, each.Active = each.Begun+1, append(each.Active, index)
		}
	}
	if started, ok := payload.(*entry.Started); ok {
		*step = Step{State: Running, Started: *started}
		return
	}
	ended := payload.(*entry.Ended)
	if step.Fault = ended.Fault; e.Kind == entry.StepFaulted {
		return
	}
	if step.State = e.State; ended.Result != nil {
		step.Result = *ended.Result
	} else if step.Effect != nil && e.State == Done {
		step.Result = origin.Value{V: step.Effect.Result.V, Label: step.Effect.Result.Label.Decided(step.DecidedBy)}
	}
	if e.State == Done && each == nil {
		run.Link.Happened[e.Step[strings.LastIndexByte(e.Step, '.')+1:]] = true
	}
	if each != nil {
		each.Active = slices.DeleteFunc(each.Active, func(i int) bool { return i == index })
		if e.State == Failed {
			each.Failures++
			each.Worst = Worse(each.Worst, step)
		}
	}
}

// Worse is the first of two failed steps, unless only the second is in doubt.
func Worse(first, second *Step) *Step {
	if first == nil || second.Fault.Kind == act.Doubt && first.Fault.Kind != act.Doubt {
		return second
	}
	return first
}

// each finds the fan-out that a path is an item of.
func (r *Run) each(path string) (*Step, int) {
	inner, isItem := strings.CutSuffix(path, "]")
	if !isItem {
		return nil, 0
	}
	open := strings.LastIndexByte(inner, '[')
	index, _ := strconv.Atoi(inner[open+1:])
	return r.Steps[inner[:open]], index
}
