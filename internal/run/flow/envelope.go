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

// Circumstances gives those of an invocation at a time or, where it repeats a recorded one, those that it had then.
func Circumstances(t *tree.Tree, run *tree.Run, started *entry.Started, now time.Time) *act.Circumstances {
	if started.Recorded != nil {
		return started.Recorded
	}
	root := run.Chain()[0]
	c := &act.Circumstances{Ages: map[string]time.Duration{}, Mandate: origin.Value{
		V: map[string]any{"purpose": root.Purpose, "issuer": root.Issuer, "via": root.Via, "proposer": run.Proposer},
		// The purpose may quote the task's inputs.
		Label: &origin.Label{Own: run.Author.Union(root.Origins.All())}}}
	fields, _ := started.Input.V.(map[string]any)
	for name := range fields {
		c.Ages[name] = t.Age(started.Input.Label.Field(name).All(), now)
	}
	return c
}

// Envelope is all that a named Act sees.
func Envelope(t *tree.Tree, run *tree.Run, started *entry.Started, now time.Time) expr.Scope {
	fields, _ := started.Input.V.(map[string]any)
	c, author := Circumstances(t, run, started, now), &origin.Label{Own: run.Author}
	// A duration is no JSON value. No bare path leads into a map of them, so one is handed on only as text.
	origins, chosen, ages := map[string]any{}, map[string]any{}, map[string]time.Duration{}
	for name := range fields {
		label := started.Input.Label.Field(name).Flat()
		origins[name], chosen[name], ages[name] = value.List(label.Own.Classes()), value.List(label.DecidedBy.Classes()), c.Ages[name]
	}
	return expr.Scope{Author: run.Author, Values: map[string]origin.Value{
		"input": started.Input, "origins": {V: origins, Label: author}, "decided_by": {V: chosen, Label: author}, "age": {V: ages, Label: author}, "mandate": c.Mandate}}
}

func (w *walker) envelope(started *entry.Started) expr.Scope {
	return Envelope(w.tree, w.run, started, w.now)
}
