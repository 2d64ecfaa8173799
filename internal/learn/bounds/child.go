package bounds

import (
	"behest/internal/load/source"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// child bounds a task that a step starts, by its steps and its own grant.
func (w walk) child(s *act.Step, k known) tally {
	draft, lacks := w.draft(s, k)
	if draft == nil {
		return w.anything(w.root.Grant.Permits)
	}
	// A limit that reads an unknown input may have been filled in from that input's default.
	for _, gap := range lacks.limits {
		for _, p := range draft.Grant.Permits {
			if p.Name == gap.Permit && gap.Key == "times" {
				p.Times = 0
			} else if p.Name == gap.Permit && gap.Key == "args" && !p.Ask {
				p.Args = nil
			}
		}
	}
	own := &granted{Grant: draft.Grant, whose: "step " + s.Name + "'s", gaps: lacks, outlived: draft.Compensates}
	t := w.limit(own, w.work(draft, lacks))
	// The child's inputs are not the issuer's to give, but those that they are made from are.
	for at, a := range t {
		if a.needs != nil {
			a.needs = w.gaps.among(s.With.Refs())
			t[at] = a
		}
	}
	return t
}

// draft loads a step's task with the inputs that are known, or gives nil.
func (w walk) draft(s *act.Step, k known) (*entry.Issued, gaps) {
	w.effort += childTask
	if w.effort > coarse {
		return nil, gaps{}
	}
	file := source.File{Path: s.Task, Text: w.root.Files[s.Task], Others: w.root.Files}
	input, whole := k.fields(s.With)
	draft, _, err := task.Check(file, task.Given{Values: input}, w.setting)
	if err != nil {
		return nil, gaps{}
	}
	written, isObject := parsed(s.With).(map[string]any)
	for name := range draft.Grant.Input {
		_, isKnown := input[name]
		if _, isGiven := written[name]; !whole && !isKnown && (isGiven || !isObject) {
			delete(draft.Grant.Input, name)
		}
	}
	lacks, err := gapsOf(draft)
	if err != nil {
		return nil, gaps{}
	}
	return draft, lacks
}
