package load

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// MaxPermits bounds one grant.
const MaxPermits = 1000

// grants reads the parts of a file that speak of operations.
type grants struct {
	*reader
	config *Operator
	// catalog is nil when only the form of the operator's file is checked.
	catalog Catalog
	// checkFolders is [Setting.Folders].
	checkFolders func(*act.Sandbox) error
	// live marks the operator's file, whose globs are not expanded, and which
	// stays in force while a connector is down.
	live bool
	// steps and acts hold the names that a permit may refer to.
	steps, acts []string
	// signals gathers those that the task waits for, and compensates says that a step has a compensation.
	signals     []string
	compensates bool
	// programs says that an Act is one.
	programs bool
	// timeless marks an Act's permits, which last as long as their invocation.
	timeless bool
	// above lists the tasks that start this one, and drafts holds each such task once checked.
	// Started marks one that a step is starting now, whose own children were checked with the root.
	above   []string
	drafts  map[string]*checkedTask
	started bool
	// sources holds each `from`, by the operation that it reads.
	sources map[*node]string
}

func (g *grants) permits(n *node) []*grant.Permit {
	var taken []string
	permits, items := []*grant.Permit{}, g.list(n)
	if len(items) > MaxPermits {
		g.fail(n, "use globs, or split the task", "a grant has at most %d permits", MaxPermits)
		return permits
	}
	for _, item := range items {
		item.name = "a permit"
		p := g.permit(item)
		if p.Name == "" {
			p.Name = FreshName(p.Op, taken)
		} else if slices.Contains(taken, p.Name) {
			g.fail(item, "rename one", "two permits are named %q", p.Name)
		}
		g.checkPermit(item, p, permits)
		permits, taken = append(permits, p), append(taken, p.Name)
	}
	return permits
}

// FreshName is name, numbered if it is taken.
func FreshName(name string, taken []string) string {
	fresh := name
	for i := 2; slices.Contains(taken, fresh); i++ {
		fresh = fmt.Sprintf("%s-%d", name, i)
	}
	return fresh
}

func (g *grants) permit(n *node) *grant.Permit {
	keys := []string{"name", "why", "op!", "effect", "args", "ask", "when", "sum", "times", "via", "answer_within", "owner"}
	if !g.live && !g.timeless {
		keys = append(keys, "expires", "expires_why", "idle", "starts_on", "ends_on")
	}
	if !g.object(n, keys...) || n.get("op") == nil {
		return &grant.Permit{}
	}
	p := &grant.Permit{
		Name: g.text(n.get("name")), Why: g.text(n.get("why")), Op: g.text(n.get("op")), Effect: g.effect(n.get("effect")),
		Ask: g.flag(n.get("ask")), Times: g.count(n.get("times"), 1, 1<<30), Owner: g.text(n.get("owner")), Line: g.at(n),
		Clocks: g.clocks(n), AnswerWithin: g.period(n.get("answer_within")),
		StartsOn: g.event(n.get("starts_on")), EndsOn: g.event(n.get("ends_on")),
	}
	if via := n.get("via"); via != nil {
		p.Via = append([]string{}, g.texts(via)...)
		for _, name := range g.several(via) {
			if !g.live && g.line == "" {
				g.choice(name, g.acts...)
			}
		}
		if len(p.Via) == 0 {
			g.fail(via, "name an Act, or remove via", "via is an empty list")
		}
	}
	ops := g.expand(n.get("op"), p)
	p.Writes = len(ops) > 0 && !g.live && !slices.ContainsFunc(ops, func(op *operation.Spec) bool { return op.Effect == operation.Read })
	at := site{paths: g.paths(p.Op)}
	if p.Ask {
		at.negations = 1
	}
	p.Args = g.args(n.get("args"), at)
	g.checkArgs(n.get("args"), ops...)

	sourced := []string{}
	for i := 0; p.Args != nil && i < len(p.Args.Named); i++ {
		p.Args.Named[i].Walk(func(c *constraint.Constraint) {
			if c.From != nil {
				sourced = append(sourced, p.Args.Named[i].Name)
			}
		})
	}
	s := g.callScope().with("source", sourced).with("args", argumentsOf(ops))
	p.When = g.condition(n.get("when"), s)
	if sum := n.get("sum"); g.object(sum, "of!", "by", "max!") {
		p.Sum = &grant.Sum{Of: g.term(sum.get("of"), s), By: g.term(sum.get("by"), s), Max: g.expression(sum.get("max"), s)}
	}
	return p
}

// event reads a step's name or a signal's. In a workflow, a signal that no step waits for is written {signal: NAME}.
func (g *grants) event(n *node) string {
	switch name := expr.AsText(cmp.Or(n, &node{}).v); {
	case n == nil:
		return ""
	case n.isMap():
		g.object(n, "signal!")
		return grant.Signal(g.signal(n.get("signal")))
	case slices.Contains(g.steps, name):
		return name
	case g.steps != nil && !slices.Contains(g.signals, name):
		g.fail(n, Suggest(name, g.steps)+" (a signal is written {signal: NAME})", "%s cannot be %q", n.name, name)
	}
	return grant.Signal(g.signal(n))
}

// term is an expression, or the bare name of an argument.
func (g *grants) term(n *node, s scope) *expr.Expr {
	if n == nil {
		return nil
	}
	name, _ := n.v.(string)
	if _, isVariable := s[name]; identifier.MatchString(name) && (!isVariable || slices.Contains(s["args"], name)) {
		n = &node{line: n.line, name: n.name, v: "args['" + name + "']"}
	}
	return g.expression(n, s)
}

var effects = []string{string(operation.Read), string(operation.Reversible), string(operation.Irreversible)}

func (g *grants) effect(n *node) operation.Effect {
	return operation.Effect(g.choice(n, effects...))
}

func (g *grants) budget(n *node) grant.Budget {
	budget := grant.Budget{}
	for _, meter := range g.pairs(n) {
		if known := g.config.meters(); !slices.Contains(known, meter.name) {
			g.fail(meter, Suggest(meter.name, known)+" (a unit comes from an operation's cost in behest.yaml)", "nothing charges the meter %q", meter.name)
		}
		var limit grant.Limit
		most := meter
		if meter.isMap() && g.object(meter, "max!", "per") {
			most, limit.Per = meter.get("max"), g.period(meter.get("per"))
		}
		var err error
		// Only the author's own word lifts a limit, never an input.
		if filled := g.fill(most); filled == nil || most.v == "unlimited" {
			limit.Unlimited = true
		} else if limit.Max, err = operation.Amount(filled.v); err != nil {
			g.wrong(filled, "an amount that is not negative", "5000, unlimited or {max: 5, per: 24h}")
		}
		budget[meter.name] = limit
	}
	return budget
}
