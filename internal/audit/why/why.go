package why

import (
	"cmp"
	"slices"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/ledger/index"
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
func (c *Cache) Explain(effect string) (Explanation, error) {
	rd, err := c.open(entry.TreeOf(effect))
	defer c.release(rd)
	if err != nil {
		return Explanation{}, err
	}
	e := rd.firstAbout(effect)
	if rd.err != nil {
		return Explanation{}, rd.err
	}
	if effect == "" || e.Effect != effect {
		return Explanation{}, Unknown(effect)
	}
	a := rd.named(e)
	if !rd.erased {
		rd.fill(&a, e)
	}
	// The tree may have been erased while it was being read.
	if rd.erased {
		a = rd.named(e)
	}
	a.Erased = rd.erased
	a.Truncated = rd.truncated
	return a, rd.err
}

// named is the part of an explanation that outlasts erasure.
func (rd *reading) named(e *entry.Entry) Explanation {
	a := Explanation{
		Effect:    e.Effect,
		Op:        e.Op,
		Run:       e.Run,
		Step:      e.Step,
		Entry:     e.Seq,
		At:        e.At,
		State:     rd.state(e.Effect),
		Decisions: []Decision{},
		Workflow:  []Frame{},
		Sources:   []Source{},
		Mandate:   Mandate{Issuer: rd.entry(1).By, IssuedAt: rd.entry(1).At},
	}
	if e.Kind == entry.RunIssued {
		a.Run = cmp.Or(rd.issued(e.Run).Parent, rd.entry(1).Run)
	}
	a.Workflow = rd.frames(a.Run, a.Step)
	a.Events = rd.events(e, a.Workflow)
	return a
}

// fill adds what only payloads can tell.
func (rd *reading) fill(a *Explanation, e *entry.Entry) {
	root := rd.issued(rd.entry(1).Run)
	a.Mandate.Via = root.Via
	a.Mandate.Purpose = root.Purpose
	a.Mandate.File = root.File
	a.AskedBy = ByAgent
	if call := rd.call(e.Effect); call != nil {
		a.Args = rd.data(origin.Value{V: call.Args, Label: call.Origins})
		a.Claim = call.Claim
		a.Verifies = call.Verifies
	}
	if kept := payload[entry.Decided](rd, e).Excerpt; kept != nil {
		a.Excerpt = &Excerpt{Text: kept.Text, Size: kept.Size, Digest: kept.Digest}
		a.Claim = kept.Claim
	}
	switch {
	case e.Step != "":
		attempt := rd.attempt(e)
		a.AskedBy = ByAct
		a.Act = rd.invocation(attempt, e.Seq)
		a.Capability = rd.capability(attempt, e)
		if !payload[entry.Started](rd, attempt[0]).AsOf.IsZero() {
			a.Undoes = tree.ParentPath(e.Step)
		}
	case e.Kind == entry.RunIssued:
		if started := rd.firstStep(e); started != nil {
			a.Act = rd.invocation(rd.attempt(started), int64(len(rd.marks)))
		}
	// No agent can call in a workflow's run.
	case a.Verifies != "" || rd.issued(e.Run).Workflow != nil:
		a.AskedBy = ByVerifier
	}
	a.Decisions, a.Mandate.Role = rd.decisions(e.Effect, a.Mandate.Issuer)
	a.Sources = rd.sources(a)
}

// firstStep finds the start of the first step of the run that an entry issued, or gives nil.
func (rd *reading) firstStep(issued *entry.Entry) *entry.Entry {
	run := hash(issued.Run)
	for _, seq := range rd.find(issued.Seq, func(m *mark) bool { return m.run == run }) {
		if e := rd.entry(seq); e.Run == issued.Run && e.Kind == entry.StepStarted {
			return e
		}
	}
	return nil
}

// state is where an effect stands now.
func (rd *reading) state(effect string) (state string) {
	for _, e := range rd.about(effect) {
		if e.Kind == entry.RunIssued {
			state = rd.stateOfChild(first(rd.about(e.Run), entry.RunEnded))
		} else {
			state = index.StateAfter(state, e)
		}
	}
	return state
}

// stateOfChild is that of an agent's call of an Act, given the end of the run that carries it out.
func (rd *reading) stateOfChild(end *entry.Entry) string {
	switch fault := payload[entry.Ended](rd, end).Fault; {
	case end == nil:
		return string(tree.EffectInFlight)
	case end.State == string(tree.EffectDone):
		return string(tree.EffectDone)
	case fault == nil || fault.Kind == act.Failure:
		return string(tree.EffectFailed)
	case fault.Kind == act.Doubt:
		return string(tree.EffectInDoubt)
	}
	return string(tree.EffectDenied)
}

// frames lists a run and each above it.
func (rd *reading) frames(run, step string) []Frame {
	frames := []Frame{}
	for run != "" && !rd.erased {
		e := first(rd.about(run), entry.RunIssued)
		if e == nil {
			break // It could not be read.
		}
		issued := rd.issued(run)
		frame := Frame{
			Run:        run,
			Kind:       "root",
			Step:       step,
			Line:       stepAt(issued.Workflow, step).Line,
			Purpose:    issued.Purpose,
			Proposer:   issued.Proposer,
			For:        e.Effect,
			Unconfined: issued.Unconfined,
		}
		switch {
		case issued.Parent == "":
		case e.Effect != "":
			frame.Kind = "offered_act"
		case e.Step == "":
			frame.Kind = "delegation"
		case stepAt(rd.issued(issued.Parent).Workflow, e.Step).Plan != nil:
			frame.Kind = "plan"
			frame.Line = ""
		default:
			frame.Kind = "task"
		}
		frames = append(frames, frame)
		run = issued.Parent
		step = e.Step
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
