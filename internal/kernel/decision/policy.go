package decision

import (
	"cmp"
	"fmt"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Rule is a condition under which a call is denied, or needs approval. No rule allows.
type Rule struct {
	Name string     `json:"name"`
	Why  string     `json:"why,omitempty"`
	When *expr.Expr `json:"when"`
	Deny bool       `json:"deny,omitempty"`
	// Approvers holds names of roles or persons; empty means anyone whose role allows the call.
	Approvers []string `json:"approvers,omitempty"`
	NotIssuer bool     `json:"not_issuer,omitempty"`
	Line      string   `json:"line,omitempty"`
	// Input is that of the task whose rule it is. Other rules read the caller's.
	Input map[string]any `json:"input,omitzero"`
}

// Variables lists what a rule or a permit's condition may read, each with its
// fields where those are fixed.
var Variables = map[string][]string{
	"op": {}, "connector": {}, "effect": {}, "outward": {}, "act": {}, "proposer": {}, "now": {},
	"args": nil, "origins": nil, "cost": nil, "input": nil,
	"run": {"id", "issuer", "role", "purpose", "domains", "origins"},
}

func (j *judge) variable(name string) (any, bool) {
	switch name {
	case "op":
		return j.Call.Op.Name, true
	case "connector":
		connector, _ := operation.Split(j.Call.Op.Name)
		return connector, true
	case "effect":
		return string(j.Call.Op.Effect), true
	case "outward":
		return j.Call.Op.Outward, true
	case "act":
		return j.Call.Act, true
	case "proposer":
		return j.Call.Proposer, true
	case "now":
		return j.Now, true
	case "args":
		return j.Call.Args, true
	case "input":
		return j.input, true
	case "source":
		return j.env.Rows, true
	case "origins":
		return j.originsOfArgs(), true
	case "cost":
		cost := map[string]any{}
		for _, charge := range j.Charges {
			cost[charge.Meter] = charge.Amount.Number()
		}
		return cost, true
	case "run":
		return map[string]any{
			"id":      j.Run.ID,
			"issuer":  j.Run.Issuer,
			"role":    j.Run.Role,
			"purpose": j.Run.Purpose,
			"domains": value.List(j.Run.Domains),
			"origins": value.List(j.Run.Origins.Classes()),
		}, true
	}
	return nil, false
}

func (j *judge) originsOfArgs() map[string]any {
	if j.origins != nil {
		return j.origins
	}
	j.origins = make(map[string]any, len(j.Call.Args))
	for name := range j.Call.Args {
		j.origins[name] = value.List(j.Call.Origins.Field(name).All().Classes())
	}
	return j.origins
}

func (j *judge) passPolicy(rules []*Rule) {
	j.env.Rows = nil
	for _, rule := range rules {
		j.input = rule.Input
		if j.input == nil {
			j.input = j.Run.Input
		}
		holds, err := rule.When.HoldsWithin(j.env.Vars, j.budget)
		if err == nil && !holds {
			continue
		}
		r := Reason{Name: rule.Name, Line: rule.Line, Version: value.Digest(rule.When.String())}
		why := cmp.Or(rule.Why, rule.When.String())
		switch {
		case err != nil:
			r.Code = CodeError
			r.Message = fmt.Sprintf("rule %s cannot be evaluated: %v", rule.Name, err)
			j.deny(r)
		case rule.Deny:
			r.Code = CodeDenyRule
			r.Message = fmt.Sprintf("rule %s forbids it (%s)", rule.Name, why)
			j.deny(r)
		default:
			r.Code = CodeAskRule
			r.Message = fmt.Sprintf("rule %s needs a person's approval (%s)", rule.Name, why)
			r.Approvers = rule.Approvers
			r.NotIssuer = rule.NotIssuer
			j.ask(r)
		}
	}
}
