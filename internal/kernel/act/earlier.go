package act

import "slices"

// AsRecorded makes a workflow that has been read again comparable with the one on record. If that was
// issued before a model had FirstTokens and OutputOrder, it takes both out of w, as they were then.
func (w *Workflow) AsRecorded(recorded *Workflow) {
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

// models lists the runners of a workflow's model Acts, named or inline.
func (w *Workflow) models() []*Model {
	if w == nil {
		return nil
	}
	all := w.Root.inlineModels()
	for _, c := range w.Acts {
		if c.Model != nil {
			all = append(all, c.Model)
		}
	}
	return all
}

func (s *Step) inlineModels() (all []*Model) {
	if s == nil {
		return nil
	}
	if s.Inline != nil && s.Inline.Model != nil {
		all = append(all, s.Inline.Model)
	}
	inner := append([]*Step{s.Body, s.Compensate}, s.Steps...)
	for _, handler := range s.OnError {
		inner = append(inner, handler.Step)
	}
	for _, step := range inner {
		all = append(all, step.inlineModels()...)
	}
	return all
}
