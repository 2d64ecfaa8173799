package decision

import (
	"maps"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/work"
)

// Prepare turns q's arguments into the ones to check, record and send: it makes
// paths absolute, starting at dir, and validates the rest.
func Prepare(q *Question, dir string) (map[string]any, error) {
	op := q.Call.Op
	args := maps.Clone(q.Call.Args)
	for _, name := range op.Paths {
		if path, ok := args[name].(string); ok && path != "" {
			args[name] = constraint.Absolute(dir, path)
		}
	}
	budget := q.newBudget("checking them")
	// read gathers all that the decision's expressions will read.
	var read []expr.Ref
	for _, link := range q.Chain {
		for _, p := range link.Grant.Permits {
			if !p.Covers(op) {
				continue
			}
			prepared, err := p.Args.Prepare(args, dir, budget)
			if err != nil {
				return nil, err
			}
			args = prepared
			read = append(read, p.When.Refs()...)
			if p.Sum != nil {
				read = append(read, slices.Concat(p.Sum.Of.Refs(), p.Sum.By.Refs(), p.Sum.Max.Refs())...)
			}
		}
	}
	for _, rule := range q.Policy {
		read = append(read, rule.When.Refs()...)
	}
	for _, cost := range op.Cost {
		read = append(read, cost.Amount.Refs()...)
		read = append(read, cost.Unit.Refs()...)
	}
	read = append(read, op.Lock.Refs()...)
	for _, r := range read {
		if err := refuseLookalikes(args, r, budget); err != nil {
			return nil, err
		}
	}
	return args, op.Input.Check(args)
}

// refuseLookalikes applies [constraint.Lookalike] to each key on a path into the arguments.
func refuseLookalikes(args map[string]any, r expr.Ref, budget *work.Budget) error {
	if r.Root != "args" {
		return nil
	}
	object := args
	for i := 0; object != nil && r.Key(i) != ""; i++ {
		if !budget.Spend(constraint.CostOfLookalike(object, r.Key(i))) {
			return budget.Err()
		}
		if err := constraint.Lookalike(object, r.Key(i)); err != nil {
			return err
		}
		object, _ = object[r.Key(i)].(map[string]any)
	}
	return nil
}
