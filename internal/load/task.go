package load

import (
	"cmp"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// A task's defaults.
const (
	DefaultExpires      = value.Day
	DefaultAbandon      = 30 * value.Day
	defaultAnswerWithin = 31 * value.Day
	DefaultRequests     = 25 // a day
)

// Task reads a task file into what would be issued.
func Task(file File, given Given, s Setting) (*entry.Issued, error) {
	g := s.grants(file.Path)
	issued := g.task(file, given, false)
	if err := g.err(); err != nil {
		return nil, err
	}
	return issued, nil
}

// Check is Task for a file whose inputs need not be given. It leaves out of the
// result whatever depends on a missing input, so the result must never be issued.
func Check(file File, given Given, s Setting) (draft *entry.Issued, warnings Problems, err error) {
	g := s.grants(file.Path)
	draft = g.task(file, given, true)
	return draft, g.warnings.tidy(), g.err()
}

func (g *grants) task(file File, given Given, mayLack bool) *entry.Issued {
	g.others = file.Others
	top := g.parse(file.Text)
	if !g.object(top, "purpose!", "input", "expires", "expires_why", "idle", "abandon", "retain", "otherwise", "budget", "permits",
		"policy", "hold", "answer_within", "use", "acts", "offer", "steps", "output", "sandbox", "resume") {
		return nil
	}
	before := len(g.problems)
	if g.input = g.inputs(top.get("input"), top, given, mayLack); len(g.problems) > before {
		return nil
	}
	issued := &entry.Issued{Purpose: g.text(top.get("purpose")), File: file.Path, Dir: g.dir(), Source: Text(file.Text),
		Hold: g.duration(top.get("hold")), Retain: g.period(top.get("retain")),
		Abandon: cmp.Or(g.period(top.get("abandon")), DefaultAbandon), AnswerWithin: cmp.Or(g.period(top.get("answer_within")), defaultAnswerWithin)}
	if purpose := g.fill(top.get("purpose")); purpose != nil {
		issued.Purpose = expr.AsText(purpose.v)
	}
	flow := newWorkflow(g, map[string]*act.Contract{})
	issued.Workflow, g.sources = flow.read(top), map[*node]string{}
	issued.Offer, issued.Unconfined = flow.offer(top.get("offer")), issued.Workflow == nil
	issued.Grant = &grant.Grant{
		Permits: g.permits(top.get("permits")), Budget: g.budget(top.get("budget")), Input: g.input.values,
		Strict: g.choice(top.get("otherwise"), "ask", "deny") == "deny",
		Clocks: g.clocks(top),
	}
	issued.Grant.Expires = cmp.Or(issued.Grant.Expires, DefaultExpires)
	if _, named := issued.Grant.Budget[operation.MeterRequests]; !named {
		issued.Grant.Budget[operation.MeterRequests] = grant.Limit{Max: value.Int(DefaultRequests), Per: value.Day}
	}
	issued.Policy = g.policy(top.get("policy"))
	issued.Sandbox, issued.Resume, issued.Programs = g.sandbox(top.get("sandbox"), "env"), g.command(top.get("resume")), g.programs
	if issued.Resume != nil && issued.Workflow != nil {
		g.fail(top.get("resume"), "remove it", "resume starts an agent, and a task with steps has none")
	}
	for _, rule := range issued.Policy {
		rule.Input = g.input.values
	}
	issued.Signals, issued.Compensates, issued.Files = slices.Compact(slices.Sorted(slices.Values(g.signals))), g.compensates, file.Others
	flow.checkTask(top, issued)
	return issued
}
