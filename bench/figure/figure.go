// Package figure holds measurements, judges them against their targets, and presents them as a table and a plot.
package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Series is one side's figure in each round, or else why it has none.
type Series struct {
	Name    string    `json:"name"`
	Rounds  []float64 `json:"rounds,omitempty"`
	Failure string    `json:"failure,omitempty"`
}

// Comparison is one line of the table.
type Comparison struct {
	Measure string `json:"measure"`
	Unit    string `json:"unit,omitempty"`
	Ours    Series `json:"ours"`
	Beside  Series `json:"beside"`
	Target  Target `json:"target,omitzero"`
}

// Target is a bound of some kind. The zero Target judges nothing.
type Target struct {
	Kind  Kind    `json:"kind"`
	Bound float64 `json:"bound"`
}

// Kind says what a target bounds.
type Kind string

// Most, Least and Faster bound a ratio of medians. Excess and Ceiling bound Behest's highest round.
const (
	Most    Kind = "most"
	Least   Kind = "least"
	Faster  Kind = "faster"
	Excess  Kind = "excess"
	Ceiling Kind = "ceiling"
)

// AtMost bounds Behest's median, as a multiple of the other's, from above.
func AtMost(times float64) Target { return Target{Most, times} }

// AtLeast bounds it from below.
func AtLeast(times float64) Target { return Target{Least, times} }

// Under bounds Behest's highest round, and needs no other side.
func Under(bound float64) Target { return Target{Ceiling, bound} }

// Percentile is the least of one or more values that so many in a hundred do not exceed.
func Percentile(values []float64, percent int) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)*percent+99)/100-1]
}

// Median is that of one or more values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Number rounds to three significant digits.
func Number(v float64) string {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64)
	if v == 0 || math.Abs(v) >= 100 {
		return humanize.Commaf(v)
	}
	return strconv.FormatFloat(v, 'f', min(3, 2-int(math.Floor(math.Log10(math.Abs(v))))), 64)
}

func withUnit(number, unit string) string {
	if unit == "" || unit == "%" {
		return number + unit
	}
	return number + " " + unit
}

func (s Series) text(unit string) string {
	if len(s.Rounds) == 0 {
		return s.Failure
	}
	return fmt.Sprintf("%s (%s–%s)", withUnit(Number(Median(s.Rounds)), unit), Number(slices.Min(s.Rounds)), Number(slices.Max(s.Rounds)))
}

// judge words the result and the target, with whether that was met. It gives nothing where a side that it needs has no figure.
func (c Comparison) judge() (result, target string) {
	if len(c.Ours.Rounds) == 0 {
		return "", ""
	}
	highest := slices.Max(c.Ours.Rounds)
	bound := c.Target.Bound
	if c.Target.Kind == Ceiling {
		return "up to " + withUnit(Number(highest), c.Unit), verdict("under "+withUnit(fmt.Sprint(bound), c.Unit), highest < bound)
	}
	if len(c.Beside.Rounds) == 0 {
		return "", ""
	}
	beside := Median(c.Beside.Rounds)
	ratio := Median(c.Ours.Rounds) / beside
	result = Number(ratio) + "×"
	var met bool
	switch c.Target.Kind {
	case Most:
		target = fmt.Sprintf("at most %g×", bound)
		met = ratio <= bound
	case Least:
		target = fmt.Sprintf("at least %g×", bound)
		met = ratio >= bound
	case Faster:
		result = Number(1/ratio) + "× as fast"
		target = fmt.Sprintf("at least %g×", bound)
		met = 1/ratio >= bound
	case Excess:
		result = "up to " + withUnit(Number(highest-beside), c.Unit) + " more"
		target = "under " + withUnit(fmt.Sprint(bound), c.Unit)
		met = highest-beside < bound
	default:
		return result, ""
	}
	return result, verdict(target, met)
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": missed"
}

// Table is Markdown. Each figure is the median of the rounds, with the lowest and the highest.
func Table(all []Comparison) string {
	var table strings.Builder
	table.WriteString("| Measure | Behest | Beside | Its figure | Result | Target |\n|---|--:|---|--:|--:|---|\n")
	for _, c := range all {
		result, target := c.judge()
		fmt.Fprintf(&table, "| %s | %s | %s | %s | %s | %s |\n",
			c.Measure, c.Ours.text(c.Unit), c.Beside.Name, c.Beside.text(c.Unit), result, target)
	}
	return table.String()
}
