package main

import (
	"fmt"
	"path/filepath"
	"sync"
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
	round := func(paymentsAStep int, batch func() error) roundFunc {
		return r.stepsRound(r.client(bank.url, ""), paymentsAStep, batch)
	}
	count := ours("Behest, no effect", b.pid, round(0, func() error {
		return b.batch(fmt.Sprintf(counting, stepsInARun), fmt.Sprint(stepsInARun-1))
	}))
	pay := ours("Behest, an effect", b.pid, round(1, func() error {
		return b.batch(fmt.Sprintf(paying, stepsInARun), part.Receipt(fmt.Sprint("Invoice ", stepsInARun-1)))
	}))

	startDBOS := sync.OnceValues(func() (process, error) { return r.servePart("dbos", peersDatabase, bank.url) })
	peer := func(name, workflow string, paymentsAStep int) *side {
		return r.peer(name, func(s *side) error {
			dbos, err := startDBOS()
			if err != nil {
				return err
			}
			c := r.client(dbos.url, "")
			s.pid = dbos.pid
			s.round = round(paymentsAStep, func() error { return dbosBatch(c, workflow) })
			return nil
		})
	}
	theirCount := peer("DBOS, no effect", "count", 0)
	theirPay := peer("DBOS, one commit", "pay", 1)
	theirIntent := peer("DBOS, intent and outcome", "intend", 1)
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

// stepsRound repeats a batch of runs. It fails unless the bank has had exactly the payments that were counted.
func (r *rig) stepsRound(bank *client, paymentsAStep int, batch func() error) roundFunc {
	measure := rate(r.span(time.Second), 1, crowd*stepsInARun, func(int) error { return batch() })
	return func() (float64, int, error) {
		before, err := bank.get("/count")
		if err != nil {
			return 0, 0, err
		}
		value, steps, err := measure()
		if err != nil {
			return 0, 0, err
		}
		after, err := bank.get("/count")
		if err != nil {
			return 0, 0, err
		}
		if made := int(after.Int() - before.Int()); made != steps*paymentsAStep {
			return 0, 0, fmt.Errorf("%d steps made %d payments", steps, made)
		}
		return value, steps, nil
	}
}

// dbosBatch is [behest.batch] for DBOS.
func dbosBatch(dbos *client, workflow string) error {
	return atOnce(func(int) error {
		done, err := dbos.post(fmt.Sprintf("/%s?steps=%d", workflow, stepsInARun), nil)
		if err != nil {
			return err
		}
		if done.Int() != stepsInARun {
			return fmt.Errorf("a run gave %s, not %d", done.Raw, stepsInARun)
		}
		return nil
	})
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
	if err != nil {
		return err
	}
	if err := b.settle(); err != nil {
		return err
	}
	return atOnce(func(i int) error {
		run, err := b.get("/runs/" + runs[i])
		if err != nil {
			return err
		}
		if run.Get("state").Str != "done" || run.Get("output").String() != output {
			return fmt.Errorf("a run is %s with %s, not done with %s: %s", run.Get("state"), run.Get("output"), output, run.Get("error"))
		}
		return nil
	})
}

// settle waits until no run is under way.
func (b *behest) settle() error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		began := time.Now()
		running, err := b.get("/runs?state=running&limit=1")
		if err != nil {
			return err
		}
		if len(running.Array()) == 0 {
			return nil
		}
		// Asking takes longer as the home grows, and must stay a small share of the work.
		time.Sleep(max(10*time.Millisecond, min(10*time.Since(began), 30*time.Millisecond)))
	}
	return fmt.Errorf("some runs are still under way after %s", patience)
}
