// Package task reads task files, with their Acts and steps, into what the ledger records when a run is issued.
// Start at [Load] or [Check].
//
// It also reads all else that gives a run a grant or changes one: a [Child] task, a [Plan], a [Delegation],
// an Act's [Capability], a [Widening], a [Narrowing] and an [Amendment].
package task

import (
	"cmp"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/entry"
)

// A task's defaults.
const (
	DefaultExpires      = value.Day
	DefaultAbandon      = 30 * value.Day
	defaultAnswerWithin = 31 * value.Day
	DefaultRequests     = 25 // a day
)

// Load reads a task file into what would be issued.
func Load(file source.File, given Given, env Env) (*entry.Issued, error) {
	r := env.reader(syntax.Options{Path: file.Path, Others: file.Others})
	d := r.task(file, given, allInputs)
	if err := r.Err(); err != nil {
		return nil, err
	}
	return d.issued, nil
}

// Check is Load for a file whose inputs need not be given. It leaves out of the
// result whatever depends on a missing input, so the result must never be issued.
func Check(file source.File, given Given, env Env) (draft *entry.Issued, warnings syntax.Problems, err error) {
	r := env.reader(syntax.Options{Path: file.Path, Others: file.Others})
	d := r.task(file, given, someInputs)
	return d.issued, r.Warnings(), r.Err()
}

// draft is a task as far as it could be read.
type draft struct {
	// issued is nil if the file's form or its inputs are wrong.
	issued *entry.Issued
	input  shape
}

var taskKeys = []string{
	"purpose!", "input", "expires", "expires_why", "idle", "abandon", "retain", "otherwise", "budget", "permits",
	"policy", "hold", "answer_within", "use", "acts", "offer", "steps", "output", "sandbox", "resume",
}

func (r *reader) task(file source.File, given Given, need inputsNeeded) *draft {
	top := r.Parse(file.Text)
	if !r.Object(top, taskKeys...) {
		return &draft{}
	}
	before := len(r.Problems())
	inputs, inputShape := r.inputs(top, given, need)
	if len(r.Problems()) > before {
		return &draft{}
	}
	return &draft{issued: r.withInputs(inputs).issued(file, top, inputs.Values, inputShape), input: inputShape}
}

// issued reads all of a task but its inputs.
func (r *reader) issued(file source.File, top *syntax.Node, input map[string]any, inputShape shape) *entry.Issued {
	issued := &entry.Issued{
		Purpose:      r.Text(top.Get("purpose")),
		File:         file.Path,
		Dir:          r.Dir(),
		Source:       syntax.Text(file.Text),
		Files:        file.Others,
		Hold:         r.Duration(top.Get("hold")),
		Retain:       r.Period(top.Get("retain")),
		Abandon:      cmp.Or(r.Period(top.Get("abandon")), DefaultAbandon),
		AnswerWithin: cmp.Or(r.Period(top.Get("answer_within")), defaultAnswerWithin),
	}
	if purpose := r.Fill(top.Get("purpose")); purpose != nil {
		issued.Purpose = expr.AsText(purpose.Value)
	}

	w := newWorkflow(r)
	issued.Workflow = w.read(top, inputShape)
	issued.Offer = w.offer(top.Get("offer"))
	issued.Unconfined = issued.Workflow == nil
	issued.Programs = w.hasProgram
	issued.Compensates = w.compensates

	grants := r.grants(permit.Run, w.names)
	issued.Grant = r.taskGrant(grants, top, input)
	issued.Signals = slices.Compact(slices.Sorted(slices.Values(grants.Signals())))
	issued.Policy = grants.Policy(top.Get("policy"))
	for _, rule := range issued.Policy {
		rule.Input = input
	}
	issued.Sandbox = grants.Sandbox(top.Get("sandbox"))
	issued.Resume = r.command(top.Get("resume"))
	if issued.Resume != nil && issued.Workflow != nil {
		r.Fail(top.Get("resume"), "remove it", "resume starts an agent, and a task with steps has none")
	}

	w.checkSleeps(issued)
	r.checkSandbox(top.Get("sandbox"), issued.Sandbox)
	w.checkCovered(issued.Grant, grants.Sources())
	r.checkBudget(top, issued.Grant)
	return issued
}

func (r *reader) taskGrant(grants *permit.Reader, top *syntax.Node, input map[string]any) *grant.Grant {
	g := &grant.Grant{
		Permits: grants.Permits(top.Get("permits")),
		Budget:  grants.Budget(top.Get("budget")),
		Input:   input,
		Strict:  r.Choice(top.Get("otherwise"), "ask", "deny") == "deny",
		Clocks:  grants.Clocks(top),
	}
	g.Expires = cmp.Or(g.Expires, DefaultExpires)
	if _, named := g.Budget[operation.MeterRequests]; !named {
		g.Budget[operation.MeterRequests] = grant.Limit{Max: value.Int(DefaultRequests), Per: value.Day}
	}
	return g
}
