package replay

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// batch is the moves that a workflow had at one time. The coordinator works out all of them before it makes the first.
type batch struct {
	at    time.Time
	moves []flow.Move
}

// take removes the move of a step.
func (b *batch) take(step string) (move flow.Move, found bool) {
	i := slices.IndexFunc(b.moves, func(m flow.Move) bool { return m.Step == step })
	if i < 0 {
		return move, false
	}
	move = b.moves[i]
	b.moves = b.moves[i+1:]
	return move, true
}

// mover gives the workflow whose move an entry is, or nil. Optional marks an entry that others make too.
func (p *player) mover(l *line) (run *tree.Run, optional bool) {
	if issued, ok := l.payload.(*entry.Issued); ok && l.Step != "" {
		return p.tree.Runs[issued.Parent], false
	}
	run = p.tree.Runs[l.Run]
	if run == nil {
		return nil, false
	}
	step := run.Steps[l.Step]
	// While a program runs, its calls and questions are its own.
	driven := l.Step != "" && (step == nil || step.Launch == 0)
	switch l.Kind {
	case entry.StepStarted, entry.StepAdmitted, entry.StepNoted, entry.StepFaulted, entry.StepEnded:
		return run, false
	case entry.RunEnded:
		if run.Workflow != nil && l.By == "" {
			// A run also ends with the one above it, when it is revoked, and when Behest itself cannot go on with it.
			fault := l.payload.(*entry.Ended).Fault
			withParent := l.State == string(tree.RunCancelled) && fault == nil
			byBehest := l.State == string(tree.RunFailed) && fault != nil && fault.Step == "" && fault.Code == ""
			return run, l.State == string(tree.RunRevoked) || withParent || byBehest
		}
	case entry.CallIntent, entry.CallHeld, entry.CallDeferred, entry.CallDenied, entry.CallDropped:
		// The gate proposes a call anew when the connector has just lost its login.
		justFailed := p.last != nil && p.last.Kind == entry.CallOutcome && p.last.State == string(tree.EffectFailed)
		again := justFailed && p.last.Step == l.Step && p.last.At.Equal(l.At) && decisionOf(l) == nil
		if driven && p.tree.Effects[l.Effect] == nil {
			return run, again
		}
	case entry.RequestOpened:
		if driven && l.Effect == "" {
			return run, false
		}
	case entry.ProcessStarted:
		if step != nil {
			return run, false
		}
	case entry.RequestClosed, entry.ProcessEnded:
		if step != nil {
			return run, true
		}
	}
	return nil, false
}

// checkMove compares an entry with the move that its workflow makes in the state before it.
func (p *player) checkMove(l *line) {
	if run := p.tree.Runs[l.Run]; run != nil && run.Workflow != nil && (l.Kind == entry.RunWaiting || l.Kind == entry.RunTimed) {
		p.checkRest(l, run)
		return
	}
	run, optional := p.mover(l)
	if run == nil {
		return
	}
	verdict := comparison{detail: "the workflow has no such move here", replayed: "nothing"}
	try := func() bool {
		move, found := p.pending[run].take(l.Step)
		if found {
			verdict = p.compare(l, run, move)
		}
		return found && verdict.detail == ""
	}
	if b := p.pending[run]; b == nil || !b.at.Equal(l.At) || !try() {
		p.pending[run] = &batch{at: l.At}
		if run.Workflow != nil {
			p.pending[run].moves, _ = flow.Next(p.tree, run, l.At)
		}
		// An ending that the workflow does make is held to it.
		matched := try()
		ownFailure := l.Kind == entry.RunEnded && l.State == string(tree.RunFailed) && verdict.replayed != "nothing"
		if !matched && (!optional || ownFailure) && !failedByEarlierLimit(l) {
			p.diverge(l, run, verdict)
		}
	}
	if l.Kind == entry.RunEnded {
		delete(p.pending, run)
	}
	if verdict.detail == "" || !optional {
		p.Moves++
	}
	if verdict.detail == "" && verdict.payload != nil && p.any() {
		l.payload = verdict.payload
	}
}

// checkRest finds a move that a workflow left out when it came to wait.
func (p *player) checkRest(l *line, run *tree.Run) {
	moves, wake := flow.Next(p.tree, run, l.At)
	waitsForRenewal := func(m flow.Move) bool {
		_, launches := m.Work.(*flow.Launch)
		return launches && run.Suspended()
	}
	if l.Codes != nil {
		// It waits its turn for a call, which depends on other runs.
		moves = slices.DeleteFunc(moves, func(m flow.Move) bool { return m.Kind == "" })
	}
	if timed, ok := l.payload.(*entry.Timed); ok {
		if !timed.At.Equal(wake) && !p.any() {
			p.diverge(l, run, comparison{replayed: string(l.Kind), detail: contrast(timed, entry.Timed{At: wake})})
		}
		return
	}
	moves = slices.DeleteFunc(moves, waitsForRenewal)
	if len(moves) > 0 {
		next := moves[0]
		p.diverge(l, run, comparison{replayed: describe(next.Subject, next.Work), detail: "the workflow can go on here, at step " + next.Step})
	}
}

func (p *player) diverge(l *line, run *tree.Run, c comparison) {
	p.differ(Difference{
		Kind:     OfStep,
		Run:      run.ID,
		Entry:    l.Seq,
		Step:     l.Step,
		Effect:   l.Effect,
		Op:       l.Op,
		Recorded: describe(l.Subject, nil),
		Replayed: c.replayed,
		Detail:   c.detail,
	})
	if p.any() {
		p.halt(l, "the workflow goes another way here, and what it would have met was never recorded")
	}
}

// describe names an entry, or the work that would make one.
func describe(s entry.Subject, work any) string {
	if s.Kind == entry.CallIntent || s.Kind == entry.CallHeld || s.Kind == entry.CallDenied {
		return "a call of " + s.Op
	}
	if s.Kind != "" {
		return strings.TrimSpace(string(s.Kind) + " " + s.State)
	}
	switch work := work.(type) {
	case *flow.Call:
		return "a call of " + work.Op
	case *flow.Ask, *entry.Asked:
		return "a question"
	case *flow.Spawn:
		return "a child run"
	case *flow.Launch, *flow.Supervise:
		return "a program"
	case *flow.Withdraw:
		return "the withdrawal of " + work.Request.ID
	}
	return "an Act's turn"
}

// compare tries a move in each state of the home that its transaction may have seen. The ledger
// does not say when a connector was out of reach, so a move that read one's operations is also tried without.
func (p *player) compare(l *line, run *tree.Run, move flow.Move) comparison {
	m := &making{player: p, line: l, run: run, move: move, epoch: p.home.at(l.At)}
	first := m.make(move.Work)
	if first.detail == "" || !m.consulted {
		return first
	}
	down := slices.Concat([]string{""}, m.reached, []string{"*"})
	for _, e := range append(p.home.around(l.At), m.epoch) {
		for _, connector := range down {
			m.epoch = e
			m.down = connector
			if other := m.make(move.Work); other.detail == "" {
				return other
			}
		}
	}
	return first
}

// refusal is a fault that the gate gave a move, for a reason that is taken as recorded.
func refusal(l *line, kind string, codes ...string) *entry.Ended {
	ended, _ := l.payload.(*entry.Ended)
	if fault := cmp.Or(ended, &entry.Ended{}).Fault; fault != nil && fault.Kind == kind && slices.Contains(codes, fault.Code) {
		return &entry.Ended{Fault: &act.Fault{Kind: kind, Code: fault.Code, Message: fault.Message}}
	}
	return nil
}
