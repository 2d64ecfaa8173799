package load

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// A task's defaults.
const (
	DefaultExpires      = value.Day
	DefaultAbandon      = 30 * value.Day
	DefaultAnswerWithin = 31 * value.Day
	DefaultRequests     = 25 // a day
)

// Setting is the home in which a file is read.
type Setting struct {
	Config  *Operator
	Catalog Catalog
	Now     time.Time
}

func (s Setting) grants(path string) *grants {
	return &grants{reader: &reader{path: path, home: s.Config.userHome, now: s.Now}, config: s.Config, catalog: s.Catalog, drafts: map[string]*checkedTask{}}
}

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
		Abandon: cmp.Or(g.period(top.get("abandon")), DefaultAbandon), AnswerWithin: cmp.Or(g.period(top.get("answer_within")), DefaultAnswerWithin)}
	if purpose := g.fill(top.get("purpose")); purpose != nil {
		issued.Purpose = expr.AsText(purpose.v)
	}
	flow := &workflow{grants: g, calls: map[string]call{}, contracts: map[string]*act.Contract{}, nodes: map[string]*node{}, sleeps: map[*node]time.Time{}}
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

// checkTask warns of what the task needs and its grant does not give.
func (w *workflow) checkTask(top *node, issued *entry.Issued) {
	g, granted := w.grants, issued.Grant
	for n, end := range w.sleeps {
		if end.Sub(g.now) >= granted.Expires && len(granted.Permits) > 0 {
			g.warn(n, "give the task a later expires", "the grant expires after %s, before this sleep ends, so the next call asks for renewal; %s later still, the run is revoked as abandoned",
				value.FormatDuration(granted.Expires), value.FormatDuration(issued.Abandon))
		}
	}
	var ops []string
	for _, p := range granted.Permits {
		ops = append(ops, p.Ops...)
	}
	fate := map[bool]string{false: "will ask a person", true: "will be denied"}[granted.Strict]
	for _, c := range w.calls {
		if !slices.Contains(ops, c.op) {
			g.warnings = append(g.warnings, Problem{c.file, c.line, fmt.Sprintf("no permit covers %s, so this call %s", c.op, fate), "add a permit for it"})
		}
	}
	for n, op := range g.sources {
		if !slices.Contains(ops, op) {
			g.warn(n, "add a permit for it", "no permit covers %s, which this from reads", op)
		}
	}
	for _, name := range ops {
		connector, _ := operation.Split(name)
		costs := g.config.Traits(name).Cost
		if price := g.config.Connectors[connector].Price(); price != nil && price.Unit != "" {
			costs = []operation.Cost{{Units: []string{price.Unit}}}
		}
		for _, cost := range costs {
			if !slices.ContainsFunc(cost.Units, func(unit string) bool { _, named := granted.Budget[unit]; return named }) {
				g.warn(cmp.Or(top.get("budget"), top), "add it to budget", "%s costs %v, which the budget does not name, so each call %s", name, cost.Units, fate)
			}
		}
	}
}

// Widening reads permits and budget to add to a run's grant: a list of permits,
// one permit, or {permits, budget}. With byAgent, the text is data and nothing in it is evaluated.
func Widening(file File, byAgent bool, current *grant.Grant, s Setting) (*entry.Widening, error) {
	g := s.grants(file.Path)
	g.data, g.input = byAgent, &inputs{values: current.Input}
	for name := range current.Input {
		g.input.names = append(g.input.names, name)
	}
	top := g.parse(file.Text)
	if top == nil {
		return nil, g.err()
	}
	permits := top
	if top.get("op") != nil {
		permits = &node{line: top.line, v: []any{top.v}, items: []*node{top}}
	} else if top.isMap() && g.object(top, "permits", "budget") {
		permits = top.get("permits")
	}
	w := &entry.Widening{Permits: g.permits(permits), Budget: map[string]value.Decimal{}}
	for meter, limit := range g.budget(top.get("budget")) {
		at := top.get("budget").get(meter)
		if w.Budget[meter] = limit.Max; limit.Unlimited || limit.Per != 0 {
			g.wrong(at, "an amount to add", "500")
		}
		if _, named := current.Budget[meter]; !named && slices.Contains(operation.BuiltInMeters, meter) {
			g.fail(at, "leave it out", "%s is already unlimited", meter)
		}
	}
	if len(g.problems)+len(w.Permits)+len(w.Budget) == 0 {
		g.fail(top, "give permits, a budget or both", "it adds nothing")
	}
	return w, g.err()
}
