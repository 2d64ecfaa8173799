package task

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// A model's defaults.
const (
	defaultMaxTokens = 1024
	// reasoningTokens is how far the default rises for a model whose reasoning uses it up.
	reasoningTokens = 16_384
	defaultContext  = 32_000
	defaultTurns    = 20
	defaultRepairs  = 2
)

// defaultLifetime is how long a program may run.
const defaultLifetime = 5 * time.Minute

// runners are the keys that say what does an Act's work.
var runners = []string{"call", "compute", "pick", "model", "person", "program"}

// runner reads into c the one of [runners] that it has.
func (w *workflow) runner(n *syntax.Node, c *act.Contract, s syntax.Scope) {
	if n == nil {
		return
	}
	switch n.Name {
	case "call":
		c.Call = w.call(n, s)
	case "compute":
		c.Compute = w.Template(n, s)
	case "pick":
		c.Pick = w.pick(n, s)
	case "model":
		c.Model = w.modelRunner(n)
	case "person":
		c.Person = w.question(n, s)
	case "program":
		c.Program = w.program(n, s)
		if c.Program != nil {
			c.Version = value.Digest(c.Version + string(c.Program.File))
			c.Lifetime = cmp.Or(c.Lifetime, defaultLifetime)
		}
	}
}

func (w *workflow) call(n *syntax.Node, s syntax.Scope) *act.Call {
	if !w.Object(n, "op!", "args") {
		return nil
	}
	args := n.Get("args")
	c := &act.Call{Op: w.Text(n.Get("op")), Args: w.Template(args, s)}
	grants := w.grants(permit.Run, w.names)
	op := grants.Operation(n.Get("op"), c.Op)
	if op == nil {
		return c
	}
	w.noteCall(n, op.Name)
	input := shapeOf(op.Input.Source())
	before := len(w.Problems())
	grants.CheckArgs(args, op)
	if args.IsMap() && len(w.Problems()) == before {
		w.checkFit(args, input, op.Name)
	}
	w.checkRequired(n, args, op.Name, input)
	return c
}

func (w *workflow) pick(n *syntax.Node, s syntax.Scope) *act.Pick {
	if !w.Object(n, "in!", "where!") {
		return nil
	}
	return &act.Pick{
		In:    w.listTemplate(n.Get("in"), s),
		Where: w.Condition(n.Get("where"), s.With("row", nil)),
	}
}

// question reads what a person is asked: text, or {question}.
func (w *workflow) question(n *syntax.Node, s syntax.Scope) *expr.Template {
	if n.IsMap() {
		w.Object(n, "question!")
		n = n.Get("question")
	}
	w.Text(n)
	return w.Template(n, s)
}

func (w *workflow) modelRunner(n *syntax.Node) *act.Model {
	if !w.Object(n, "connector!", "prompt!", "max_tokens", "context", "turns", "repairs") {
		return nil
	}
	m := w.model(n, "connector", "prompt")
	if !n.Has("max_tokens") {
		m.FirstTokens = defaultMaxTokens
		m.MaxTokens = reasoningTokens
	}
	return m
}

// model reads what a runner and a judge have in common. They differ in the names of two keys.
func (w *workflow) model(n *syntax.Node, connectorKey, promptKey string) *act.Model {
	m := &act.Model{
		Connector: w.Text(n.Get(connectorKey)),
		Prompt:    w.Text(n.Get(promptKey)),
		MaxTokens: cmp.Or(w.Count(n.Get("max_tokens"), 1, 200_000), defaultMaxTokens),
		Context:   cmp.Or(w.Count(n.Get("context"), 500, 300_000), defaultContext),
		Turns:     cmp.Or(w.Count(n.Get("turns"), 1, 1000), defaultTurns),
		Repairs:   defaultRepairs,
	}
	if n.Has("repairs") {
		m.Repairs = w.Count(n.Get("repairs"), 0, 10)
	}
	if strings.Contains(m.Prompt, "${{") {
		w.Fail(n.Get(promptKey), "make the value an input, and name that in the text",
			"%s is the author's instruction, and no data may be filled into it", promptKey)
	}
	home := w.env.Config
	models := slices.DeleteFunc(home.ConnectorNames(), func(name string) bool { return home.Connectors[name].Model == nil })
	if m.Connector != "" && !slices.Contains(models, m.Connector) {
		hint := "add it to behest.yaml, as in docs/models.md; the models there are: " + cmp.Or(strings.Join(models, ", "), "none")
		w.Fail(n.Get(connectorKey), hint, "there is no model %q", m.Connector)
	}
	w.noteCall(n, m.Op())
	return m
}
