package cli

import (
	"strings"

	"behest/internal/audit/report"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// progressWidth is how much of a call a line of progress shows.
const progressWidth = 100

// progress puts a tree's entries, in order, into the lines that a person follows.
type progress struct {
	// args holds the arguments of the calls under way.
	args map[string]string
	// shown holds the faults and the deferred calls already shown.
	shown map[string]bool
	// stopping holds the runs that have been cancelled.
	stopping map[string]bool
	// parentStep gives, for each child run, the path of the step that started it.
	parentStep map[string]string
	// compensated means that a compensation has begun.
	compensated bool
}

func newProgress() *progress {
	return &progress{
		args:       map[string]string{},
		shown:      map[string]bool{},
		stopping:   map[string]bool{},
		parentStep: map[string]string{},
	}
}

func compensates(line report.Line) bool { return strings.Contains(line.Step, ".(compensate") }

// progressLine is one entry as it is shown: a word for its state, what it is about, and on a second line any detail.
type progressLine struct{ state, about, detail string }

// next takes the next entry. It gives "" for one that is not worth a line.
func (p *progress) next(line report.Line) string {
	// A model's prompt would fill the line, and begins the same way every time.
	isPrompt := strings.HasSuffix(line.Op, ".chat") && strings.Contains(line.Args, "messages=")
	if line.Args != "" && !isPrompt {
		p.args[line.Effect] = line.Args
	}
	p.compensated = p.compensated || compensates(line)
	shown, worthShowing := p.describe(line)
	if !worthShowing {
		return ""
	}
	p.shown[shown.detail] = true
	p.shown[line.Op+": "+shown.detail] = true

	about := []rune(shortPaths(join("  ", join("/", p.parentStep[line.Run], line.Step), shown.about)))
	if len(about) > progressWidth {
		about = append(about[:progressWidth], '…')
	}
	var text strings.Builder
	linef(&text, "  %-8s %s", shown.state, string(about))
	if shown.detail != "" {
		linef(&text, "           %s", shortPaths(shown.detail))
	}
	return text.String()
}

// describe notes what an entry changes, and reports whether it is worth a line.
func (p *progress) describe(line report.Line) (progressLine, bool) {
	shown := progressLine{state: line.State, about: join(" ", line.Op, p.args[line.Effect]), detail: line.Summary}
	switch line.Kind {
	case entry.RunIssued:
		p.parentStep[line.Run] = line.Step
		return shown, false
	case entry.RunStopping:
		p.stopping[line.Run] = true
		return shown, false
	case entry.RunResumed:
		clear(p.shown)
		return progressLine{state: "resumed", about: "by " + line.By, detail: line.Summary}, true
	case entry.RunSignalled:
		return progressLine{state: "signal", about: line.Summary}, true
	case entry.CallOutcome, entry.CallDropped:
		delete(p.args, line.Effect)
		return shown, true
	case entry.CallDenied:
		shown.state = "denied"
		return shown, true
	case entry.CallHeld:
		return progressLine{state: "held", about: shown.about}, true
	case entry.CallDeferred:
		first := !p.shown[line.Effect]
		p.shown[line.Effect] = true
		shown.state = "held"
		return shown, first
	case entry.CallDoubt:
		shown.state = "in_doubt"
		return shown, !p.shown[shown.detail]
	case entry.StepStarted:
		return progressLine{state: "waits", about: strings.TrimPrefix(line.Summary, "waits ")}, line.Waits
	case entry.StepFaulted, entry.StepEnded:
		switch {
		case p.stopping[line.Run] && !compensates(line):
			shown.state = "stopped"
		case line.Kind == entry.StepFaulted:
			shown.state = "fault"
		}
		// A fault is shown where it arose, not again by each step around it.
		return shown, line.State != string(tree.StepDone) && !p.shown[shown.detail]
	default:
		return shown, false
	}
}
