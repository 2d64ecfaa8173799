package bounds

import (
	"fmt"
	"maps"
	"slices"

	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Effort is counted in steps looked at. Past fine, the items of a list are no longer told
// apart. Past coarse, a child task is taken to do all that the first grant allows.
const (
	fine      = 2_000
	coarse    = 20_000
	childTask = 100
)

// walk is one task's workflow.
type walk struct {
	*counter
	*act.Workflow
	gaps gaps
}

// work bounds what a task's steps, or its agent, would ask of its grant.
func (c *counter) work(task *entry.Issued, lacks gaps) tally {
	if task.Workflow == nil {
		return c.anything(task.Grant.Permits)
	}
	return walk{c, task.Workflow, lacks}.step(task.Workflow.Root, inputs(task.Grant.Input))
}

// step takes every condition to hold, every attempt to be made and compensated, and the dearest on_error to run.
func (w walk) step(s *act.Step, k known) tally {
	w.effort++
	t := w.attempt(s, k)
	if s.Compensate != nil {
		t.merge(w.attempt(s.Compensate, k), amount.plus)
	}
	if s.Attempts > 1 {
		t = t.times(exactly(s.Attempts, fmt.Sprintf("attempts: %d in step %s", s.Attempts, s.Name)))
	}
	handled := tally{}
	for _, fault := range slices.Sorted(maps.Keys(s.OnError)) {
		if handler := s.OnError[fault].Step; handler != nil {
			handled.merge(w.step(handler, k), greatest)
		}
	}
	return t.merge(handled, amount.plus)
}

func (w walk) attempt(s *act.Step, k known) tally {
	t := tally{}
	switch {
	case s.Each != nil:
		return w.each(s, k)
	case s.Repeat != nil:
		return w.step(s.Body, k).times(exactly(s.Repeat.Max, fmt.Sprintf("repeat: %d in step %s", s.Repeat.Max, s.Name)))
	case s.Task != "":
		return w.child(s, k)
	case s.Plan != nil:
		for _, name := range s.Plan.Acts {
			t.merge(w.invocation(w.Acts[name], inputs(nil)), greatest)
		}
		return t.times(exactly(s.Plan.Max, fmt.Sprintf("max_steps: %d in step %s", s.Plan.Max, s.Name)))
	case s.Inline != nil:
		return w.invocation(s.Inline, k)
	case s.Act != "":
		input, _ := k.fields(s.With)
		return w.invocation(w.Acts[s.Act], inputs(input))
	}
	for _, inner := range s.Steps {
		t.merge(w.step(inner, k), amount.plus)
	}
	return t
}

func (w walk) each(s *act.Step, k known) tally {
	written := parsed(s.Each)
	filled, isKnown := k.fill(written)
	items, _ := filled.([]any)
	if !isKnown {
		// A list that is written out has a known length, whatever its items are.
		listed, isList := written.([]any)
		if !isList {
			return w.step(s.Body, k.withItem()).times(amount{endless: true, needs: w.gaps.among(s.Each.Refs())})
		}
		items = listed
	}
	t := tally{}
	rest := items
	for isKnown && len(rest) > 0 && w.effort < fine {
		t.merge(w.step(s.Body, k.withItem(rest[0])), amount.plus)
		rest = rest[1:]
	}
	if len(rest) > 0 {
		t.merge(w.step(s.Body, k.withItem()).times(exactly(len(rest))), amount.plus)
	}
	return t.times(exactly(1, fmt.Sprintf("the %d items of step %s", len(items), s.Name)))
}
