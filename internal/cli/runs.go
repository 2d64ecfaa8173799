package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
)

func (a *app) runs() *cobra.Command {
	var state string
	var limit int
	var stuck bool
	c := command("runs", "List runs, newest first", func([]string) error {
		return do(a, at("GET /runs?state=%s&limit=%s&stuck=%s", state, strconv.Itoa(limit), strconv.FormatBool(stuck)), nil, func(runs []ledger.Summary) {
			rows := [][]string{{"RUN", "STATE", "ISSUED", "BY", "PURPOSE"}}
			for _, r := range runs {
				rows = append(rows, []string{r.Run, r.State + map[bool]string{true: ", stuck"}[r.Stuck != ""], when(r.IssuedAt), r.Issuer, cmp.Or(r.Purpose, "(erased)")})
			}
			if table(a.out, rows); len(runs) == limit {
				linef(a.errs, "These are the newest %d; --limit shows more.", limit)
			}
		})
	})
	c.Flags().StringVar(&state, "state", "", "only runs in this `STATE`, such as waiting")
	c.Flags().BoolVar(&stuck, "stuck", false, "only runs that should be moving and are not")
	c.Flags().IntVar(&limit, "limit", 100, "at most `N` runs")
	return c
}

func (a *app) show() *cobra.Command {
	return command("show RUN", "Show a run: its state, its grant and what is left of it", func(args []string) error {
		return do(a, at("GET /runs/%s", args[0]), nil, func(r report.Run) {
			rows := [][]string{{"run", r.Run}, {"state", r.State}, {"stuck", r.Stuck}, {"purpose", r.Purpose}, {"issued", when(r.IssuedAt) + " by " + r.Issuer},
				{"ended", when(r.EndedAt)}, {"via", r.Via}, {"parent", r.Parent}, {"task", nearby(r.File)}, {"note", r.Note}}
			if len(r.Input) > 0 {
				rows = append(rows, []string{"input", value.Text(r.Input)})
			}
			for _, wait := range r.Waits {
				rows = append(rows, []string{"waits", waitsFor(wait)})
			}
			for _, child := range r.Children {
				rows = append(rows, []string{"child", join(", ", child.Run+" is "+child.State, prefixed("from step ", child.Step), value.Brief(child.Purpose))})
			}
			if r.Unconfined {
				rows = append(rows, []string{"agent", "is not confined"})
			}
			if s := r.Sandbox; s != nil {
				rows = append(rows, []string{"sandbox reads", strings.Join(s.Read, ", ")}, []string{"sandbox writes", strings.Join(s.Write, ", ")})
			}
			if r.Error != nil {
				rows = append(rows, []string{"error", join(": ", r.Error.Step, r.Error.Message)})
			}
			if table(a.out, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })); r.Erased {
				linef(a.out, "Its data has been erased. `behest log` still shows its entries.")
				a.printErasure(*r.Erasure)
				return
			}
			a.printGrant(r.Permits, r.Budget, true)
			a.printCalls(r)
			for _, request := range r.Requests {
				fmt.Fprintln(a.out)
				printRequest(a.out, request, true)
			}
			if r.Output != nil {
				fmt.Fprintf(a.out, "\nOutput\n%s\n", indented(r.Output))
			}
		})
	})
}

func signalCommand(w report.Wait) string { return "behest signal " + w.Run + " " + w.Signal }

func waitsFor(w report.Wait) string {
	if w.Why != "" {
		return join(": ", prefixed("step ", w.Step), w.Why)
	} else if w.Signal != "" {
		return fmt.Sprintf("step %s waits for `%s`", w.Step, signalCommand(w))
	}
	return fmt.Sprintf("step %s sleeps until %s", w.Step, when(w.Until))
}

func (a *app) printCalls(r report.Run) {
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
		state := call.State
		if call.Late {
			state += ", then succeeded late"
		}
		if call.SentBefore {
			state += ", after a send that may have happened"
		}
		rows = append(rows, []string{"", call.Effect, state, call.Op, call.Step})
	}
	table(a.out, rows)
}
