package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/sandbox/tty"
)

// screenful is the most lines that `show` prints, which leaves a row of the classic terminal for the next prompt.
const screenful = 23

func (a *app) show() *cobra.Command {
	var full bool
	c := command("show RUN", "Show where a run stands, in a screenful", func(args []string) error {
		run, err := a.api.Run(args[0])
		if err != nil {
			return err
		}
		a.present(run, func() {
			if full || run.Erased {
				a.printRun(run)
			} else {
				a.printRunInBrief(run, a.changesInWords(run))
			}
		})
		return nil
	})
	c.Flags().BoolVar(&full, "full", false, "show everything: the life of each permit, whole requests, the input and the output")
	return c
}

// A section is a label and its lines, of which the first are the most telling.
type section struct {
	label string
	lines []string
	// unlisted counts the lines that the report has left out already.
	unlisted int
}

// rows gives at most that many. The last says how many are left out.
func (s section) rows(most, width int) [][]string {
	var rows [][]string
	shown := s.lines[:min(len(s.lines), most)]
	label := s.label
	for i, line := range shown {
		more := ""
		if left := len(s.lines) - len(shown) + s.unlisted; left > 0 && i == len(shown)-1 {
			more = fmt.Sprintf("  (and %d more)", left)
		}
		rows = append(rows, []string{label, clip(oneLine(line), width-len(more)) + more})
		label = ""
	}
	return rows
}

// printRunInBrief says first how the run is and what it needs, then what it has done, and last what it was given.
func (a *app) printRunInBrief(r report.Run, changed string) {
	const labelWidth = len("suspended  ")
	width := lineWidth
	if terminal := terminalBehind(a.out); terminal != nil {
		width = max(tty.SizeOf(terminal).Cols-labelWidth, 40)
	}
	// What went wrong is worth several lines of a narrow terminal.
	top := withoutBlank([][]string{
		{"run", clip(r.Run+": "+oneLine(r.Purpose), width)},
		{"state", r.State},
		{"stuck", clip(r.Stuck, 4*width)},
		{"suspended", clip(r.Suspended, 4*width)},
		{"error", clip(errorInWords(r), 4*width)},
	})
	room := screenful - 1
	for _, row := range top {
		room -= 1 + len(row[1])/(width+labelWidth)
	}
	sections := sectionsOf(r, changed)
	var rows [][]string
	for most := 8; most > 0 && (rows == nil || len(rows) > room); most-- {
		rows = nil
		for _, s := range sections {
			rows = append(rows, s.rows(most, width)...)
		}
	}
	table(a.out, slices.Concat(top, rows))
	more := "`behest show " + r.Run + " --full` has the rest."
	if len(r.Requests) > 0 {
		more = "`behest requests " + r.Run + "` shows what waits; --full has the rest."
	}
	linef(a.out, "%s", more)
}

// changesInWords counts what a run has changed in its folders. It is empty for a run that had no copy of one.
func (a *app) changesInWords(r report.Run) string {
	if r.Sandbox == nil || len(r.Sandbox.Write) == 0 {
		return ""
	}
	listed, err := a.api.Changes(r.Run, wire.Paths{}, client.ChangePage{})
	if err != nil {
		return ""
	}
	counts := listed.Counts
	all := join(", ", appliedWords(counts),
		counted(counts.Waiting, "waiting"), counted(counts.Declined, "declined"), counted(counts.Undone, "undone"))
	return cmp.Or(suffixed(all, " (`behest diff "+r.Run+"`)"), "nothing")
}

func errorInWords(r report.Run) string {
	if r.Error == nil {
		return ""
	}
	return join(": ", r.Error.Step, r.Error.Message)
}

func sectionsOf(r report.Run, changed string) []section {
	one := func(label, text string) section { return section{label: label, lines: nonEmpty([]string{text})} }
	var output, agent, kept string
	if r.Output != nil {
		output = value.Text(r.Output)
	}
	if r.Unconfined {
		agent = "is not confined"
	}
	if r.Retention != nil {
		kept = join(", until ", r.Retention.String(), localTime(r.Retention.EraseAt))
	}
	var folders []string
	if r.Sandbox != nil {
		folders = slices.Concat(r.Sandbox.Write, r.Sandbox.Direct)
	}
	return []section{
		{label: "asks", lines: each(r.Requests, func(q report.Request) string { return join("  ", q.ID, q.Kind, q.Op, q.Step) })},
		{label: "waits", lines: each(r.Waits, waitsFor)},
		one("changed", changed),
		one("note", r.Note),
		one("output", output),
		one("spent", spentInWords(r.Budget)),
		callsSection(r),
		{label: "child", lines: each(unfinishedFirst(r.Children), childInWords)},
		{label: "permits", lines: permitLines(r.Permits)},
		one("agent", agent),
		one("writes", strings.Join(folders, ", ")),
		one("issued", join(", ", localTime(r.IssuedAt)+" by "+r.Issuer, prefixed("via ", r.Via), prefixed("under ", r.Parent))),
		one("ended", localTime(r.EndedAt)),
		one("kept", kept),
		one("task", shortPaths(r.File)),
	}
}

func each[T any](items []T, words func(T) string) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, words(item))
	}
	return lines
}

func spentInWords(budget []report.Meter) string {
	var spent []string
	for _, m := range budget {
		if m.Spent != "0" {
			spent = append(spent, join(" ", string(m.Spent), prefixed("of ", string(m.Max)), m.Meter, prefixed("per ", m.Per)))
		}
	}
	return strings.Join(spent, ", ")
}

// callsSection has the last calls, newest first, with those that did not simply succeed before the others.
func callsSection(r report.Run) section {
	calls := slices.Clone(r.Recent)
	slices.Reverse(calls)
	calls = frontLoad(calls, func(c report.Call) bool { return callState(c) != "done" })
	lines := each(calls, func(c report.Call) string { return join("  ", c.Effect, callState(c), c.Op, c.Step) })
	if r.Counted > 0 {
		lines = slices.Insert(lines, 0, "Counted and not stored: "+plural(r.Counted, "refusal"))
	}
	return section{label: "calls", lines: lines, unlisted: r.Calls - len(r.Recent)}
}

func unfinishedFirst(children []report.Child) []report.Child {
	return frontLoad(children, func(c report.Child) bool { return c.State != "done" })
}

// permitLines has the permits that cannot be used first, and then the most used.
func permitLines(permits []report.Permit) []string {
	permits = slices.SortedStableFunc(slices.Values(permits), func(a, b report.Permit) int { return cmp.Compare(b.Used, a.Used) })
	permits = frontLoad(permits, func(p report.Permit) bool { return p.State == grant.Suspended || p.State == grant.Expired })
	return each(permits, func(p report.Permit) string {
		line := fmt.Sprintf("%s: %s, used %d", p.Name, p.State, p.Used)
		if p.Times > 0 {
			line += fmt.Sprintf(" of %d", p.Times)
		}
		if p.Kept != "" {
			line += ", kept for this project"
		}
		return line
	})
}

// frontLoad moves the items that matter before the others, and keeps the order within each.
func frontLoad[T any](items []T, matters func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if matters(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
