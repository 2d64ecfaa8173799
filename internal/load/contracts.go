package load

import (
	"maps"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/record/act"
)

// Contracts reads the Acts, by name, of a task or of a file such as `use` takes. It also gives a task's own policy.
func Contracts(file File, s Setting) (byName map[string]*act.Contract, policy []*decision.Rule, err error) {
	g := s.grants(file.Path)
	top, found := g.parse(file.Text), map[string]*act.Contract{}
	if top.get("purpose") != nil || top.get("steps") != nil {
		draft, _, err := Check(file, Given{}, s)
		if err != nil {
			return nil, nil, err
		}
		if maps.Copy(found, draft.Offer); draft.Workflow != nil {
			found = draft.Workflow.Acts
		}
		policy = draft.Policy
	} else if top != nil {
		g.others, g.input = map[string][]byte{file.Path: file.Text}, &inputs{values: map[string]any{}}
		maps.Copy(g.others, file.Others)
		w := newWorkflow(g, found)
		w.shape = w.shapeOf
		w.useFile(file.Path)
	}
	// One that is written in place goes by its step's name, and gives way to an Act that was given that name.
	byName = map[string]*act.Contract{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(found))) {
		byName[found[key].Name] = found[key]
	}
	return byName, policy, g.err()
}
