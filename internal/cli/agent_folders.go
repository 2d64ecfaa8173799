package cli

import (
	"fmt"
	"net/http"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/record/act"
	"behest/internal/sandbox/process"
)

// askToInherit asks at a terminal whether a run may have the kept state of a narrower grant. Elsewhere the answer is no.
func (a *app) askToInherit(run report.Run) (bool, error) {
	s := run.Sandbox
	if s == nil || s.Home == "" && len(s.Private) == 0 || a.json || !a.canAsk() {
		return false, nil
	}
	inheritance, err := a.api.Inheritance(run.Run)
	if err != nil || len(inheritance.Wider) == 0 {
		return false, err
	}
	linef(a.errs, "An earlier agent left its HOME or private folders here, under another grant. This one:")
	for _, way := range inheritance.Wider[:min(len(inheritance.Wider), maxChangesNamed)] {
		linef(a.errs, "  %s", way)
	}
	if more := len(inheritance.Wider) - maxChangesNamed; more > 0 {
		linef(a.errs, "  and differs in %d more ways", more)
	}
	return a.confirm("Go on with what it left, its conversations included?"), nil
}

// printGranted says which folders a run's sandbox has.
func (a *app) printGranted(s *act.Sandbox, notes []string) {
	if a.json || s == nil {
		return
	}
	rows := [][]string{
		{"", "writes", suffixed(strings.Join(s.Write, ", "), copyWords(s))},
		{"", "writes", suffixed(strings.Join(s.Direct, ", "), " (directly, unrecorded)")},
		{"", "reads", briefList(s.Read)},
	}
	for _, port := range s.Ports {
		rows = append(rows, []string{"", "serves", fmt.Sprint("http://localhost:", port)})
	}
	for _, note := range notes {
		rows = append(rows, []string{"", "note", note})
	}
	table(a.errs, withoutBlank(rows))
}

// copyWords follow a sandbox's `write` folders.
func copyWords(s *act.Sandbox) string {
	if s.Apply == act.ApplyAsk {
		return " (a copy; each change waits for you)"
	}
	return " (a copy; changes come back, and can be undone)"
}

// suffixed is empty if text is.
func suffixed(text, suffix string) string {
	if text == "" {
		return ""
	}
	return text + suffix
}

// briefList keeps a long list to a line or two.
func briefList(items []string) string {
	const most = 4
	if len(items) <= most+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// takeLease keeps the run's copies for its agent until release is called.
func takeLease(attached wire.Attached) (release func(), _ error) {
	if attached.Lease == "" {
		return func() {}, nil
	}
	release, err := process.TakeLease(attached.Lease)
	if err != nil {
		return nil, fmt.Errorf("the server keeps the copies of `write` folders in its home, which this command cannot use (%w); "+
			"use a server under your own account on this machine, or give the real folders with `direct`", err)
	}
	return release, nil
}

// printAtExit says what an agent has changed, what of that waits, and what it has spent.
func (a *app) printAtExit(run report.Run) {
	if a.json {
		return
	}
	var rows [][]string
	if run.Sandbox != nil && len(run.Sandbox.Write) > 0 {
		rows = a.changesAtExit(run)
	}
	var spent []string
	for _, meter := range run.Budget {
		if meter.Spent != "0" {
			spent = append(spent, fmt.Sprint(meter.Spent, prefixed(" of ", string(meter.Max)), " ", meter.Meter))
		}
	}
	table(a.errs, withoutBlank(append(rows, []string{"", "spent", strings.Join(spent, ", ")})))
}

func (a *app) changesAtExit(run report.Run) [][]string {
	listed, err := a.api.Changes(run.Run, wire.Paths{}, client.ChangePage{})
	changed := "nothing"
	switch applied := appliedWords(listed.Counts); {
	case err != nil && wire.ErrorOf(err).Status == http.StatusNotFound:
		changed = "" // Its agent had no copy.
	case err != nil:
		changed = fmt.Sprintf("cannot be listed: %v", err)
	case applied != "":
		changed = fmt.Sprintf("%s (`behest diff %s`, `behest undo %[2]s`)", applied, run.Run)
	}
	return append([][]string{{"", "changed", changed}}, waitingAtExit(run, listed.Counts.Waiting)...)
}

// waitingAtExit goes by the run's requests too, since those are known even where the changes cannot be listed.
func waitingAtExit(run report.Run, listed int) [][]string {
	var paths []string
	held := 0
	for _, r := range run.Requests {
		held += r.TotalChanges
		for _, change := range r.Changes[:min(len(r.Changes), maxWaitingNamed)] {
			paths = append(paths, shownPath(report.FileChange{Folder: change.Folder, Path: change.Path}))
		}
	}
	total := max(listed, held)
	if total == 0 {
		return nil
	}
	if more := total - len(paths); more > 0 && len(paths) > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", more))
	}
	waiting := join(": ", plural(total, "change"), strings.Join(paths, ", "))
	next := fmt.Sprintf("`behest diff %s` shows them, and `behest apply %[1]s` takes them", run.Run)
	return [][]string{{"", "waiting", waiting}, {"", "", next}}
}

// maxWaitingNamed bounds the paths in the line on what waits.
const maxWaitingNamed = 3
