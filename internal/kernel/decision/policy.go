package decision

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/constraint"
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
		origins := map[string]any{}
		for name := range j.Call.Args {
			origins[name] = value.List(j.Call.Origins.Field(name).All().Classes())
		}
		return origins, true
	case "cost":
		cost := map[string]any{}
		for _, charge := range j.Charges {
			cost[charge.Meter] = charge.Amount.Number()
		}
		return cost, true
	case "run":
		return map[string]any{"id": j.Run.ID, "issuer": j.Run.Issuer, "role": j.Run.Role, "purpose": j.Run.Purpose,
			"domains": value.List(j.Run.Domains), "origins": value.List(j.Run.Origins.Classes())}, true
	}
	return nil, false
}

func (j *judge) passPolicy() {
	j.env.Rows = nil
	for _, rule := range j.Policy {
		if j.input = rule.Input; j.input == nil {
			j.input = j.Run.Input
		}
		holds, err := rule.When.Holds(j.env.Vars)
		if err == nil && !holds {
			continue
		}
		r := Reason{Name: rule.Name, Line: rule.Line, Version: value.Digest(rule.When.String())}
		switch why := cmp.Or(rule.Why, rule.When.String()); {
		case err != nil:
			r.Code, r.Message = CodeError, fmt.Sprintf("rule %s cannot be evaluated: %v", rule.Name, err)
			j.deny(r)
		case rule.Deny:
			r.Code, r.Message = CodeDenyRule, fmt.Sprintf("rule %s forbids it (%s)", rule.Name, why)
			j.deny(r)
		default:
			r.Code, r.Message = CodeAskRule, fmt.Sprintf("rule %s needs a person's approval (%s)", rule.Name, why)
			r.Approvers, r.NotIssuer = rule.Approvers, rule.NotIssuer
			j.ask(r)
		}
	}
}

// Prepare turns q's arguments into the ones to check, record and send: it makes
// paths absolute, starting at dir, and validates the rest.
func Prepare(q *Question, dir string) (args map[string]any, err error) {
	op := q.Call.Op
	args = maps.Clone(q.Call.Args)
	for _, name := range op.Paths {
		if path, ok := args[name].(string); ok && path != "" {
			args[name] = constraint.Absolute(dir, path)
		}
	}
	var read []expr.Ref
	for _, link := range q.Chain {
		for _, p := range link.Grant.Permits {
			if !p.Covers(op) {
				continue
			}
			if args, err = p.Args.Prepare(args, dir); err != nil {
				return nil, err
			}
			if read = append(read, p.When.Refs()...); p.Sum != nil {
				read = slices.Concat(read, p.Sum.Of.Refs(), p.Sum.By.Refs(), p.Sum.Max.Refs())
			}
		}
	}
	for _, rule := range q.Policy {
		read = append(read, rule.When.Refs()...)
	}
	for _, cost := range op.Cost {
		read = append(append(read, cost.Amount.Refs()...), cost.Unit.Refs()...)
	}
	for _, r := range append(read, op.Lock.Refs()...) {
		for object, i := args, 0; r.Root == "args" && object != nil && r.Key(i) != ""; i++ {
			if err := constraint.Lookalike(object, r.Key(i)); err != nil {
				return nil, err
			}
			object, _ = object[r.Key(i)].(map[string]any)
		}
	}
	return args, op.Input.Check(args)
}
