package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
)

func (a *app) runs() *cobra.Command {
	var filter client.RunFilter
	c := command("runs", "List runs, newest first", func([]string) error {
		runs, err := a.api.Runs(filter)
		if err != nil {
			return err
		}
		a.present(runs, func() {
			a.printRuns(runs, filter.Limit)
			a.sayIfPaused("no run moves until `behest unpause`")
		})
		return nil
	})
	c.Flags().StringVar(&filter.State, "state", "", "only runs in this `STATE`, such as waiting")
	c.Flags().BoolVar(&filter.Stuck, "stuck", false, "only runs that should be moving and are not")
	c.Flags().IntVar(&filter.Limit, "limit", 100, "at most `N` runs")
	return c
}

func (a *app) printRuns(runs []index.Summary, limit int) {
	rows := [][]string{{"RUN", "STATE", "ISSUED", "BY", "PURPOSE"}}
	for _, r := range runs {
		state := r.State
		if r.Stuck != "" {
			state += ", stuck"
		}
		rows = append(rows, []string{r.Run, state, localTime(r.IssuedAt), r.Issuer, cmp.Or(r.Purpose, "(erased)")})
	}
	table(a.out, rows)
	if len(runs) == limit {
		linef(a.errs, "These are the newest %d; --limit shows more.", limit)
	}
}

func (a *app) printRun(r report.Run) {
	table(a.out, runFacts(r))
	if r.Erased {
		linef(a.out, "Its data has been erased. `behest log` still shows its entries.")
		a.printErasure(*r.Erasure)
		return
	}
	a.printGrant(r.Permits, r.Budget, true)
	a.printCalls(r)
	for _, request := range r.Requests {
		fmt.Fprintln(a.out)
		a.printRequestWithCommand(a.out, request)
	}
	if r.Output != nil {
		fmt.Fprintf(a.out, "\nOutput\n%s\n", indented(r.Output))
	}
}

func runFacts(r report.Run) [][]string {
	rows := [][]string{
		{"run", r.Run},
		{"state", r.State},
		{"stuck", r.Stuck},
		{"suspended", r.Suspended},
		{"purpose", r.Purpose},
		{"issued", localTime(r.IssuedAt) + " by " + r.Issuer},
		{"ended", localTime(r.EndedAt)},
		{"via", r.Via},
		{"parent", r.Parent},
		{"task", shortPaths(r.File)},
		{"note", r.Note},
	}
	add := func(name, text string) { rows = append(rows, []string{name, text}) }
	if r.Retention != nil {
		add("kept", r.Retention.String())
		add("erase at", localTime(r.Retention.EraseAt))
	}
	if len(r.Input) > 0 {
		add("input", value.Text(r.Input))
	}
	for _, wait := range r.Waits {
		add("waits", waitsFor(wait))
	}
	for _, child := range r.Children {
		add("child", childInWords(child))
	}
	if r.Unconfined {
		add("agent", "is not confined")
	}
	if r.Sandbox != nil {
		add("sandbox reads", strings.Join(r.Sandbox.Read, ", "))
		add("sandbox writes", strings.Join(r.Sandbox.Write, ", "))
	}
	add("error", errorInWords(r))
	return withoutBlank(rows)
}

func childInWords(child report.Child) string {
	return join(", ", fmt.Sprintf("%s is %s", child.Run, child.State), prefixed("from step ", child.Step), value.Brief(child.Purpose))
}

func signalCommand(w report.Wait) string { return "behest signal " + w.Run + " " + w.Signal }

func waitsFor(w report.Wait) string {
	switch {
	case w.Why != "":
		return join(": ", prefixed("step ", w.Step), w.Why)
	case w.Signal != "":
		return fmt.Sprintf("step %s waits for `%s`", w.Step, signalCommand(w))
	}
	return fmt.Sprintf("step %s sleeps until %s", w.Step, localTime(w.Until))
}

func (a *app) printCalls(r report.Run) {
	if r.Counted > 0 {
		fmt.Fprintf(a.out, "\nCounted and not stored: %s\n", plural(r.Counted, "refusal"))
	}
	if r.Calls == 0 {
		return
	}
	if len(r.Recent) < r.Calls {
		fmt.Fprintf(a.out, "\nCalls (the last %d of %d; `behest log` has all)\n", len(r.Recent), r.Calls)
	} else {
		fmt.Fprintln(a.out, "\nCalls")
	}
	var rows [][]string
	for _, call := range r.Recent {
		rows = append(rows, []string{"", call.Effect, callState(call), call.Op, call.Step})
	}
	table(a.out, rows)
}

func callState(call report.Call) string {
	state := call.State
	if call.Late {
		state += ", then succeeded late"
	}
	if call.SentBefore {
		state += ", after a send that may have happened"
	}
	return state
}
