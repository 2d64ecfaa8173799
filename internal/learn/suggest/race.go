package suggest

import (
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// spot is a step of a run.
type spot struct{ run, step string }

// branch is a run's workflow, if it has one, and the step that started it, if any did.
type branch struct {
	workflow *act.Workflow
	from     spot
}

// rung is a step among its siblings.
type rung struct{ group, step *act.Step }

// dropRaces forgets each sighting whose read came before the writes to its connector only by luck.
// A `from` would refuse its values on a day when one of those writes came first.
func (w *watcher) dropRaces(calls []*call) {
	writes := map[string]map[string][]rung{}
	for _, c := range calls {
		if connector, _ := operation.Split(c.op.Name); c.sent && c.op.Effect != operation.Read {
			if writes[connector] == nil {
				writes[connector] = map[string][]rung{}
			}
			name, ladder := w.ladder(c.at)
			writes[connector][name] = ladder
		}
	}
	lucky := map[*call]bool{}
	for _, c := range calls {
		connector, _ := operation.Split(c.op.Name)
		_, ladder := w.ladder(c.at)
		for _, write := range writes[connector] {
			lucky[c] = lucky[c] || races(ladder, write)
		}
		for key, places := range c.places {
			c.places[key] = slices.DeleteFunc(slices.Clone(places), func(at place) bool { return lucky[at.call] })
		}
	}
}

// ladder gives the steps that lead from the tree's root to a spot, and a name for them that all items of a loop share.
func (w *watcher) ladder(at spot) (name string, rungs []rung) {
	run := w.branches[at.run]
	if run.from.run != "" {
		name, rungs = w.ladder(run.from)
	}
	if run.workflow == nil {
		return name, rungs
	}
	group := run.workflow.Root
	for part := range strings.SplitSeq(at.step, ".") {
		part, _, _ = strings.Cut(part, "[")
		step := member(group, part)
		if step == nil {
			break
		}
		name, rungs = name+"."+part, append(rungs, rung{group, step})
		for group = step; group.Body != nil; {
			group = group.Body
		}
	}
	return name, rungs
}

func member(group *act.Step, name string) *act.Step {
	if i := slices.IndexFunc(group.Steps, func(s *act.Step) bool { return s.Name == name }); i >= 0 {
		return group.Steps[i]
	}
	return nil
}

// races reports whether the steps let a write come before a read. The order that an agent or a model chose is taken as it was.
func races(read, write []rung) bool {
	for i := range min(len(read), len(write)) {
		if read[i].step.Name != write[i].step.Name {
			return !write[i].follows(read[i].step.Name)
		} else if read[i].step.Body != nil {
			return true
		}
	}
	return false
}

// follows reports whether the step waits for a sibling, directly or through others.
func (r rung) follows(sibling string) bool {
	seen := map[string]bool{}
	for queue := slices.Clone(r.step.After); len(queue) > 0; queue = queue[1:] {
		if step := member(r.group, queue[0]); step != nil && !seen[step.Name] {
			seen[step.Name], queue = true, append(queue, step.After...)
		}
	}
	return seen[sibling]
}
