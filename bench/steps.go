package main

import (
	"fmt"
	"path/filepath"
	"time"

	"behest/bench/figure"
	"behest/bench/part"
)

const stepsInARun = 50

// Each workflow is one step repeated, and each repetition is counted once it has been recorded.
const (
	counting = limits + `
steps:
  count: {repeat: {max: %d}, compute: "${{ iteration }}"}
output: ${{ steps.count }}`
	paying = limits + `
steps:
  pay:
    repeat: {max: %d}
    call: {op: bank.transfer, args: {iban: DE02120300000000202051, amount: 123.45, currency: EUR, memo: "Invoice ${{ iteration }}"}}
output: ${{ steps.pay.status }}`
)

func stepsOnSQLite(r *rig) ([]figure.Comparison, error) {
	return steps(r, "SQLite", "", filepath.Join(r.dir, "dbos.db"), figure.AtLeast(4))
}

// steps counts the steps of many runs at once, their starts and ends included.
func steps(r *rig, database, config, peersDatabase string, target figure.Target, gauges ...gauge) ([]figure.Comparison, error) {
	bank, err := r.servePart("bank")
	if err != nil {
		return nil, err
	}
	b, err := r.behest(config + httpBank(bank.url))
	if err != nil {
		return nil, err
	}
	n, teller := stepsInARun, r.client(bank.url, "")
	// A round fails unless the bank has had exactly the payments that were counted.
	round := func(payments int, batch func() error) func() (float64, int, error) {
		return func() (float64, int, error) {
			before, err := teller.get("/count")
			if err != nil {
				return 0, 0, err
			}
			value, steps, err := rate(r.span(time.Second), 1, crowd*n, func(int) error { return batch() })()
			if err != nil {
				return 0, 0, err
			}
			after, err := teller.get("/count")
			if made := int(after.Int() - before.Int()); err == nil && made != steps*payments {
				err = fmt.Errorf("%d steps made %d payments", steps, made)
			}
			return value, steps, err
		}
	}
	count := ours("Behest, no effect", b.pid, round(0, func() error { return b.batch(fmt.Sprintf(counting, n), fmt.Sprint(n-1)) }))
	pay := ours("Behest, an effect", b.pid, round(1, func() error { return b.batch(fmt.Sprintf(paying, n), part.Receipt(fmt.Sprint("Invoice ", n-1))) }))

	var dbos process
	peer := func(name, workflow string, payments int) *side {
		return r.peer(name, func(s *side) (err error) {
			if dbos.pid == 0 {
				dbos, err = r.servePart("dbos", peersDatabase, bank.url)
			}
			c := r.client(dbos.url, "")
			s.pid, s.round = dbos.pid, round(payments, func() error {
				return atOnce(func(int) error {
					done, err := c.post(fmt.Sprintf("/%s?steps=%d", workflow, n), nil)
					if err == nil && done.Int() != int64(n) {
						err = fmt.Errorf("a run gave %s, not %d", done.Raw, n)
					}
					return err
				})
			})
			return err
		})
	}
	theirCount, theirPay, theirIntent := peer("DBOS, no effect", "count", 0), peer("DBOS, one commit", "pay", 1), peer("DBOS, intent and outcome", "intend", 1)
	var used [][2]*figure.Series
	for _, g := range gauges {
		used = append(used, [2]*figure.Series{g.watch(pay), g.watch(theirIntent)})
	}
	err = r.interleave(count, theirCount, pay, theirPay, theirIntent)
	found := []figure.Comparison{
		{Measure: "Steps a second, " + database + ", no effect", Ours: count.Series, Beside: theirCount.Series, Target: target},
		{Measure: "Steps a second, " + database + ", an effect", Ours: pay.Series, Beside: theirIntent.Series, Target: target},
		{Measure: "Steps a second, " + database + ", an effect", Ours: pay.Series, Beside: theirPay.Series, Target: target},
	}
	for i, g := range gauges {
		found = append(found, figure.Comparison{Measure: g.measure, Unit: g.unit, Ours: *used[i][0], Beside: *used[i][1]})
	}
	return found, err
}

// atOnce does something once for each of the crowd.
func atOnce(do func(i int) error) error {
	_, err := together(crowd, func(i int) error {
		if err := do(i); err != nil {
			return err
		}
		return errEnough
	})
	return err
}

// batch issues a crowd of runs at once, waits for them, and checks each one's output.
func (b *behest) batch(task, output string) error {
	runs := make([]string, crowd)
	err := atOnce(func(i int) error {
		run, err := b.issue(task, false)
		runs[i] = run.Get("run").Str
		return err
	})
	if err == nil {
		err = b.settle()
	}
	if err != nil {
		return err
	}
	return atOnce(func(i int) error {
		run, err := b.get("/runs/" + runs[i])
		if err == nil && (run.Get("state").Str != "done" || run.Get("output").String() != output) {
			err = fmt.Errorf("a run is %s with %s, not done with %s: %s", run.Get("state"), run.Get("output"), output, run.Get("error"))
		}
		return err
	})
}

// settle waits until no run is under way.
func (b *behest) settle() error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		began := time.Now()
		if running, err := b.get("/runs?state=running&limit=1"); err != nil || len(running.Array()) == 0 {
			return err
		}
		// Asking takes longer as the home grows, and must stay a small share of the work.
		time.Sleep(max(10*time.Millisecond, min(10*time.Since(began), 30*time.Millisecond)))
	}
	return fmt.Errorf("some runs are still under way after %s", patience)
}
