package cli

import (
	"cmp"
	"fmt"
	"maps"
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
				rows = append(rows, []string{"child", join(", ", child.Run+" is "+child.State, strings.TrimSuffix("from step "+child.Step, "from step "), value.Brief(child.Purpose))})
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
		return join(": ", strings.TrimSuffix("step "+w.Step, "step "), w.Why)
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
		rows = append(rows, []string{"", call.Effect, call.State, call.Op, call.Step})
	}
	table(a.out, rows)
}

func (a *app) printPermits(permits []report.Permit, inForce bool) {
	fmt.Fprintln(a.out, "\nPermits")
	for _, p := range permits {
		facts := limits(p)
		if inForce {
			facts = append([]string{string(p.State), "used " + strconv.Itoa(p.Used)}, facts...)
		}
		linef(a.out, "  %s: %s", p.Name, strings.Join(p.Ops, ", "))
		for _, line := range slices.Concat([]string{map[bool]string{false: p.Why}[inForce]}, argumentLimits(p), []string{strings.Join(facts, ", ")}) {
			if line != "" {
				linef(a.out, "      %s", nearby(line))
			}
		}
		for _, row := range [][2]string{{"purpose", p.Purpose}, {"available", p.Available}, {"duration", p.Duration}, {"renewal on", strings.Join(p.Renewal, "; ")},
			{"if inactive", p.Inactivity}, {"enforced by", p.Enforcement}, {"owner", p.Owner}, {"evidence", p.Evidence}} {
			if row[1] != "" {
				linef(a.out, "      %-12s %s", row[0], row[1])
			}
		}
	}
}

func (a *app) printGrant(permits []report.Permit, budget []report.Meter, inForce bool) {
	a.printPermits(permits, inForce)
	fmt.Fprintln(a.out, "\nBudget")
	var rows [][]string
	for _, m := range budget {
		limit := join(" per ", cmp.Or(string(m.Max), "unlimited"), m.Per)
		if inForce {
			limit = string(m.Spent) + " of " + limit
		}
		rows = append(rows, []string{"", m.Meter, limit})
	}
	table(a.out, rows)
}

func argumentLimits(p report.Permit) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(p.Args)) {
		if name != "*" {
			lines = append(lines, name+": "+p.Args[name])
		}
	}
	if rest := p.Args["*"]; rest != "" {
		lines = append(lines, map[bool]string{true: "any argument: ", false: "any other argument: "}[lines == nil]+rest)
	}
	return lines
}

// limits puts into words all that bounds a permit, but for its arguments.
func limits(p report.Permit) (facts []string) {
	say := func(before, what string) {
		if what != "" {
			facts = append(facts, before+what)
		}
	}
	if p.Ask {
		say("", "asks each time")
	}
	if p.Times > 0 {
		say("at most ", plural(p.Times, "use"))
	}
	say("when ", p.When)
	say("", p.Sum)
	say("only via ", strings.Join(p.Via, " or "))
	say("starts on ", p.StartsOn)
	say("ends on ", p.EndsOn)
	say("expires ", when(p.ExpiresAt))
	say("suspends if unused until ", when(p.SuspendsAt))
	say("added by ", p.AddedBy)
	return facts
}
