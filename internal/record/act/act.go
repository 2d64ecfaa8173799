// Package act defines Acts, the narrow contracts that do a workflow's work, and
// the steps that compose them. Start at [Contract] and [Step].
package act

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Contract is an Act. Exactly one runner is set.
type Contract struct {
	// Name is empty for an Act whose templates see its step's variables, in place of an envelope.
	Name    string `json:"name,omitempty"`
	Version string `json:"version"`
	Does    string `json:"does,omitempty"`

	Input  *schema.Schema `json:"input,omitempty"`
	Output *schema.Schema `json:"output,omitempty"`
	// Origins gives, by input, the only classes that it may come from.
	Origins map[string][]string `json:"origins,omitempty"`
	Rules   []Rule              `json:"rules,omitempty"`
	Ensure  []*expr.Expr        `json:"ensure,omitempty"`
	Judge   *Judge              `json:"judge,omitempty"`

	// Grant holds permits and budget as they were written at Line. Each invocation fills in its own input.
	Grant map[string]any `json:"grant,omitempty"`
	Line  string         `json:"line,omitempty"`
	// Lifetime bounds the time that an invocation's calls take.
	Lifetime time.Duration `json:"lifetime,omitempty"`

	Call    *Call          `json:"call,omitempty"`
	Compute *expr.Template `json:"compute,omitempty"`
	Pick    *Pick          `json:"pick,omitempty"`
	Model   *Model         `json:"model,omitempty"`
	Program *Program       `json:"program,omitempty"`
	// Person is the question that a person answers, in the form of Output.
	Person *expr.Template `json:"person,omitempty"`
}

// Judge is a model that is asked about an envelope, and can only refuse it.
type Judge struct {
	Model
	Refuse string `json:"refuse"`
}

// Model is the runner that converses with a model.
type Model struct {
	Connector string `json:"connector"`
	Prompt    string `json:"prompt"`
	// Tools names those of Behest's own that it gets besides behest_grant.
	Tools []string `json:"tools,omitempty"`
	// MaxTokens bounds one reply, and Context what is sent with one call.
	MaxTokens int `json:"max_tokens"`
	Context   int `json:"context"`
	// FirstTokens, if set, bounds each reply until the model's reasoning has used that up.
	// The bound then rises towards MaxTokens.
	FirstTokens int `json:"first_tokens,omitempty"`
	// OutputOrder is the packed order in which the author wrote the keys of the Act's output.
	OutputOrder string `json:"output_order,omitempty"`
	// Turns bounds the calls to the model, of which Repairs may be to mend its output.
	Turns   int `json:"turns"`
	Repairs int `json:"repairs"`
}

// Op is the operation that reaches the model.
func (m *Model) Op() string { return m.Connector + ".chat" }

// Rule refuses an input unless a condition holds.
type Rule struct {
	Unless *expr.Expr `json:"unless"`
	Refuse string     `json:"refuse"`
	Why    string     `json:"why,omitempty"`
}

// Call is the runner that makes one call.
type Call struct {
	Op   string         `json:"op"`
	Args *expr.Template `json:"args,omitempty"`
}

// Pick is the runner that finds exactly one row.
type Pick struct {
	In    *expr.Template `json:"in"`
	Where *expr.Expr     `json:"where"`
}

// Refs lists what the runner reads.
func (c *Contract) Refs() []expr.Ref {
	switch {
	case c.Call != nil:
		return c.Call.Args.Refs()
	case c.Pick != nil:
		return slices.Concat(c.Pick.In.Refs(), c.Pick.Where.Refs())
	}
	return c.Compute.Refs()
}

// WithDefaults adds to an input the defaults of what it leaves out.
func (c *Contract) WithDefaults(input origin.Value, author origin.Set) origin.Value {
	fields := map[string]origin.Value{}
	given, _ := input.V.(map[string]any)
	for name := range given {
		fields[name], _ = input.At([]any{name})
	}
	added := false
	for name, property := range c.Input.Properties() {
		fallback, has := property.(map[string]any)["default"]
		if _, present := given[name]; has && !present {
			fields[name] = origin.Value{V: fallback, Label: &origin.Label{Own: author}}
			added = true
		}
	}
	if !added {
		return input
	}
	return origin.Object(fields, author)
}

// Admit judges an envelope by schema, then origins, then rules. Nil admits it.
func (c *Contract) Admit(input origin.Value, vars expr.Vars) *Fault {
	if err := c.Input.Check(input.V); err != nil {
		return Refuse(InappropriateInput, "%s does not take this input: %v", c.Name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Origins)) {
		field, given := input.At([]any{name})
		from := field.Label.All()
		if given && !from.Only(c.Origins[name]) {
			return Refuse(InsufficientAuthority, "%s comes from %v, and %s takes it only from %v",
				name, from.Classes(), c.Name, c.Origins[name])
		}
	}
	for _, rule := range c.Rules {
		holds, err := rule.Unless.Holds(vars)
		if err != nil {
			return Refuse(rule.Refuse, "%s cannot judge this input: %v", c.Name, err)
		}
		if !holds {
			return Refuse(rule.Refuse, "%s", cmp.Or(rule.Why, fmt.Sprintf("%s refuses unless %s", c.Name, rule.Unless)))
		}
	}
	return nil
}

// Accept checks a runner's output against the contract. Nil accepts it.
func (c *Contract) Accept(output any, vars expr.Vars) *Fault {
	if err := c.Output.Check(output); err != nil {
		return Fail(fmt.Errorf("the output of %s breaks its contract: %w", c.Name, err))
	}
	for _, condition := range c.Ensure {
		holds, err := condition.Holds(vars.With("output", output))
		if err != nil {
			return Fail(err)
		}
		if !holds {
			return Fail(fmt.Errorf("the output of %s does not ensure %s", c.Name, condition))
		}
	}
	return nil
}

// Row gives the one row that fits, with its own origins, decided by what the condition read.
func (p *Pick) Row(scope expr.Scope) (origin.Value, *Fault, error) {
	in, err := p.In.Fill(scope)
	if err != nil {
		return origin.Value{}, nil, err
	}
	rows, ok := in.V.([]any)
	if !ok {
		return origin.Value{}, nil, fmt.Errorf("pick needs a list, not %s", value.Kind(in.V))
	}
	var found []int
	budget := expr.NewBudget()
	for i, row := range rows {
		holds, err := p.Where.HoldsWithin(expr.Vars(scope.Vars).With("row", row), budget)
		if err != nil {
			return origin.Value{}, nil, err
		}
		if holds {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		const format = "%d of %d rows fit %s, and exactly one must%s"
		return origin.Value{}, Refuse(InsufficientEvidence, format, len(found), len(rows), p.Where, p.sought(scope)), nil
	}
	row, _ := in.At([]any{found[0]})
	scope.Values["row"] = row
	row.Label = row.Label.Decided(scope.Read(p.Where.Refs()).Influence())
	return row, nil, nil
}

// sought lists the values that the condition compares rows with, for a message.
func (p *Pick) sought(scope expr.Scope) string {
	text := ""
	for _, r := range p.Where.Refs() {
		if v, ok := scope.Values[r.Root].At(r.Path); ok && r.Root != "row" {
			text += fmt.Sprintf("; %s is %s", r, value.Brief(v.V))
		}
	}
	return text
}
