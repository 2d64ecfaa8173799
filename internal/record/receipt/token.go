package receipt

import (
	"behest/internal/record/tree"
)

// These are the paths that a run's token opens.

// HasAgent reports whether the run is driven by an outside agent. No other run has a token, and only such a run can delegate.
func (s *Survey) HasAgent() bool { return s.Run.Workflow == nil }

// Connections notes the tunnels and the model streams that are still open.
func (s *Survey) Connections(open []*tree.Effect) {
	if len(open) == 0 {
		s.Note(Connections, "", None, "", "no tunnel or model stream was open")
	}
	for _, e := range open {
		s.Note(Connections, e.ID, Open, e.Op, "%s has not been closed yet", connection(e))
	}
}

func connection(e *tree.Effect) string {
	if e.Op == "net.connect" {
		return "the tunnel " + e.ID
	}
	return "the stream " + e.ID + " of " + e.Op
}

// Results notes what the run's token, and those of the runs below it, can no longer read. Each reading is checked, so this holds at once.
func (s *Survey) Results() {
	const kept = "; what an agent has already read, it keeps"
	switch {
	case !s.HasAgent():
		s.Note(Results, "", None, "", "a workflow has no token; its steps keep what they have read")
	case s.Receipt.Permits != nil:
		s.Note(Results, "", Stopped, "", "its token reads no result of a call under %s after entry %d%s",
			Some(s.Receipt.Permits, ", "), s.Tree.Seq, kept)
	case s.Run.State() == tree.RunFailed:
		s.Note(Results, "", Stopped, "", "its token reads no result after entry %d, unless the run is resumed%s", s.Tree.Seq, kept)
	default:
		s.Note(Results, "", Stopped, "", "its token reads no result after entry %d%s", s.Tree.Seq, kept)
	}
}
