package flow

import (
	"fmt"
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// group starts each step that waits for no other, and returns the group's end once all have settled.
func (w *walker) group(p place) *entry.Ended {
	inner := groupScope(p.scope, p.path, p.Step)
	stateOf := func(name string) *tree.Step { return w.run.Steps[inner.prefix+name] }
	unsettled := func(name string) bool {
		state := stateOf(name)
		return state == nil || state.State == tree.StepRunning
	}

	var failed *tree.Step
	for _, child := range p.Steps {
		if state := stateOf(child.Name); state != nil && state.State == tree.StepFailed {
			failed = tree.ReportedFailure(failed, state)
			p.siblingFailed = true
		}
	}
	var pending, leftOut bool
	for _, child := range p.Steps {
		fresh := stateOf(child.Name) == nil
		if fresh && (failed != nil || p.stop != nil) {
			leftOut = true
			continue
		}
		if fresh && slices.ContainsFunc(child.After, unsettled) {
			pending = true
			continue
		}
		at := p.inner(child, inner.prefix+child.Name, inner)
		at.resultUnused = child.Unread && !w.passesOnResults(p)
		ended := w.step(at)
		if ended == nil {
			pending = true
		}
	}
	switch {
	case pending:
		return nil
	case failed != nil:
		return &entry.Ended{Fault: failed.Fault}
	case leftOut:
		return &entry.Ended{Fault: p.stop}
	}
	return w.output(p, inner)
}

// passesOnResults reports whether a group's result is that of each of its steps.
func (w *walker) passesOnResults(group place) bool {
	topmost := group.path == "" && w.run.Above == nil
	return group.Output == nil && !topmost
}

// output ends a group whose steps have all ended without failing.
func (w *walker) output(p place, inner *scope) *entry.Ended {
	if w.passesOnResults(p) {
		results := map[string]origin.Value{}
		for _, child := range p.Steps {
			results[child.Name] = w.run.Steps[inner.prefix+child.Name].Result()
		}
		return &entry.Ended{Result: new(origin.Object(results, w.run.Author))}
	}
	values := w.values(inner, p.Output.Refs())
	values.Missing = func(r expr.Ref) bool { return w.skippedAmong(inner, []expr.Ref{r}) != "" }
	output, err := p.Output.Fill(values)
	if err != nil {
		return &entry.Ended{Fault: failure(p, fmt.Errorf("output: %w", err))}
	}
	return &entry.Ended{Result: &output}
}

// each keeps up to Parallel items under way, and returns its end once all have settled.
func (w *walker) each(p place, state *tree.Step) *entry.Ended {
	list := state.Input()
	items, _ := list.V.([]any)
	failed := eachFailed(p, state)
	active := slices.Clone(state.Active)
	if !failed && p.stop == nil {
		for i := state.Begun; i < len(items) && len(active) < p.Parallel; i++ {
			active = append(active, i)
		}
	}
	if failed {
		p.siblingFailed = true
	}
	for _, i := range active {
		item, _ := list.At([]any{i})
		vars := map[string]origin.Value{"item": item, "index": w.number(i)}
		w.step(p.inner(p.Body, itemPath(p.path, i), &scope{parent: p.scope, vars: vars}))
	}
	switch {
	case len(active) > 0:
		return nil
	case failed:
		return &entry.Ended{Fault: state.Worst.Fault}
	case state.Begun < len(items):
		return &entry.Ended{Fault: p.stop}
	}
	count := len(items)
	state.ReleaseInput() // A long list and its results would otherwise be in memory together.
	return w.gather(p, count)
}

// maxUnusedResults is the memory past which the results of an `each` that nothing reads are not put into one list.
const maxUnusedResults = 1 << 20

// gather ends an `each` with the list of its items' results. It reads no more of them than fit.
func (w *walker) gather(p place, items int) *entry.Ended {
	var results []origin.Value
	memory := 0
	for i := range items {
		result := w.run.Steps[itemPath(p.path, i)].Result()
		memory += value.Footprint(result.V)
		if p.resultUnused && memory > maxUnusedResults {
			return &entry.Ended{Result: &origin.Value{Label: w.authored()}}
		}
		if memory > value.MaxFootprint {
			const tooLarge = "its items have ended, but their results take more than %d MiB of memory; give each a smaller output"
			return &entry.Ended{Fault: failure(p, fmt.Errorf(tooLarge, value.MaxFootprint>>20))}
		}
		results = append(results, result)
	}
	return &entry.Ended{Result: new(origin.List(results, w.run.Author))}
}

// eachFailed reports whether its items' failures fail an `each`. MaxFailures tolerates
// no doubt, and no failure once waits are being cut short, since that may be its cause.
func eachFailed(p place, state *tree.Step) bool {
	if state.Failures > p.MaxFailures {
		return true
	}
	return state.Worst != nil && (state.Worst.Fault.Kind == act.Doubt || p.waitsEnd())
}

// repeat runs the body once at a time, and ends with the result that meets its condition.
func (w *walker) repeat(p place, state *tree.Step) *entry.Ended {
	betweenRounds := len(state.Active) == 0
	if betweenRounds && state.Worst != nil {
		return &entry.Ended{Fault: state.Worst.Fault}
	}
	round := state.Begun - len(state.Active)
	if round == 0 {
		w.round(p, 0, origin.Value{Label: w.authored()}, origin.Set{})
		return nil
	}
	last := w.run.Steps[itemPath(p.path, round-1)]
	over, decidedBy, err := w.repeatIsOver(p, round, last)
	switch {
	case err != nil:
		return &entry.Ended{Fault: failure(p, err)}
	case !betweenRounds:
		// The round that is under way goes on.
	case over:
		result := last.Result()
		return &entry.Ended{Result: &origin.Value{V: result.V, Label: result.Label.Decided(decidedBy)}}
	case round >= p.Repeat.Max:
		return &entry.Ended{Fault: failure(p, fmt.Errorf("%s did not hold after %d times", p.Repeat.Until, round))}
	case p.waitsEnd():
		return &entry.Ended{Fault: p.cutShort()}
	case !w.reached(last.Stopped.Add(p.Repeat.Every)):
		return nil
	}
	w.round(p, round, last.Result(), decidedBy)
	return nil
}

// repeatIsOver reports whether a `repeat` has succeeded after some rounds, and the origins of what decided that.
func (w *walker) repeatIsOver(p place, rounds int, last *tree.Step) (bool, origin.Set, error) {
	until := p.Repeat.Until
	if until == nil {
		return rounds == p.Repeat.Max, origin.Set{}, nil
	}
	values := w.values(resultScope(p.scope, itemPath(p.path, rounds-1), p.Body, last.Result()), until.Refs())
	holds, err := until.Holds(values.Vars)
	if err != nil {
		return false, origin.Set{}, err
	}
	return holds, values.Read(until.Refs()).Influence().Union(last.DecidedBy), nil
}

// round moves on one round of a `repeat`.
func (w *walker) round(p place, i int, previous origin.Value, decidedBy origin.Set) {
	vars := map[string]origin.Value{"iteration": w.number(i), "previous": previous}
	w.step(p.inner(p.Body, itemPath(p.path, i), &scope{parent: p.scope, vars: vars, decidedBy: decidedBy}))
}

func itemPath(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

func (w *walker) number(i int) origin.Value {
	return origin.Value{V: value.Int(int64(i)).Number(), Label: w.authored()}
}

// wait ends a sleep whose time has come, or a step whose signal has.
func (w *walker) wait(p place, state *tree.Step) *entry.Ended {
	signals := w.tree.Signals[p.Signal]
	next := w.taken[p.Signal]
	if next < len(signals) && p.stop == nil {
		w.taken[p.Signal]++
		return &entry.Ended{Result: new(signals[next].Read()), Signal: p.Signal}
	}
	// After a long stop, both a sleep and its timeout may have passed. The earlier one counts.
	if w.reached(state.Until) && (p.deadline.IsZero() || !state.Until.After(p.deadline)) {
		return &entry.Ended{Result: &origin.Value{Label: w.authored()}}
	}
	if p.waitsEnd() {
		return &entry.Ended{Fault: p.cutShort()}
	}
	return nil
}
