package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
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

var runners = []string{"call", "compute", "pick", "model", "person", "program"}

// inline reads a model, a program or a person that is written as a step.
func (w *workflow) inline(step *node) *act.Contract {
	input, contract := map[string]any{}, &node{line: step.line, name: step.name, v: step.v, fields: map[string]*node{}}
	for _, given := range w.pairs(step.get("with")) {
		input[given.name] = map[string]any{}
	}
	for _, key := range slices.Concat(runners, companions["model"][1:]) {
		if step.get(key) != nil {
			contract.keys, contract.fields[key] = append(contract.keys, key), step.get(key)
		}
	}
	contract.fields["input"] = nodeOf(input, "input", step.line)
	return w.contract(contract, step.name)
}

func (w *workflow) contract(n *node, name string) *act.Contract {
	c := &act.Contract{Name: name, Version: value.Digest(value.Key(n.v)), Line: w.at(n)}
	keys := append([]string{"does", "input", "output", "admit", "ensure", "lifetime", "budget", "permits"}, runners...)
	if n.get("model") != nil || n.get("program") != nil {
		keys = append(keys, "tools")
	}
	if !w.object(n, keys...) {
		return c
	}
	c.Does, c.Input, c.Lifetime = w.text(n.get("does")), w.fields(n.get("input")), w.period(n.get("lifetime"))
	defer func(outer shape) { w.inputShape = outer }(w.inputShape)
	w.inputShape = shapeOf(c.Input.Source())
	inputs := slices.AppendSeq([]string{}, maps.Keys(c.Input.Properties()))
	s := scope{"input": inputs, "origins": inputs, "decided_by": inputs, "age": inputs, "mandate": {"purpose", "issuer", "via", "proposer"}}
	var outputs []string
	if n.get("output") != nil {
		c.Output = w.fields(n.get("output"))
		outputs = slices.Collect(maps.Keys(c.Output.Properties()))
	}
	if admit := n.get("admit"); w.object(admit, "origin", "rules", "judge") {
		w.admission(admit, c, s)
	}
	for _, condition := range w.several(n.get("ensure")) {
		c.Ensure = append(c.Ensure, w.condition(condition, s.with("output", outputs)))
	}
	w.runner(w.oneKey(n, runners...), c, s)
	if c.Model != nil && c.Output != nil {
		c.Model.OutputOrder = keyorder.At(orderOf(n.get("output")), "properties").Pack(c.Output.Source())
	}
	if slices.ContainsFunc(slices.Concat(c.Refs(), c.Person.Refs()), func(r expr.Ref) bool { return r.Root == "age" && len(r.Path) == 0 }) {
		w.fail(n, "name an input, as in age.NAME", "%s reads the whole of age, which is no JSON value", name)
	}
	for _, tool := range w.several(n.get("tools")) {
		if name := w.choice(tool, "behest_grant", "behest_ask", "behest_query"); c.Model != nil {
			c.Model.Tools = append(c.Model.Tools, name)
		} else if c.Program != nil {
			c.Program.Tools = append(c.Program.Tools, name)
		}
	}
	w.ownGrant(n, c, inputs)
	return c
}

// ownGrant checks an Act's permits and budget as far as can be done with no input, and keeps them as they are written.
func (w *workflow) ownGrant(n *node, c *act.Contract, names []string) {
	for _, key := range []string{"permits", "budget"} {
		if n.get(key) == nil {
			continue
		} else if c.Grant == nil {
			c.Grant = map[string]any{}
		}
		if c.Grant[key] = n.get(key).v; c.Model == nil && c.Call == nil && c.Program == nil && len(w.problems) == 0 {
			w.fail(n.get(key), "remove it", "%s makes no call, so %s means nothing", c.Name, key)
		} else if key == "permits" && c.Call != nil && len(n.get(key).items) == 0 {
			w.fail(n.get(key), "remove it, or list one", "with no permit, %s could not make its call", c.Name)
		}
	}
	own, outer := *w.grants, w.input
	w.input = &inputs{names: names, values: map[string]any{}}
	defer func() { w.input = outer }()
	for _, p := range own.capability(n, &act.Contract{}).Permits {
		for _, op := range p.Ops {
			w.uses(n.get("permits"), op)
		}
	}
}

func (w *workflow) model(n *node, connectorKey, promptKey string) *act.Model {
	m := &act.Model{Connector: w.text(n.get(connectorKey)), Prompt: w.text(n.get(promptKey)),
		MaxTokens: cmp.Or(w.count(n.get("max_tokens"), 1, 200_000), defaultMaxTokens), Context: cmp.Or(w.count(n.get("context"), 500, 300_000), defaultContext),
		Turns: cmp.Or(w.count(n.get("turns"), 1, 1000), defaultTurns), Repairs: defaultRepairs}
	if n.get("repairs") != nil {
		m.Repairs = w.count(n.get("repairs"), 0, 10)
	}
	if strings.Contains(m.Prompt, "${{") {
		w.fail(n.get(promptKey), "make the value an input, and name that in the text", "%s is the author's instruction, and no data may be filled into it", promptKey)
	}
	models := slices.DeleteFunc(w.config.ConnectorNames(), func(name string) bool { return w.config.Connectors[name].Model == nil })
	if m.Connector != "" && !slices.Contains(models, m.Connector) {
		w.fail(n.get(connectorKey), "add it to behest.yaml, as in docs/models.md; the models there are: "+cmp.Or(strings.Join(models, ", "), "none"), "there is no model %q", m.Connector)
	}
	w.uses(n, m.Op())
	return m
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
	if judge := n.get("judge"); w.object(judge, "model!", "question!", "refuse", "max_tokens", "context") {
		c.Judge = &act.Judge{Model: *w.model(judge, "model", "question"), Refuse: cmp.Or(w.choice(judge.get("refuse"), act.Refusals...), act.InappropriateInput)}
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
	case n.name == "model" && w.object(n, "connector!", "prompt!", "max_tokens", "context", "turns", "repairs"):
		c.Model = w.model(n, "connector", "prompt")
		if n.get("max_tokens") == nil {
			c.Model.FirstTokens = defaultMaxTokens
			c.Model.MaxTokens = reasoningTokens
		}
	case n.name == "program":
		if c.Program = w.program(n, s); c.Program != nil {
			c.Version, c.Lifetime = value.Digest(c.Version+string(c.Program.File)), cmp.Or(c.Lifetime, defaultLifetime)
		}
	case n.name == "person" && n.isMap() && w.object(n, "question!"):
		w.text(n.get("question"))
		c.Person = w.template(n.get("question"), s)
	case n.name == "person":
		w.text(n)
		c.Person = w.template(n, s)
	case n.name == "pick" && w.object(n, "in!", "where!"):
		c.Pick = &act.Pick{In: w.listTemplate(n.get("in"), s), Where: w.condition(n.get("where"), s.with("row", nil))}
	case n.name == "call" && w.object(n, "op!", "args"):
		c.Call = &act.Call{Op: w.text(n.get("op")), Args: w.template(n.get("args"), s)}
		if op := w.operation(n.get("op"), c.Call.Op); op != nil {
			w.uses(n, op.Name)
			before := len(w.problems)
			if w.checkArgs(n.get("args"), op); n.get("args").isMap() && len(w.problems) == before {
				w.checkFit(n.get("args"), shapeOf(op.Input.Source()), op.Name)
			}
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
