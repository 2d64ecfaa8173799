package cli

import (
	"strings"

	"behest/internal/audit/report"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// width is how much of a call a line of progress shows.
const width = 100

// progress puts a tree's entries, in order, into the lines that a person follows.
type progress struct {
	// args holds the arguments of the calls under way.
	args map[string]string
	// said holds the faults already shown, and stopping the runs that have been cancelled.
	said, stopping map[string]bool
	// within gives, for each child run, the path of the step that started it.
	within      map[string]string
	compensated bool
}

func newProgress() *progress {
	return &progress{args: map[string]string{}, said: map[string]bool{}, stopping: map[string]bool{}, within: map[string]string{}}
}

func compensates(line report.Line) bool { return strings.Contains(line.Step, ".(compensate") }

// words gives nothing for an entry that is not worth a line.
func (p *progress) words(line report.Line) string {
	// A model's prompt would fill the line, and begins the same way every time.
	if prompt := strings.HasSuffix(line.Op, ".chat") && strings.Contains(line.Args, "messages="); line.Args != "" && !prompt {
		p.args[line.Effect] = line.Args
	}
	p.compensated = p.compensated || compensates(line)
	step := join("/", p.within[line.Run], line.Step)
	mark, what, detail := line.State, join(" ", line.Op, p.args[line.Effect]), line.Summary
	switch line.Kind {
	case entry.RunIssued:
		p.within[line.Run] = line.Step
		return ""
	case entry.RunStopping:
		p.stopping[line.Run] = true
		return ""
	case entry.RunResumed:
		clear(p.said)
		mark, what = "resumed", "by "+line.By
	case entry.RunSignalled:
		mark, what, detail = "signal", line.Summary, ""
	case entry.CallOutcome, entry.CallDropped:
		delete(p.args, line.Effect)
	case entry.CallDenied:
		mark = tree.Denied
	case entry.CallHeld:
		mark, detail = "held", ""
	case entry.CallDeferred:
		if mark = "held"; p.said[line.Effect] {
			return ""
		}
		p.said[line.Effect] = true
	case entry.CallDoubt:
		if mark = tree.InDoubt; p.said[detail] {
			return ""
		}
	case entry.StepStarted:
		if mark, what, detail = "waits", strings.TrimPrefix(detail, "waits "), ""; !line.Waits {
			return ""
		}
	case entry.StepFaulted, entry.StepEnded:
		switch {
		// A fault is told where it arose, not again by each step around it.
		case line.State == tree.Done || p.said[detail]:
			return ""
		case p.stopping[line.Run] && !compensates(line):
			mark = "stopped"
		case line.Kind == entry.StepFaulted:
			mark = "fault"
		}
	default:
		return ""
	}
	p.said[detail], p.said[line.Op+": "+detail] = true, true
	shown := []rune(nearby(join("  ", step, what)))
	if len(shown) > width {
		shown = append(shown[:width], '…')
	}
	var text strings.Builder
	if linef(&text, "  %-8s %s", mark, string(shown)); detail != "" {
		linef(&text, "           %s", nearby(detail))
	}
	return text.String()
}
