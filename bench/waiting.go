package main

import (
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"behest/bench/figure"
)

const (
	waitingRuns = 100_000
	// watchFor is long enough to take in the server's sweep, which it makes once a minute.
	watchFor = 63 * time.Second
)

// awaiting waits for a signal, and has a timer set for when it gives up.
const awaiting = limits + `
steps:
  approved: {signal: approved, timeout: 12h}
  pay:
    needs: approved
    call: {op: bank.transfer, args: {iban: DE02120300000000202051, amount: 123.45, currency: EUR, memo: Invoice 1}}`

// waiting watches a server that has just issued many runs, which all wait, beside one that has none.
func waiting(r *rig) ([]figure.Comparison, error) {
	full, err := r.behest(stdioBank())
	if err != nil {
		return nil, err
	}
	n := r.size(waitingRuns)
	if err := full.issueMany(awaiting, n); err != nil {
		return nil, err
	}
	if _, err := full.entries(); err != nil {
		return nil, err
	}
	// The statistics count new entries at the next sweep, which is work left from issuing them.
	if _, err := full.get("/stats"); err != nil {
		return nil, err
	}
	empty, err := r.behest(stdioBank())
	if err != nil {
		return nil, err
	}
	if _, err := empty.get("/runs"); err != nil {
		return nil, err
	}

	memory := []figure.Series{{Name: "Behest"}, {Name: "An idle server"}}
	cpu := []figure.Series{memory[0], memory[1]}
	span := r.span(watchFor) / time.Duration(r.rounds)
	var used [2]time.Duration
	// The first round lets the servers come to rest.
	for round, last := 0, time.Now(); round <= r.rounds; round++ {
		select {
		case <-time.After(span):
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		}
		for i, b := range []*behest{full, empty} {
			mb, err := resident(b.pid)
			total, cpuErr := cpuTime(b.pid)
			if err = errors.Join(err, cpuErr); err != nil {
				return nil, err
			}
			share := 100 * (total - used[i]).Seconds() / time.Since(last).Seconds()
			if used[i] = total; round > 0 {
				memory[i].Rounds, cpu[i].Rounds = append(memory[i].Rounds, mb), append(cpu[i].Rounds, share)
				log.Printf("waiting, round %d, %s: %.1f MB, %.2f%% of a core", round, memory[i].Name, mb, share)
			}
		}
		last = time.Now()
	}

	listed, err := full.get(fmt.Sprint("/runs?state=waiting&limit=", min(n, waitingRuns)))
	if found := len(listed.Array()); err == nil && found != min(n, waitingRuns) {
		err = fmt.Errorf("only %d of %d runs are waiting", found, n)
	}
	measure := figure.Number(float64(n)) + " waiting runs"
	return []figure.Comparison{
		{Measure: "Memory, " + measure, Unit: "MB", Ours: memory[0], Beside: memory[1], Target: figure.Target{Kind: figure.Excess, Bound: 50}},
		{Measure: "Idle CPU, " + measure, Unit: "%", Ours: cpu[0], Beside: cpu[1], Target: figure.Target{Kind: figure.Ceiling, Bound: 3}},
	}, err
}

// issueMany issues a workflow n times, and waits until every run has ended or waits.
func (b *behest) issueMany(task string, n int) error {
	began := time.Now()
	var issued atomic.Int64
	_, err := together(crowd, func(int) error {
		if issued.Add(1) > int64(n) {
			return errEnough
		}
		_, err := b.issue(task, false)
		return err
	})
	if err == nil {
		err = b.settle()
	}
	used, _ := cpuTime(b.pid)
	log.Printf("issued %d runs in %s; the server has used %s of CPU", n, time.Since(began).Round(time.Millisecond), used.Round(time.Millisecond))
	return err
}
