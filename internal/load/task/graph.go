package task

import (
	"slices"

	"behest/internal/kernel/expr"
	"behest/internal/record/act"
)

// waitsFor lists, in order, the siblings that must end before a step begins.
func waitsFor(step *act.Step, siblings []string) []string {
	names := slices.Compact(slices.Sorted(slices.Values(stepsRead(step))))
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(siblings, name) })
}

// stepsRead lists every step that a step, or any inside it, reads or needs.
func stepsRead(step *act.Step) []string {
	if step == nil {
		return nil
	}
	names := slices.Concat(step.Needs, stepsRead(step.Body))
	for _, ref := range ownRefs(step) {
		if ref.Root == "steps" || ref.Root == "errors" {
			names = append(names, ref.Key(0))
		}
	}
	for _, child := range step.Steps {
		names = append(names, stepsRead(child)...)
	}
	for _, handler := range step.OnError {
		names = append(names, stepsRead(handler.Step)...)
	}
	return names
}

// ownRefs lists the references in a step's own expressions.
func ownRefs(step *act.Step) []expr.Ref {
	refs := slices.Concat(step.If.Refs(), step.Each.Refs(), step.With.Refs(), step.Output.Refs(), step.Sleep.Refs())
	if step.Inline != nil {
		refs = append(refs, step.Inline.Refs()...)
	}
	if step.Plan != nil {
		refs = append(refs, step.Plan.Steps.Refs()...)
	}
	// An until or a compensation comes after its step, so it may read that step without waiting for it.
	var afterwards []expr.Ref
	if step.Repeat != nil {
		afterwards = step.Repeat.Until.Refs()
	} else if step.Compensate != nil {
		afterwards = step.Compensate.With.Refs()
	}
	for _, ref := range afterwards {
		if ref.Key(0) != step.Name {
			refs = append(refs, ref)
		}
	}
	return refs
}

// markUnread marks each `each` whose result no expression reads. Where two steps share a name, a read counts for both.
func markUnread(root *act.Step) {
	all := root.All()
	read := map[string]bool{}
	for _, step := range all {
		for _, ref := range ownRefs(step) {
			if ref.Root == "steps" {
				read[ref.Key(0)] = true
			}
		}
	}
	for _, step := range all {
		step.Unread = step.Each != nil && step.Compensate == nil && !read[step.Name]
	}
}

// findCycle gives steps that wait for each other, with the first of them again at the end, or nil.
func findCycle(steps []*act.Step) []string {
	after := map[string][]string{}
	for _, step := range steps {
		after[step.Name] = step.After
	}
	acyclic := map[string]bool{}
	var visit func(name string, trail []string) []string
	visit = func(name string, trail []string) []string {
		if i := slices.Index(trail, name); i >= 0 {
			return append(trail[i:], name)
		}
		if acyclic[name] {
			return nil
		}
		for _, earlier := range after[name] {
			if cycle := visit(earlier, append(trail, name)); cycle != nil {
				return cycle
			}
		}
		acyclic[name] = true
		return nil
	}
	for _, step := range steps {
		if cycle := visit(step.Name, nil); cycle != nil {
			return cycle
		}
	}
	return nil
}
