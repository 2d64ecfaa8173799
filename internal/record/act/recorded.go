package act

import "slices"

// AsRecorded makes a workflow that has been read again comparable with the one on record,
// by taking out of it what the version that issued that one did not store.
func (w *Workflow) AsRecorded(recorded *Workflow) {
	w.modelsAsRecorded(recorded)
	if !slices.ContainsFunc(recorded.steps(), func(s *Step) bool { return s.Unread }) {
		for _, s := range w.steps() {
			s.Unread = false
		}
	}
}

func (w *Workflow) steps() []*Step {
	if w == nil {
		return nil
	}
	return w.Root.All()
}

// modelsAsRecorded takes out FirstTokens and OutputOrder, if no model on record has either.
func (w *Workflow) modelsAsRecorded(recorded *Workflow) {
	earlier := recorded.models()
	hasEither := func(m *Model) bool { return m.FirstTokens != 0 || m.OutputOrder != "" }
	if len(earlier) == 0 || slices.ContainsFunc(earlier, hasEither) {
		return
	}
	for _, m := range w.models() {
		m.OutputOrder = ""
		if m.FirstTokens != 0 {
			m.MaxTokens = m.FirstTokens
			m.FirstTokens = 0
		}
	}
}

// models lists the runners of a workflow's model Acts. One that is written in a step is among its Acts too.
func (w *Workflow) models() (all []*Model) {
	if w == nil {
		return nil
	}
	for _, c := range w.Acts {
		if c.Model != nil {
			all = append(all, c.Model)
		}
	}
	return all
}
