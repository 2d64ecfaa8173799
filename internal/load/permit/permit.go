package permit

import (
	"fmt"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/load/syntax"
)

// MaxPermits bounds one grant.
const MaxPermits = 1000

// Permits reads a list of them. Each gets a name of its own.
func (r *Reader) Permits(n *syntax.Node) []*grant.Permit {
	permits := []*grant.Permit{}
	items := r.file.List(n)
	if len(items) > MaxPermits {
		r.file.Fail(n, "use globs, or split the task", "a grant has at most %d permits", MaxPermits)
		return permits
	}
	var taken []string
	for _, item := range items {
		item.Name = "a permit"
		p := r.permit(item)
		if p.Name == "" {
			p.Name = FreshName(p.Op, taken)
		} else if slices.Contains(taken, p.Name) {
			r.file.Fail(item, "rename one", "two permits are named %q", p.Name)
		}
		if r.file.Options().Data {
			r.checkAgentsLimits(item, p)
		} else {
			r.checkReach(item, p)
			r.checkOverlap(item, p, permits)
		}
		permits = append(permits, p)
		taken = append(taken, p.Name)
	}
	return permits
}

// maxName bounds a permit's op, and the name that an agent gives a permit, in bytes.
const maxName = 256

// maxAgentsSources bounds the `from`s in one grant that an agent wrote. Each has an index of the tree's results.
const maxAgentsSources = 20

// checkAgentsLimits is for a permit that an agent wrote. No one would be shown a warning about it.
func (r *Reader) checkAgentsLimits(n *syntax.Node, p *grant.Permit) {
	if len(p.Name) > maxName {
		r.file.Fail(n, "shorten it", "a permit's name is longer than the limit of %d bytes", maxName)
	}
	if len(r.sources) > maxAgentsSources {
		r.file.Fail(n, "use fewer", "the permits have more than the limit of %d from", maxAgentsSources)
	}
}

// FreshName is name, numbered if it is taken.
func FreshName(name string, taken []string) string {
	fresh := name
	for i := 2; slices.Contains(taken, fresh); i++ {
		fresh = fmt.Sprintf("%s-%d", name, i)
	}
	return fresh
}

func (r *Reader) permit(n *syntax.Node) *grant.Permit {
	keys := []string{"name", "why", "op!", "effect", "args", "ask", "when", "sum", "times", "via", "answer_within", "owner"}
	if r.holder == Run {
		keys = append(keys, "expires", "expires_why", "idle", "starts_on", "ends_on")
	}
	if !r.file.Object(n, keys...) || !n.Has("op") {
		return &grant.Permit{}
	}
	p := &grant.Permit{
		Name:         r.file.Text(n.Get("name")),
		Why:          r.file.Text(n.Get("why")),
		Op:           r.file.Text(n.Get("op")),
		Effect:       r.Effect(n.Get("effect")),
		Ask:          r.file.Flag(n.Get("ask")),
		Times:        r.file.Count(n.Get("times"), 1, 1<<30),
		Owner:        r.file.Text(n.Get("owner")),
		Line:         r.file.Place(n),
		Clocks:       r.Clocks(n),
		AnswerWithin: r.file.Period(n.Get("answer_within")),
		StartsOn:     r.event(n.Get("starts_on")),
		EndsOn:       r.event(n.Get("ends_on")),
		Via:          r.via(n.Get("via")),
	}
	ops := r.expand(n.Get("op"), p)
	reads := slices.ContainsFunc(ops, func(op *operation.Spec) bool { return op.Effect == operation.Read })
	p.Writes = r.holder != Operator && len(ops) > 0 && !reads

	at := position{}
	if p.Ask {
		at.negations = 1
	}
	p.Args = r.fields(n.Get("args"), PathArguments(p.Op), at)
	r.CheckArgs(n.Get("args"), ops...)

	s := r.callScope().With("source", sourced(p.Args)).With("args", ArgumentsOf(ops))
	p.When = r.file.Condition(n.Get("when"), s)
	p.Sum = r.sum(n.Get("sum"), s)
	return p
}

// via reads the Acts through which alone a permit may be used.
func (r *Reader) via(n *syntax.Node) []string {
	if n == nil {
		return nil
	}
	acts := append([]string{}, r.file.Texts(n)...)
	if r.holder != Operator && !r.names.AnyAct {
		r.file.Choices(n, r.names.Acts...)
	}
	if len(acts) == 0 {
		r.file.Fail(n, "name an Act, or remove via", "via is an empty list")
	}
	return acts
}

// sourced names the arguments whose constraints have a `from`. It is never nil, which in a scope would mean any.
func sourced(args *constraint.Fields) []string {
	names := []string{}
	if args == nil {
		return names
	}
	for _, arg := range args.Named {
		arg.Walk(func(c *constraint.Constraint) {
			if c.From != nil {
				names = append(names, arg.Name)
			}
		})
	}
	return names
}

// event reads a step's name or a signal's. In a workflow, a signal that no step waits for is written {signal: NAME}.
func (r *Reader) event(n *syntax.Node) string {
	if n == nil {
		return ""
	}
	if n.IsMap() {
		r.file.Object(n, "signal!")
		return r.signal(n.Get("signal"))
	}
	name := expr.AsText(n.Value)
	if slices.Contains(r.names.Steps, name) {
		return name
	}
	if r.names.Steps != nil && !slices.Contains(r.names.Signals, name) {
		r.file.Fail(n, r.file.Suggest(name, r.names.Steps)+" (a signal is written {signal: NAME})", "%s cannot be %q", n.Name, name)
	}
	return r.signal(n)
}

func (r *Reader) signal(n *syntax.Node) string {
	name := r.file.Identifier(n)
	if name != "" {
		r.names.Signals = append(r.names.Signals, name)
	}
	return grant.Signal(name)
}

func (r *Reader) sum(n *syntax.Node, s syntax.Scope) *grant.Sum {
	if !r.file.Object(n, "of!", "by", "max!") {
		return nil
	}
	return &grant.Sum{
		Of:  r.term(n.Get("of"), s),
		By:  r.term(n.Get("by"), s),
		Max: r.file.Expression(n.Get("max"), s),
	}
}

// term is an expression, or the bare name of an argument.
func (r *Reader) term(n *syntax.Node, s syntax.Scope) *expr.Expr {
	if n == nil {
		return nil
	}
	name, _ := n.Value.(string)
	_, isVariable := s[name]
	if syntax.IsIdentifier(name) && (!isVariable || slices.Contains(s["args"], name)) {
		n = syntax.NodeOf("args['"+name+"']", n.Name, n.Line)
	}
	return r.file.Expression(n, s)
}

var effects = []string{string(operation.Read), string(operation.Reversible), string(operation.Irreversible)}

// Effect reads the name of one.
func (r *Reader) Effect(n *syntax.Node) operation.Effect {
	return operation.Effect(r.file.Choice(n, effects...))
}
