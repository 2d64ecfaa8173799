package flow

import (
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// EnvelopeFacts gives the ages of an invocation's inputs, and its mandate.
// Where it repeats a recorded invocation, they are those that were recorded.
func EnvelopeFacts(t *tree.Tree, run *tree.Run, started *entry.Started, now time.Time) *act.EnvelopeFacts {
	if started.Recorded != nil {
		return started.Recorded
	}
	root := run.Chain()[0]
	c := &act.EnvelopeFacts{
		Ages: map[string]time.Duration{},
		Mandate: origin.Value{
			V: map[string]any{"purpose": root.Purpose, "issuer": root.Issuer, "via": root.Via, "proposer": run.Proposer},
			// The purpose may quote the task's inputs.
			Label: &origin.Label{Own: run.Author.Union(root.Origins.All())},
		},
	}
	fields, _ := started.Input.V.(map[string]any)
	for name := range fields {
		c.Ages[name] = t.Age(started.Input.Label.Field(name).All(), now)
	}
	return c
}

// Envelope is all that a named Act sees.
func Envelope(t *tree.Tree, run *tree.Run, started *entry.Started, now time.Time) expr.Scope {
	fields, _ := started.Input.V.(map[string]any)
	c := EnvelopeFacts(t, run, started, now)
	origins := map[string]any{}
	decidedBy := map[string]any{}
	// A duration is no JSON value. No bare path leads into a map of them, so one is handed on only as text.
	ages := map[string]time.Duration{}
	for name := range fields {
		label := started.Input.Label.Field(name).Flat()
		origins[name] = value.List(label.Own.Classes())
		decidedBy[name] = value.List(label.DecidedBy.Classes())
		ages[name] = c.Ages[name]
	}
	author := &origin.Label{Own: run.Author}
	return expr.Scope{
		Author: run.Author,
		Values: map[string]origin.Value{
			"input":      started.Input,
			"origins":    {V: origins, Label: author},
			"decided_by": {V: decidedBy, Label: author},
			"age":        {V: ages, Label: author},
			"mandate":    c.Mandate,
		},
	}
}

func (w *walker) envelope(started *entry.Started) expr.Scope {
	return Envelope(w.tree, w.run, started, w.now)
}
