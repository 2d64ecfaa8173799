package bounds

import (
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/load/task"
	"behest/internal/record/act"
)

// bytesPerToken is how many bytes a runner sends for each token of a model's context. No token is shorter than a byte.
const bytesPerToken = 3

// invocation bounds one attempt of an Act, with its judge.
func (w walk) invocation(c *act.Contract, k known) tally {
	t := tally{}
	if c.Call != nil {
		args, _ := k.fields(c.Call.Args)
		op := w.spec(c.Call.Op)
		t = call(op.Name, stepCosts(op, given(args))).times(exactly(1, "the steps that call it")).times(sends(op))
	} else if c.Model != nil {
		t = w.modelCall(c.Model, c.Name).times(exactly(c.Model.Turns, fmt.Sprintf("turns: %d in %s", c.Model.Turns, c.Name)))
	}
	if c.Grant != nil {
		t = w.capped(c, k, t)
	}
	if c.Judge != nil {
		t.merge(w.modelCall(&c.Judge.Model, "the judge of "+c.Name).times(exactly(1, "the judge of "+c.Name)), amount.plus)
	}
	return t
}

// modelCall is one call of a model.
func (w walk) modelCall(m *act.Model, whose string) tally {
	op := w.spec(m.Op())
	by := "the context and max_tokens of " + whose
	if op.Price == nil {
		return call(op.Name, costs(op, given(nil)))
	}
	charges := modelCosts(op, exactly(m.Context*bytesPerToken, by), exactly(m.MaxTokens, by), operation.NoCaching)
	return call(op.Name, charges).times(sends(op))
}

// capped bounds an Act's work by its capability. One reply of a model may use any number of tools, so only that bounds them.
func (w walk) capped(c *act.Contract, k known, t tally) tally {
	input := k["input"].(map[string]any)
	sure := *c
	sure.Grant = k.certain(c.Grant)
	minted, err := task.Capability(&sure, input, w.root.Dir, w.setting)
	switch {
	case err != nil && (c.Model != nil || c.Program != nil):
		return t.merge(w.anything(w.root.Grant.Permits), amount.plus)
	case err != nil:
		return t
	case c.Model != nil:
		t.merge(w.anything(minted.Permits[1:]), amount.plus)
	case c.Program != nil:
		t.merge(w.anything(minted.Permits), amount.plus)
	case len(minted.Permits) == 0:
		minted.Permits = []*grant.Permit{{Op: c.Call.Op}}
	}
	minted.Input = input
	minted.Inherits = true
	return w.limit(&granted{Grant: minted, whose: c.Name + "'s"}, t)
}

// certain is an Act's permits and budget without the limits that read an input which is not known.
func (k known) certain(written map[string]any) map[string]any {
	without := func(v any, keys ...string) map[string]any {
		object, _ := v.(map[string]any)
		object = maps.Clone(object)
		for _, key := range keys {
			if _, isKnown := k.fill(object[key]); !isKnown {
				delete(object, key)
			}
		}
		return object
	}
	sure := map[string]any{}
	permits := []any{}
	listed, _ := written["permits"].([]any)
	for _, item := range listed {
		permit := without(item, "times", "answer_within")
		if args, limited := permit["args"].(map[string]any); limited {
			args = maps.Clone(args)
			for name, limit := range args {
				if _, isKnown := k.fill(limit); !isKnown {
					args[name] = map[string]any{}
				}
			}
			permit["args"] = args
		}
		permits = append(permits, permit)
	}
	if budget, limited := written["budget"].(map[string]any); limited {
		sure["budget"] = without(budget, slices.Collect(maps.Keys(budget))...)
	}
	sure["permits"] = permits
	return sure
}
