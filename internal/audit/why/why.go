package why

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Unknown is the error for an id that names no effect.
func Unknown(effect string) error {
	return problem.NotFound.Errorf("there is no effect %q; `behest log RUN` lists a run's, as eff_…", effect)
}

// Explain accounts for an effect.
func (s *Cache) Explain(effect string) (Explanation, error) {
	b, err := s.open(entry.TreeOf(effect))
	defer s.putBack(b)
	if err != nil {
		return Explanation{}, err
	} else if about := b.about[effect]; about == nil || about[0].Effect != effect {
		return Explanation{}, Unknown(effect)
	}
	e := b.about[effect][0]
	a := b.named(e)
	if !b.erased {
		b.fill(&a, e)
	}
	// The tree may have been erased while it was being read.
	if b.erased {
		a = b.named(e)
	}
	a.Erased, a.Truncated = b.erased, b.truncated
	return a, b.err
}

// named is the part of an account that outlasts erasure.
func (b *book) named(e *entry.Entry) Explanation {
	a := Explanation{Effect: e.Effect, Op: e.Op, Run: e.Run, Step: e.Step, Entry: e.Seq, At: e.At, State: b.state(e.Effect),
		Decisions: []Decision{}, Workflow: []Frame{}, Sources: []Source{}, Mandate: Mandate{Issuer: b.entries[0].By, IssuedAt: b.entries[0].At}}
	if e.Kind == entry.RunIssued {
		a.Run = cmp.Or(b.issued(e.Run).Parent, b.entries[0].Run)
	}
	a.Workflow = b.frames(a.Run, a.Step)
	a.Events = b.events(e, a.Workflow)
	return a
}

func (b *book) fill(a *Explanation, e *entry.Entry) {
	root := b.issued(b.entries[0].Run)
	a.Mandate.Via, a.Mandate.Purpose, a.Mandate.File, a.AskedBy = root.Via, root.Purpose, root.File, ByAgent
	if call := b.call(e.Effect); call != nil {
		a.Args, a.Claim, a.Verifies = b.data(origin.Value{V: call.Args, Label: call.Origins}), call.Claim, call.Verifies
	}
	switch {
	case e.Step != "":
		attempt := b.attempt(e)
		a.AskedBy, a.Act, a.Capability = ByAct, b.invocation(attempt, e.Seq), b.capability(attempt, e)
		if !payload[entry.Started](b, attempt[0]).AsOf.IsZero() {
			a.Undoes = tree.Around(e.Step)
		}
	case e.Kind == entry.RunIssued:
		if i := slices.IndexFunc(b.entries, func(s *entry.Entry) bool { return s.Run == e.Run && s.Kind == entry.StepStarted }); i >= 0 {
			a.Act = b.invocation(b.attempt(b.entries[i]), int64(len(b.entries)))
		}
	// No agent can call in a workflow's run.
	case a.Verifies != "" || b.issued(e.Run).Workflow != nil:
		a.AskedBy = ByVerifier
	}
	a.Decisions, a.Mandate.Role = b.rulings(e.Effect, a.Mandate.Issuer)
	a.Sources = b.sources(a)
}

var unsent = map[entry.Kind]string{entry.CallHeld: tree.Waiting, entry.CallDenied: tree.Denied}

// state is where an effect stands now.
func (b *book) state(effect string) (state string) {
	for _, e := range b.about[effect] {
		switch e.Kind {
		case entry.CallDeferred:
			state = tree.Waiting
		case entry.CallHeld, entry.CallDenied:
			// A retry that is held or denied leaves its call in doubt.
			if state != tree.InDoubt {
				state = unsent[e.Kind]
			}
		case entry.CallIntent:
			state = tree.InFlight
		case entry.CallDoubt:
			state = tree.InDoubt
		case entry.CallDropped, entry.CallOutcome:
			state = e.State
		case entry.RunIssued:
			state = b.stateOfChild(first(b.about[e.Run], entry.RunEnded))
		}
	}
	return state
}

// stateOfChild is that of an agent's call of an Act, given the end of the run that carries it out.
func (b *book) stateOfChild(end *entry.Entry) string {
	switch fault := payload[entry.Ended](b, end).Fault; {
	case end == nil:
		return tree.InFlight
	case end.State == tree.Done:
		return tree.Done
	case fault == nil || fault.Kind == act.Failure:
		return tree.Failed
	case fault.Kind == act.Doubt:
		return tree.InDoubt
	}
	return tree.Denied
}

// frames lists a run and each above it.
func (b *book) frames(run, step string) []Frame {
	frames := []Frame{}
	for run != "" && !b.erased {
		e, issued := first(b.about[run], entry.RunIssued), b.issued(run)
		frame := Frame{Run: run, Kind: "root", Step: step, Line: stepAt(issued.Workflow, step).Line, Purpose: issued.Purpose,
			Proposer: issued.Proposer, For: e.Effect, Unconfined: issued.Unconfined}
		switch {
		case issued.Parent == "":
		case e.Effect != "":
			frame.Kind = "offered_act"
		case e.Step == "":
			frame.Kind = "delegation"
		case stepAt(b.issued(issued.Parent).Workflow, e.Step).Plan != nil:
			frame.Kind, frame.Line = "plan", ""
		default:
			frame.Kind = "task"
		}
		frames, run, step = append(frames, frame), issued.Parent, e.Step
	}
	return frames
}

// stepAt finds the step of a path. For a compensation or an on_error, that is the step which has it.
func stepAt(w *act.Workflow, path string) *act.Step {
	if w == nil {
		return &act.Step{}
	}
	step := w.Root
	for part := range strings.SplitSeq(strings.ReplaceAll(path, "[", ".["), ".") {
		if strings.HasPrefix(part, "[") {
			step = cmp.Or(step.Body, step)
		} else if i := slices.IndexFunc(step.Steps, func(s *act.Step) bool { return s.Name == part }); i >= 0 {
			step = step.Steps[i]
		}
	}
	return step
}
