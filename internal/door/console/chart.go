package console

import (
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"behest/internal/audit/stats"
)

// A chart's heights are in pixels and its widths in per cent, so that it fits any screen and its text keeps its size.
const chartTop, chartBase = 8.0, 148.0

// chart is a column for each day, with its series stacked.
type chart struct {
	Title, Total string
	Series       []series
	Columns      []column
	Levels       []level
	// Days names the first, the middle and the last.
	Days [3]string
}

type series struct {
	Name, Tone string
	of         func(stats.Day) float64
}

type column struct {
	X, Width float64
	Words    string
	Bars     []bar
}

type bar struct {
	Y, Height float64
	Tone      string
}

type level struct {
	Y     float64
	Words string
}

func chartOf(title, total string, days []stats.Day, all ...series) chart {
	c := chart{Title: title, Total: total, Series: all}
	top := ceiling(tallest(days, all))
	for _, part := range []float64{0, 0.5, 1} {
		c.Levels = append(c.Levels, level{Y: chartBase - part*(chartBase-chartTop), Words: short(part * top)})
	}
	slot := 100 / float64(len(days))
	for i, day := range days {
		c.Columns = append(c.Columns, column{
			X:     round(slot * (float64(i) + 0.15)),
			Width: round(slot * 0.7),
			Words: dayWords(day, all),
			Bars:  barsOf(day, all, top),
		})
	}
	if n := len(days); n > 0 {
		c.Days = [3]string{dayName(days[0].Day), dayName(days[n/2].Day), dayName(days[n-1].Day)}
	}
	return c
}

// tallest gives the greatest sum of the series on one day.
func tallest(days []stats.Day, all []series) float64 {
	var most float64
	for _, day := range days {
		var sum float64
		for _, s := range all {
			sum += max(s.of(day), 0)
		}
		most = max(most, sum)
	}
	return most
}

// barsOf stacks a day's series, on a scale that ends at top.
func barsOf(day stats.Day, all []series, top float64) []bar {
	var bars []bar
	y := chartBase
	for _, s := range all {
		if amount := s.of(day); amount > 0 {
			height := max(amount/top*(chartBase-chartTop), 1)
			y -= height
			bars = append(bars, bar{Y: round(y), Height: round(height), Tone: s.Tone})
		}
	}
	return bars
}

func dayWords(day stats.Day, all []series) string {
	var words []string
	for _, s := range all {
		words = append(words, figure(s.of(day))+" "+s.Name)
	}
	return dayName(day.Day) + ": " + strings.Join(words, ", ")
}

// ceiling is the least round number that is no less, and has a round half.
func ceiling(most float64) float64 {
	if most <= 0 || math.IsInf(most, 0) {
		return 2
	}
	unit := math.Pow10(int(math.Floor(math.Log10(most))))
	for _, times := range []float64{1, 2, 4, 6, 8} {
		if most <= times*unit {
			return times * unit
		}
	}
	return 10 * unit
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

func dayName(day string) string {
	t, _ := time.Parse(time.DateOnly, day)
	return t.Format("2 Jan")
}

// figure rounds a measure for reading.
func figure(x float64) string {
	switch {
	case x > 0 && x < 0.01:
		return "<0.01"
	case math.Abs(x) >= 100:
		return humanize.Commaf(math.Round(x))
	}
	return humanize.Commaf(round(x))
}

// short fits a round number beside an axis.
func short(x float64) string {
	if x < 1000 {
		return humanize.Ftoa(x)
	}
	return strings.ReplaceAll(humanize.SIWithDigits(x, 1, ""), " ", "")
}
