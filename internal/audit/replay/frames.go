package replay

import (
	"context"

	"behest/internal/audit/report"
	"behest/internal/kernel/decision"
	"behest/internal/record/entry"
)

// Frame is one entry, and the state of its run just after it.
type Frame struct {
	report.Line
	Verdict     decision.Verdict `json:"verdict,omitempty" enum:"allow,ask,deny" doc:"The entry's decision, made again."`
	Reasons     []string         `json:"reasons,omitempty"`
	Differences []Difference     `json:"differences,omitempty"`
	RunState    string           `json:"run_state,omitempty"`
	Permits     []report.Permit  `json:"permits"`
	Budget      []report.Meter   `json:"budget"`
}

// FramePage is a page of a tree's frames.
type FramePage struct {
	State  string  `json:"state" enum:"same,different,erased,no_payloads" doc:"That of the replay, up to the page's end."`
	Frames []Frame `json:"frames"`
	More   bool    `json:"more" doc:"There are entries after these."`
	// Broken is set where the record cannot be followed.
	Broken *Difference `json:"broken,omitempty"`
}

// Frames replays a run's tree, and gives the state after each of up to limit entries that follow a given one.
func Frames(ctx context.Context, source Source, run string, after int64, limit int) (*FramePage, error) {
	trees, err := Query{Runs: []string{run}}.Trees(source)
	if err != nil {
		return nil, err
	}
	s, err := newSession(ctx, source, Change{}, trees)
	if err != nil {
		return nil, err
	}
	p := s.player(trees[0])
	result := &FramePage{State: Same, Frames: []Frame{}}
	p.watch = func(l *line, decided *entry.Decided) (bool, error) {
		found := p.differences
		p.differences = nil
		if found != nil {
			result.State = Different
		}
		if l.Seq <= after {
			return true, nil
		}
		frame, err := p.frame(l, decided, found)
		result.Frames = append(result.Frames, frame)
		result.More = p.tape.peek(1) != nil
		return len(result.Frames) < limit, err
	}
	err = p.play(ctx)
	if p.absent != "" {
		return &FramePage{State: p.absent, Frames: []Frame{}}, err
	}
	if n := len(p.differences); n > 0 {
		result.State = Different
		result.More = false
		result.Broken = &p.differences[n-1]
	}
	return result, err
}

// frame shows the state just after an entry.
func (p *player) frame(l *line, decided *entry.Decided, differences []Difference) (Frame, error) {
	words, err := report.OfRecord(l.Record)
	words.Payload = nil
	run := p.tree.Runs[l.Run]
	frame := Frame{
		Line:        words,
		Differences: differences,
		RunState:    string(run.State()),
		Permits:     report.Permits(run.Link, l.At),
		Budget:      report.Budget(run.Link, l.At),
	}
	if decided != nil {
		frame.Verdict = decided.Verdict
		for _, reason := range decided.Reasons {
			frame.Reasons = append(frame.Reasons, reason.Message)
		}
	}
	return frame, err
}
