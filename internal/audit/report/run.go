// Package report turns a tree's state and entries into what people, scripts and
// agents are shown. Its JSON is public. It only reads. Start at [OfRun], [OfRequest] and [OfRecord].
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
	"behest/internal/record/act"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// Recent is how many of a run's calls a report lists.
const Recent = 20

// Run is where a run stands.
type Run struct {
	index.Summary
	Parent     string         `json:"parent,omitempty"`
	File       string         `json:"file,omitempty"`
	Workflow   bool           `json:"workflow" doc:"False when an outside agent drives the run."`
	Unconfined bool           `json:"unconfined" doc:"The agent's process is not bound by Behest."`
	Sandbox    *act.Sandbox   `json:"sandbox,omitempty"`
	Outlived   bool           `json:"outlived,omitempty" doc:"An agent that still runs is to be ended."`
	Suspended  string         `json:"suspended,omitempty" doc:"Why its whole grant, or one above it, is suspended, and what to do."`
	Otherwise  string         `json:"otherwise,omitempty" enum:"ask,deny"`
	Input      map[string]any `json:"input,omitempty"`
	Output     any            `json:"output"`
	Error      *act.Fault     `json:"error,omitempty"`
	Note       string         `json:"note,omitempty"`
	EndedAt    time.Time      `json:"ended_at,omitzero"`
	Retention  *Retention     `json:"retention,omitempty" doc:"Absent where the tree is kept until someone erases it."`

	Permits  []Permit  `json:"permits"`
	Budget   []Meter   `json:"budget"`
	Requests []Request `json:"requests" doc:"The open ones, its child runs' included."`
	Waits    []Wait    `json:"waits,omitempty" doc:"The steps, its child runs' included, that wait for a time, a signal, an upstream or their turn."`
	Children []Child   `json:"children,omitempty" doc:"The last 20 runs that it started."`
	Calls    int       `json:"calls"`
	Counted  int       `json:"counted,omitempty" doc:"The refusals in its tree that were only counted, and are not among its calls."`
	Recent   []Call    `json:"recent" doc:"The last 20 calls."`

	Receipts []receipt.Receipt `json:"receipts,omitempty"`
	Erasure  *Erasure          `json:"erasure,omitempty"`
}

// Wait is a step that waits for a time, a signal, an upstream or its turn.
type Wait struct {
	Run    string    `json:"run"`
	Step   string    `json:"step"`
	Until  time.Time `json:"until,omitzero"`
	Signal string    `json:"signal,omitempty"`
	Why    string    `json:"why,omitempty" doc:"Set where it waits for an upstream, its turn, room on the disk or an unpause."`
	Effect string    `json:"effect,omitempty" doc:"The call that is held, or the one that has the lock."`
}

// Child is a run that another started.
type Child struct {
	Run     string `json:"run"`
	Step    string `json:"step,omitempty"`
	State   string `json:"state"`
	Purpose string `json:"purpose"`
	Output  any    `json:"output,omitempty"`
}

// Permit is one row of a grant, as it is now.
type Permit struct {
	Name       string            `json:"name"`
	Op         string            `json:"op"`
	Ops        []string          `json:"ops"`
	Why        string            `json:"why,omitempty"`
	State      grant.State       `json:"state,omitempty" enum:"active,pending,spent,suspended,expired,completed,revoked"`
	Args       map[string]string `json:"args" doc:"Each argument's limit in words; * stands for the rest."`
	When       string            `json:"when,omitempty"`
	Sum        string            `json:"sum,omitempty"`
	Via        []string          `json:"via,omitempty"`
	Ask        bool              `json:"ask,omitempty"`
	Used       int               `json:"used"`
	Times      int               `json:"times,omitempty"`
	ExpiresAt  time.Time         `json:"expires_at,omitzero"`
	SuspendsAt time.Time         `json:"suspends_at,omitzero"`
	StartsOn   string            `json:"starts_on,omitempty"`
	EndsOn     string            `json:"ends_on,omitempty"`
	AddedBy    string            `json:"added_by,omitempty"`
	Kept       string            `json:"kept,omitempty" doc:"The id under which it is kept for the run's project."`
	Life
}

// Meter is one limit of a budget.
type Meter struct {
	Meter string       `json:"meter"`
	Spent value.Number `json:"spent"`
	Max   value.Number `json:"max,omitempty" doc:"Absent when unlimited."`
	Per   string       `json:"per,omitempty"`
}

// Call is one effect, in brief.
type Call struct {
	Effect  string `json:"effect"`
	Op      string `json:"op"`
	Step    string `json:"step,omitempty"`
	State   string `json:"state"`
	Request string `json:"request,omitempty"`
	Late    bool   `json:"late,omitempty" doc:"Its upstream reported a success after it was settled without one, or a second success."`

	SentBefore bool `json:"sent_before,omitempty" doc:"It was dropped while held, after a send that its upstream turned away, so it may have happened."`
}

// OfRun reports on a run.
func OfRun(t *tree.Tree, run *tree.Run, now time.Time) Run { return ofRun(t, run, ListedArgs, now) }

// OfRunWithoutArgs is [OfRun] for a reader who is not shown the arguments of its requests. It reads none.
func OfRunWithoutArgs(t *tree.Tree, run *tree.Run, now time.Time) Run { return ofRun(t, run, 0, now) }

func ofRun(t *tree.Tree, run *tree.Run, roomForArgs int, now time.Time) Run {
	r := Run{
		Summary: index.Summary{
			Run:      run.ID,
			State:    string(run.State()),
			Purpose:  run.Purpose,
			Issuer:   run.Issuer,
			Via:      run.Via,
			IssuedAt: run.Link.Since,
		},
		Parent:     run.Parent,
		File:       run.File,
		Workflow:   run.Workflow != nil,
		Unconfined: run.Unconfined || run.RanUnconfined,
		Sandbox:    run.Sandbox,
		Outlived:   run.Workflow == nil && run.ProcessesMustEnd(now),
		Suspended:  suspended(run),
		Otherwise:  "ask",
		Input:      run.Grant.Input,
		EndedAt:    run.Ended,
		Retention:  retentionOf(t),
		Permits:    Permits(run.Link, now),
		Budget:     Budget(run.Link, now),
		Calls:      len(run.Effects),
		Recent:     []Call{},
	}
	if run.Above == nil {
		r.Counted = t.Counted
	}
	if run.Grant.Strict {
		r.Otherwise = "deny"
	}
	if run.End != nil {
		r.Error = faultOf(run)
		r.Note = run.End.Note
		r.Output = outputOf(run)
	}
	open := slices.Concat(tree.InOrder(t.Open), t.HeldChanges())
	open = slices.DeleteFunc(open, func(request *tree.Request) bool { return !t.Runs[request.Run].Within(run) })
	r.Requests = OfRequests(t, open, roomForArgs, now)
	var children []*tree.Run
	for _, other := range tree.InOrder(t.Runs) {
		if other.Above == run {
			children = append(children, other)
		}
		if other.End == nil && other.Within(run) {
			r.Waits = slices.Concat(r.Waits, waits(other), queued(t, other))
		}
	}
	for _, child := range children[max(0, len(children)-Recent):] {
		r.Children = append(r.Children, ofChild(child))
	}
	for _, e := range run.Effects[max(0, len(run.Effects)-Recent):] {
		call := Call{Effect: e.ID, Op: e.Op, Step: e.Step, State: string(e.State), Late: e.Late, SentBefore: e.DroppedAfterSend()}
		if e.Request != nil {
			call.Request = e.Request.ID
		}
		r.Recent = append(r.Recent, call)
	}
	return r
}

// suspended explains the highest suspension of a whole grant that stops a live run, or gives nothing.
func suspended(run *tree.Run) string {
	if run.End != nil {
		return ""
	}
	for _, above := range run.Chain() {
		if s := above.Link.Usage.Suspension; s != nil {
			return fmt.Sprintf("because %s; renew %s to let it go on, or revoke it", s.Why, above.ID)
		}
	}
	return ""
}

// faultOf gives the fault that ended a run, set right if the call that was blamed has succeeded since.
func faultOf(run *tree.Run) *act.Fault {
	if run.End.Fault == nil {
		return nil
	}
	late := run.LateSuccess()
	if late == nil {
		return run.End.Fault
	}
	fault := *run.End.Fault
	fault.Message = late.Op + " (" + late.ID + ") did happen, although it was first recorded as failed"
	return &fault
}

func ofChild(run *tree.Run) Child {
	return Child{Run: run.ID, Step: run.From, State: string(run.State()), Purpose: run.Purpose, Output: outputOf(run)}
}

// outputOf gives nil for a run that has no output.
func outputOf(run *tree.Run) any {
	if run.End == nil {
		return nil
	}
	return cmp.Or(run.End.Result(), &origin.Value{}).V
}

func waits(run *tree.Run) (all []Wait) {
	for path, step := range run.Steps {
		if step.State == tree.StepRunning && step.Fault == nil && (step.Signal != "" || !step.Until.IsZero()) {
			all = append(all, Wait{Run: run.ID, Step: path, Until: step.Until, Signal: step.Signal})
		}
	}
	slices.SortFunc(all, func(a, b Wait) int { return cmp.Compare(a.Step, b.Step) })
	return all
}

// Permits reports on each permit of a grant in force.
func Permits(link *grant.Link, now time.Time) []Permit {
	rows := []Permit{}
	for _, p := range link.Grant.Permits {
		row := OfPermit(p)
		row.State = link.State(p, now)
		row.Used = link.Usage.Of(p.Name).Count
		if !row.State.Final() {
			row.ExpiresAt = link.Expiry(p)
			row.SuspendsAt = link.IdleAt(p, p.Writes)
		}
		rows = append(rows, row)
	}
	return rows
}

// OfPermit reports on a permit as it was written, with nothing of its use.
func OfPermit(p *grant.Permit) Permit {
	row := Permit{
		Name:     p.Name,
		Op:       p.Op,
		Ops:      p.Ops,
		StartsOn: p.StartsOn,
		EndsOn:   p.EndsOn,
		Why:      p.Why,
		Args:     p.Args.Describe(),
		Via:      p.Via,
		Ask:      p.Ask,
		Times:    p.Times,
		AddedBy:  p.AddedBy,
		Kept:     p.Kept,
	}
	if row.Ops == nil {
		row.Ops = []string{p.Op}
	}
	if p.When != nil {
		row.When = p.When.String()
	}
	if p.Sum != nil {
		row.Sum = p.Sum.Of.String() + " adds up to at most " + p.Sum.Max.String()
		if p.Sum.By != nil {
			row.Sum += " for each " + p.Sum.By.String()
		}
	}
	return row
}

// Budget reports on each meter that a grant in force names.
func Budget(link *grant.Link, now time.Time) []Meter {
	rows := []Meter{}
	for _, name := range slices.Sorted(maps.Keys(link.Grant.Budget)) {
		limit := link.Grant.Budget[name]
		row := Meter{Meter: name, Spent: link.Spent(name, limit, now).Number()}
		if !limit.Unlimited {
			row.Max = limit.Max.Number()
		}
		if limit.Per > 0 {
			row.Per = value.FormatDuration(limit.Per)
		}
		rows = append(rows, row)
	}
	return rows
}

// Operation is one thing that a connector does.
type Operation struct {
	Op          string           `json:"op"`
	Effect      operation.Effect `json:"effect,omitempty"`
	OnDoubt     string           `json:"on_doubt,omitempty"`
	Outward     bool             `json:"outward,omitempty"`
	Units       []string         `json:"units,omitempty" doc:"The meters that its cost charges."`
	Description string           `json:"description,omitempty"`
	Input       any              `json:"input,omitempty" doc:"The JSON Schema of its arguments."`
	Hints       map[string]bool  `json:"hints,omitempty" doc:"Its server's own annotations, such as readOnlyHint. They decide nothing."`
	Changed     bool             `json:"changed,omitempty" doc:"It differs from the accepted definition, so each call asks."`
	Problem     string           `json:"problem,omitempty" doc:"Why it cannot be used. The op of a connector that is down is NAME.*"`
}

// OfOperation reports on an operation.
func OfOperation(op *operation.Spec) Operation {
	row := Operation{
		Op:          op.Name,
		Effect:      op.Effect,
		OnDoubt:     op.OnDoubt.Policy,
		Outward:     op.Outward,
		Description: op.Description,
		Input:       op.Input.Source(),
		Changed:     op.Changed,
		Hints:       map[string]bool{},
	}
	for name, hint := range gjson.GetBytes(op.Tool, "annotations").Map() {
		if hint.IsBool() {
			row.Hints[name] = hint.Bool()
		}
	}
	for _, cost := range op.Cost {
		row.Units = append(row.Units, cost.Units...)
	}
	return row
}
