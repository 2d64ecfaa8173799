// Package stats says how much of people's attention a home's runs take, and what they spend. A [Counter]
// adds the sealed ledger up by day, apart from any call. Start at [Counter.Fleet].
package stats

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/store"
)

// Fleet is a home's figures over whole days in UTC, the last of which is today.
type Fleet struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	Period
	SystemKinds   map[string]int `json:"system_kinds" doc:"The requests, by kind."`
	OperatorKinds map[string]int `json:"operator_kinds" doc:"What people did unasked: suspend, renew, amend, widen, revoke, cancel, resume, settle, account_event."`
	Trend         Trend          `json:"trend"`
	Answers       Answers        `json:"time_to_answer"`
	Uncounted     int            `json:"uncounted_calls,omitempty" doc:"Calls that were erased before they were counted, so that spend leaves them out."`
	Days          []Day          `json:"days" doc:"Each day of the period, oldest first."`
}

// Period is the figures of some days.
type Period struct {
	Runs     int                     `json:"runs" doc:"Runs issued. A child run is part of its parent."`
	RunHours float64                 `json:"run_hours" doc:"The time from issue to end, waiting included."`
	System   Interventions           `json:"system" doc:"Begun by the system: requests."`
	Operator Interventions           `json:"operator" doc:"Begun by a person, unasked."`
	Spend    map[string]value.Number `json:"spend" doc:"By meter, less what was returned."`
}

// Day is one day in UTC.
type Day struct {
	Day string `json:"day" format:"date"`
	Period
}

// Interventions is how often a person was involved.
type Interventions struct {
	Count int     `json:"count"`
	Rate  float64 `json:"per_1000_run_hours" doc:"0 where there are no run-hours."`
}

// Trend compares the later half of the days since work began with the earlier half.
type Trend struct {
	System   Change `json:"system"`
	Operator Change `json:"operator"`
}

// Change is a rate per 1,000 run-hours, then and now.
type Change struct {
	Before    float64 `json:"before"`
	After     float64 `json:"after"`
	Direction string  `json:"direction" enum:"rising,falling,steady,unknown" doc:"Steady within a tenth; unknown unless both halves have run-hours."`
}

// Answers is how long requests waited for the answer that closed them.
type Answers struct {
	Count  int     `json:"count"`
	Median float64 `json:"median_seconds"`
	P90    float64 `json:"p90_seconds"`
}

// sums holds one day's or one period's amounts, by name.
type sums map[string]value.Decimal

func (s sums) add(name string, amount value.Decimal) { s[name] = s[name].Add(amount) }

func (s sums) whole(name string) int64 {
	n, _ := s[name].Int64()
	return n
}

// Fleet gives the figures of the last days, as of now.
func (c *Counter) Fleet(ctx context.Context, days int) (Fleet, error) {
	if err := c.CatchUp(ctx); err != nil {
		return Fleet{}, err
	}
	now := c.view.Now()
	first := dayOf(now) - int64(days) + 1
	byDay, err := c.read(first, days, now)
	if err != nil {
		return Fleet{}, err
	}
	all := total(byDay)
	f := Fleet{
		From:          startOf(first),
		To:            now,
		Period:        all.period(),
		SystemKinds:   all.kinds(bySystem),
		OperatorKinds: all.kinds(byOperator),
		Trend:         trend(byDay),
		Uncounted:     int(all.whole(uncounted)),
	}
	for i, day := range byDay {
		f.Days = append(f.Days, Day{startOf(first + int64(i)).Format(time.DateOnly), day.period()})
	}
	f.Answers, err = c.answers(first)
	return f, err
}

// read gives each day's sums, with the whole of its running time under lived.
func (c *Counter) read(first int64, days int, now time.Time) ([]sums, error) {
	byDay := make([]sums, days)
	for i := range byDay {
		byDay[i] = sums{}
	}
	var day, alive int64
	var name string
	var text []byte
	const query = `SELECT day, name, amount FROM tallies WHERE day >= $1 OR name = $2`
	err := store.Each(c.tables, query, []any{first, live}, []any{&day, &name, &text}, func() error {
		var amount value.Decimal
		if err := amount.UnmarshalJSON(text); err != nil {
			return err
		}
		if day < first {
			begun, _ := amount.Int64()
			alive += begun
		} else if day-first < int64(days) {
			byDay[day-first][name] = amount
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, s := range byDay {
		s.add(lived, value.Int(alive*dayLength.Milliseconds()))
		alive += s.whole(live)
	}
	byDay[days-1].add(lived, value.Int(-alive*restOfDay(now)))
	return byDay, nil
}

func total(days []sums) sums {
	all := sums{}
	for _, day := range days {
		for name, amount := range day {
			all.add(name, amount)
		}
	}
	return all
}

func (s sums) kinds(prefix string) map[string]int {
	counts := map[string]int{}
	for name := range s {
		if kind, ok := strings.CutPrefix(name, prefix); ok {
			counts[kind] = int(s.whole(name))
		}
	}
	return counts
}

func (s sums) interventions(prefix string, runHours float64) (all Interventions) {
	for _, n := range s.kinds(prefix) {
		all.Count += n
	}
	if runHours > 0 {
		all.Rate = math.Round(1000*float64(all.Count)/runHours*100) / 100
	}
	return all
}

func (s sums) period() Period {
	hours := float64(max(0, s.whole(lived))) / float64(time.Hour.Milliseconds())
	p := Period{
		Runs:     int(s.whole(issued)),
		RunHours: hours,
		System:   s.interventions(bySystem, hours),
		Operator: s.interventions(byOperator, hours),
		Spend:    map[string]value.Number{},
	}
	for name, amount := range s {
		if meter, ok := strings.CutPrefix(name, spent); ok && amount.Sign() != 0 {
			p.Spend[meter] = amount.Number()
		}
	}
	return p
}

func trend(days []sums) Trend {
	if began := slices.IndexFunc(days, func(s sums) bool { return s.whole(lived) > 0 }); began >= 0 {
		days = days[began:]
	}
	before := total(days[:len(days)/2]).period()
	after := total(days[len(days)/2:]).period()
	change := func(before, after float64, known bool) Change {
		switch {
		case !known:
			return Change{before, after, "unknown"}
		case after > before*1.1:
			return Change{before, after, "rising"}
		case after < before*0.9:
			return Change{before, after, "falling"}
		}
		return Change{before, after, "steady"}
	}
	known := before.RunHours > 0 && after.RunHours > 0
	return Trend{change(before.System.Rate, after.System.Rate, known), change(before.Operator.Rate, after.Operator.Rate, known)}
}

// answers takes percentiles by nearest rank, so that each is a wait that really happened.
func (c *Counter) answers(first int64) (Answers, error) {
	var waits []int64
	var wait int64
	err := store.Each(c.tables, `SELECT waited FROM answers WHERE day >= $1`, []any{first}, []any{&wait}, func() error {
		waits = append(waits, wait)
		return nil
	})
	if err != nil || len(waits) == 0 {
		return Answers{}, err
	}
	slices.Sort(waits)
	rank := func(percent int) float64 { return float64(waits[(len(waits)*percent+99)/100-1]) / 1000 }
	return Answers{Count: len(waits), Median: rank(50), P90: rank(90)}, nil
}
