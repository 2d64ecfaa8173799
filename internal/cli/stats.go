package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/audit/stats"
	"behest/internal/kernel/value"
	"behest/internal/learn/eval"
)

func (a *app) stats() *cobra.Command {
	var days int
	var acts bool
	c := command("stats [ACT]", "Show how often people step in, what runs spend, and how long answers take", func(args []string) error {
		if acts {
			return a.actStats(args[0])
		}
		if args[0] != "" {
			return usage("an Act's name goes with --acts")
		}
		fleet, err := a.api.Stats(days)
		if err != nil {
			return err
		}
		a.present(fleet, func() { a.printFleet(fleet) })
		return nil
	})
	c.Flags().IntVar(&days, "days", 30, "the last `N` days, in UTC")
	c.Flags().BoolVar(&acts, "acts", false, "count invocations by Act version instead, over all time")
	c.MarkFlagsMutuallyExclusive("acts", "days")
	return c
}

func (a *app) actStats(act string) error {
	tallies, err := a.api.ActStats(act)
	if err != nil {
		return err
	}
	a.present(tallies, func() { a.printActStats(act, tallies) })
	return nil
}

func (a *app) printActStats(act string, tallies []eval.Tally) {
	if len(tallies) == 0 {
		linef(a.out, "No %s has been invoked in your runs.", join(" named ", "Act", act))
		return
	}
	rows := [][]string{{
		"ACT", "VERSION", "INVOKED", "ADMITTED", "REFUSED", "FALSELY ACCEPTED", "FALSELY REFUSED", "FAILED", "DENIED", "LABELLED", "LAST",
	}}
	for _, t := range tallies {
		row := []string{t.Act, shortVersion(t.Version)}
		counts := []int{t.Invocations, t.Admitted, t.Refused, t.FalselyAccepted, t.FalselyRefused, t.Failed, t.DeniedByPolicy, t.Labelled}
		for _, n := range counts {
			row = append(row, strconv.Itoa(n))
		}
		rows = append(rows, append(row, localTime(t.LastAt)))
	}
	table(a.out, rows)
}

func (a *app) printFleet(f stats.Fleet) {
	linef(a.out, "%s and %s run-hours since %s (UTC)", plural(f.Runs, "run"), figure(f.RunHours), f.From.Format(time.DateOnly))
	fmt.Fprintln(a.out)
	table(a.out, [][]string{
		{"BEGUN BY", "INTERVENTIONS", "PER 1,000 RUN-HOURS", "TREND", "KINDS"},
		interventionsRow("the system", f.System, f.Trend.System, f.SystemKinds),
		interventionsRow("the operator", f.Operator, f.Trend.Operator, f.OperatorKinds),
	})
	fmt.Fprintln(a.out)
	if f.Answers.Count > 0 {
		linef(a.out, "Time to answer: median %s, 90th percentile %s, over %s",
			wholeSeconds(f.Answers.Median), wholeSeconds(f.Answers.P90), plural(f.Answers.Count, "request"))
	}
	if len(f.Spend) > 0 {
		linef(a.out, "Spend: %s", amounts(f.Spend))
	}
	if f.Uncounted > 0 {
		linef(a.out, "It leaves out %s, erased before counting.", plural(f.Uncounted, "call"))
	}
	a.printActiveDays(f.Days)
}

func interventionsRow(who string, i stats.Interventions, change stats.Change, kinds map[string]int) []string {
	trend := "too early to say"
	if change.Direction != "unknown" {
		trend = fmt.Sprintf("%s, %s to %s", change.Direction, figure(change.Before), figure(change.After))
	}
	return []string{who, strconv.Itoa(i.Count), figure(i.Rate), trend, amounts(kinds)}
}

func (a *app) printActiveDays(days []stats.Day) {
	rows := [][]string{{"DAY", "RUNS", "RUN-HOURS", "SYSTEM", "OPERATOR", "SPEND"}}
	for _, d := range days {
		if d.Runs+d.System.Count+d.Operator.Count > 0 || d.RunHours > 0 {
			rows = append(rows, []string{
				d.Day, strconv.Itoa(d.Runs), figure(d.RunHours), strconv.Itoa(d.System.Count), strconv.Itoa(d.Operator.Count), amounts(d.Spend),
			})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(a.out)
		table(a.out, rows)
	}
}

// figure rounds a measure to at most two decimals.
func figure(x float64) string {
	if x > 0 && x < 0.01 {
		return "<0.01"
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 2, 64), "0"), ".")
}

func wholeSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}

func amounts[N int | value.Number](byName map[string]N) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprint(byName[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
