package console

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/audit/stats"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

type fleetPage struct {
	stats.Fleet
	Span  int64
	Spans []int64
	// Charts is about people and runs, and Spending about each meter.
	Charts, Spending []chart
	// Connectors holds those that are down or throttled.
	Connectors []wire.Health
}

// Wait puts a time to answer into words.
func (fleetPage) Wait(seconds float64) string {
	return span(time.Duration(seconds * float64(time.Second)))
}

func showFleet(v *visit) error {
	days := min(cmp.Or(v.number("days"), 30), 366)
	fleet, err := v.api.Stats(int(days))
	if err != nil {
		return err
	}
	connectors, err := v.api.Connectors()
	if err != nil {
		return err
	}
	return v.show("fleet", "Fleet", fleetPage{
		Fleet:      fleet,
		Span:       days,
		Spans:      []int64{7, 30, 90},
		Charts:     activityCharts(fleet),
		Spending:   spendingCharts(fleet),
		Connectors: slices.DeleteFunc(connectors, wire.Health.Up),
	})
}

func activityCharts(f stats.Fleet) []chart {
	rates := bySide(func(i stats.Interventions) float64 { return i.Rate })
	counts := bySide(func(i stats.Interventions) float64 { return float64(i.Count) })
	runs := series{Name: "runs", Tone: "accent", of: func(d stats.Day) float64 { return float64(d.Runs) }}
	hours := series{Name: "run-hours", Tone: "accent", of: func(d stats.Day) float64 { return d.RunHours }}
	return []chart{
		chartOf("Interventions per 1,000 run-hours", figure(f.System.Rate+f.Operator.Rate), f.Days, rates...),
		chartOf("Interventions", count(f.System.Count+f.Operator.Count), f.Days, counts...),
		chartOf("Runs issued", count(f.Runs), f.Days, runs),
		chartOf("Run-hours", figure(f.RunHours), f.Days, hours),
	}
}

// bySide gives one measure of interventions as two series, by who began them.
func bySide(measure func(stats.Interventions) float64) []series {
	return []series{
		{Name: "begun by the system", Tone: "accent", of: func(d stats.Day) float64 { return measure(d.System) }},
		{Name: "begun by a person", Tone: "amber", of: func(d stats.Day) float64 { return measure(d.Operator) }},
	}
}

func spendingCharts(f stats.Fleet) []chart {
	var charts []chart
	for _, meter := range slices.Sorted(maps.Keys(f.Spend)) {
		spent := func(d stats.Day) float64 {
			amount, _ := strconv.ParseFloat(string(d.Spend[meter]), 64)
			return amount
		}
		charts = append(charts, chartOf(meter, grouped(f.Spend[meter]), f.Days, series{Name: meter, Tone: "teal", of: spent}))
	}
	return charts
}

// grouped sets an amount's thousands apart, and keeps each of its digits.
func grouped(amount value.Number) string {
	whole, fraction, _ := strings.Cut(string(amount), ".")
	if n, err := strconv.ParseInt(whole, 10, 64); err != nil || n == 0 {
		return string(amount)
	}
	return count(whole) + prefixed(".", fraction)
}
