package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/audit/stats"
	"behest/internal/kernel/value"
	"behest/internal/upstream"
)

type fleetPage struct {
	stats.Fleet
	Span  int64
	Spans []int64
	// Charts is about people and runs, and Spending about each meter.
	Charts, Spending []chart
	// Connectors holds those that are down or throttled.
	Connectors []upstream.Health
}

// Wait puts a time to answer into words.
func (fleetPage) Wait(seconds float64) string {
	return span(time.Duration(seconds * float64(time.Second)))
}

func showFleet(v *visit) (err error) {
	page := fleetPage{Span: min(cmp.Or(v.number("days"), 30), 366), Spans: []int64{7, 30, 90}}
	if page.Fleet, err = ask[stats.Fleet](v, at("GET /stats?days=%s", strconv.FormatInt(page.Span, 10)), nil); err != nil {
		return err
	}
	if page.Connectors, err = ask[[]upstream.Health](v, "GET /connectors", nil); err != nil {
		return err
	}
	page.Connectors = slices.DeleteFunc(page.Connectors, func(h upstream.Health) bool { return h.State == upstream.Up })
	sides := func(of func(stats.Interventions) float64) []series {
		return []series{
			{"begun by the system", "accent", func(d stats.Day) float64 { return of(d.System) }},
			{"begun by a person", "amber", func(d stats.Day) float64 { return of(d.Operator) }},
		}
	}
	page.Charts = []chart{
		chartOf("Interventions per 1,000 run-hours", figure(page.System.Rate+page.Operator.Rate), page.Days, sides(func(i stats.Interventions) float64 { return i.Rate })...),
		chartOf("Interventions", count(page.System.Count+page.Operator.Count), page.Days, sides(func(i stats.Interventions) float64 { return float64(i.Count) })...),
		chartOf("Runs issued", count(page.Runs), page.Days, series{"runs", "accent", func(d stats.Day) float64 { return float64(d.Runs) }}),
		chartOf("Run-hours", figure(page.RunHours), page.Days, series{"run-hours", "accent", func(d stats.Day) float64 { return d.RunHours }}),
	}
	for _, meter := range slices.Sorted(maps.Keys(page.Spend)) {
		page.Spending = append(page.Spending, chartOf(meter, grouped(page.Spend[meter]), page.Days, series{meter, "teal", func(d stats.Day) float64 {
			spent, _ := strconv.ParseFloat(string(d.Spend[meter]), 64)
			return spent
		}}))
	}
	return v.show("fleet", "Fleet", page)
}

// grouped sets an amount's thousands apart, and keeps each of its digits.
func grouped(amount value.Number) string {
	whole, fraction, _ := strings.Cut(string(amount), ".")
	if n, err := strconv.ParseInt(whole, 10, 64); err != nil || n == 0 {
		return string(amount)
	}
	return count(whole) + after(".", fraction)
}
