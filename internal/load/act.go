package load

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/act"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

var runners = []string{"call", "compute", "pick"}

func (w *workflow) contract(n *node) *act.Contract {
	c := &act.Contract{Name: w.named(n), Version: value.Digest(value.Key(n.v))}
	if !w.object(n, append([]string{"does", "input", "output", "admit", "ensure"}, runners...)...) {
		return c
	}
	c.Does, c.Input = w.text(n.get("does")), w.fields(n.get("input"))
	inputs := slices.AppendSeq([]string{}, maps.Keys(c.Input.Properties()))
	s := scope{"input": inputs, "origins": inputs, "mandate": {"purpose", "issuer"}}
	var outputs []string
	if n.get("output") != nil {
		c.Output = w.fields(n.get("output"))
		outputs = slices.Collect(maps.Keys(c.Output.Properties()))
	}
	if admit := n.get("admit"); w.object(admit, "origin", "rules") {
		w.admission(admit, c, s)
	}
	for _, condition := range w.several(n.get("ensure")) {
		c.Ensure = append(c.Ensure, w.condition(condition, s.with("output", outputs)))
	}
	w.runner(w.oneKey(n, runners...), c, s)
	return c
}

func (w *workflow) admission(n *node, c *act.Contract, s scope) {
	c.Origins = map[string][]string{}
	for _, input := range w.pairs(n.get("origin")) {
		if c.Origins[input.name] = []string{}; !slices.Contains(s["input"], input.name) {
			w.fail(input, Suggest(input.name, s["input"]), "%s has no input %q", c.Name, input.name)
		}
		for _, class := range w.several(input) {
			c.Origins[input.name] = append(c.Origins[input.name], w.choice(class, origin.Names[:]...))
		}
	}
	for _, rule := range w.list(n.get("rules")) {
		if w.object(rule, "unless!", "refuse!", "why") {
			c.Rules = append(c.Rules, act.Rule{Unless: w.condition(rule.get("unless"), s),
				Refuse: w.choice(rule.get("refuse"), act.Refusals...), Why: w.text(rule.get("why"))})
		}
	}
}

func (w *workflow) runner(n *node, c *act.Contract, s scope) {
	switch {
	case n == nil:
	case n.name == "compute":
		c.Compute = w.template(n, s)
	case n.name == "pick" && w.object(n, "in!", "where!"):
		c.Pick = &act.Pick{In: w.listTemplate(n.get("in"), s), Where: w.condition(n.get("where"), s.with("row", nil))}
	case n.name == "call" && w.object(n, "op!", "args"):
		c.Call = &act.Call{Op: w.text(n.get("op")), Args: w.template(n.get("args"), s)}
		if op := w.operation(n.get("op"), c.Call.Op); op != nil {
			w.calls[n] = op
			w.checkArgs(n.get("args"), op)
			w.checkRequired(n, n.get("args"), op.Name, op.Input.Source())
		}
	}
}

// checkRequired finds what a schema requires and a map written in place leaves out.
func (w *workflow) checkRequired(at, given *node, taker string, schema any) {
	if given != nil && !given.isMap() {
		if text, _ := given.v.(string); !strings.HasPrefix(text, "${{") {
			w.wrong(given, "a map", "{name: value}")
		}
		return
	}
	source, _ := schema.(map[string]any)
	required, _ := source["required"].([]any)
	for _, name := range required {
		if name, _ := name.(string); given.get(name) == nil && len(w.problems) == 0 {
			w.fail(at, "add it", "%s needs %q", taker, name)
		}
	}
}
