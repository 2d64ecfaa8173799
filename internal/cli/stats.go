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
)

func (a *app) stats() *cobra.Command {
	var days int
	var acts bool
	c := command("stats [ACT]", "Show how often people step in, what runs spend, and how long answers take", func(args []string) error {
		if acts {
			return a.actStats(args[0])
		} else if args[0] != "" {
			return usage("an Act's name goes with --acts")
		}
		return do(a, at("GET /stats?days=%s", strconv.Itoa(days)), nil, a.printFleet)
	})
	c.Flags().IntVar(&days, "days", 30, "the last `N` days, in UTC")
	c.Flags().BoolVar(&acts, "acts", false, "count invocations by Act version instead, over all time")
	c.MarkFlagsMutuallyExclusive("acts", "days")
	return c
}

func (a *app) printFleet(f stats.Fleet) {
	linef(a.out, "%s and %s run-hours since %s (UTC)", plural(f.Runs, "run"), figure(f.RunHours), f.From.Format(time.DateOnly))
	fmt.Fprintln(a.out)
	side := func(who string, i stats.Interventions, c stats.Change, kinds map[string]int) []string {
		trend := "too early to say"
		if c.Direction != "unknown" {
			trend = fmt.Sprintf("%s, %s to %s", c.Direction, figure(c.Before), figure(c.After))
		}
		return []string{who, strconv.Itoa(i.Count), figure(i.Rate), trend, amounts(kinds)}
	}
	table(a.out, [][]string{{"BEGUN BY", "INTERVENTIONS", "PER 1,000 RUN-HOURS", "TREND", "KINDS"},
		side("the system", f.System, f.Trend.System, f.SystemKinds), side("the operator", f.Operator, f.Trend.Operator, f.OperatorKinds)})
	fmt.Fprintln(a.out)
	if w := f.Answers; w.Count > 0 {
		linef(a.out, "Time to answer: median %s, 90th percentile %s, over %s", span(w.Median), span(w.P90), plural(w.Count, "request"))
	}
	if len(f.Spend) > 0 {
		linef(a.out, "Spend: %s", amounts(f.Spend))
	}
	if f.Uncounted > 0 {
		linef(a.out, "It leaves out %s, erased before counting.", plural(f.Uncounted, "call"))
	}
	rows := [][]string{{"DAY", "RUNS", "RUN-HOURS", "SYSTEM", "OPERATOR", "SPEND"}}
	for _, d := range f.Days {
		if d.Runs+d.System.Count+d.Operator.Count > 0 || d.RunHours > 0 {
			rows = append(rows, []string{d.Day, strconv.Itoa(d.Runs), figure(d.RunHours), strconv.Itoa(d.System.Count), strconv.Itoa(d.Operator.Count), amounts(d.Spend)})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(a.out)
		table(a.out, rows)
	}
}

func figure(x float64) string {
	if x > 0 && x < 0.01 {
		return "<0.01"
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 2, 64), "0"), ".")
}

func span(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func amounts[N int | value.Number](byName map[string]N) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprint(byName[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
