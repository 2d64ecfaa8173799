package suggest

import (
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// stepRef is a step of a run.
type stepRef struct{ run, step string }

// branch is a run's workflow, if it has one, and the step that started it, if any did.
type branch struct {
	workflow *act.Workflow
	from     stepRef
}

// pathStep is a step among its siblings.
type pathStep struct{ group, step *act.Step }

// dropRaces forgets each sighting whose read came before the writes to its connector only by luck.
// A `from` would refuse its values on a day when one of those writes came first.
func (w *observer) dropRaces(calls []*call) {
	writes := map[string]map[string][]pathStep{}
	for _, c := range calls {
		if connector, _ := operation.Split(c.op.Name); c.sent && c.op.Effect != operation.Read {
			if writes[connector] == nil {
				writes[connector] = map[string][]pathStep{}
			}
			name, stepPath := w.stepPath(c.at)
			writes[connector][name] = stepPath
		}
	}
	lucky := map[*call]bool{}
	for _, c := range calls {
		connector, _ := operation.Split(c.op.Name)
		_, stepPath := w.stepPath(c.at)
		for _, write := range writes[connector] {
			lucky[c] = lucky[c] || races(stepPath, write)
		}
		for key, places := range c.places {
			c.places[key] = slices.DeleteFunc(slices.Clone(places), func(at place) bool { return lucky[at.call] })
		}
	}
}

// stepPath gives the steps that lead from the tree's root to a stepRef, and a name for them that all items of a loop share.
func (w *observer) stepPath(at stepRef) (name string, links []pathStep) {
	run := w.branches[at.run]
	if run.from.run != "" {
		name, links = w.stepPath(run.from)
	}
	if run.workflow == nil {
		return name, links
	}
	group := run.workflow.Root
	for part := range strings.SplitSeq(at.step, ".") {
		part, _, _ = strings.Cut(part, "[")
		step := member(group, part)
		if step == nil {
			break
		}
		name += "." + part
		links = append(links, pathStep{group, step})
		group = step
		for group.Body != nil {
			group = group.Body
		}
	}
	return name, links
}

func member(group *act.Step, name string) *act.Step {
	if i := slices.IndexFunc(group.Steps, func(s *act.Step) bool { return s.Name == name }); i >= 0 {
		return group.Steps[i]
	}
	return nil
}

// races reports whether the steps let a write come before a read. The order that an agent or a model chose is taken as it was.
func races(read, write []pathStep) bool {
	for i := range min(len(read), len(write)) {
		if read[i].step.Name != write[i].step.Name {
			return !write[i].follows(read[i].step.Name)
		}
		if read[i].step.Body != nil {
			return true
		}
	}
	return false
}

// follows reports whether the step waits for a sibling, directly or through others.
func (r pathStep) follows(sibling string) bool {
	seen := map[string]bool{}
	for queue := slices.Clone(r.step.After); len(queue) > 0; queue = queue[1:] {
		if step := member(r.group, queue[0]); step != nil && !seen[step.Name] {
			seen[step.Name] = true
			queue = append(queue, step.After...)
		}
	}
	return seen[sibling]
}
