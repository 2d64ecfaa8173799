package main

import (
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

	busy := &watched{name: "Behest", pid: full.pid}
	idle := &watched{name: "An idle server", pid: empty.pid}
	if err := r.watch(busy, idle); err != nil {
		return nil, err
	}

	want := min(n, waitingRuns)
	listed, err := full.get(fmt.Sprint("/runs?state=waiting&limit=", want))
	if err != nil {
		return nil, err
	}
	if found := len(listed.Array()); found != want {
		return nil, fmt.Errorf("only %d of %d runs are waiting", found, n)
	}
	measure := figure.Number(float64(n)) + " waiting runs"
	return []figure.Comparison{
		{
			Measure: "Memory, " + measure,
			Unit:    "MB",
			Ours:    figure.Series{Name: busy.name, Rounds: busy.memory},
			Beside:  figure.Series{Name: idle.name, Rounds: idle.memory},
			Target:  figure.Target{Kind: figure.Excess, Bound: 50},
		},
		{
			Measure: "Idle CPU, " + measure,
			Unit:    "%",
			Ours:    figure.Series{Name: busy.name, Rounds: busy.cpu},
			Beside:  figure.Series{Name: idle.name, Rounds: idle.cpu},
			Target:  figure.Under(3),
		},
	}, nil
}

// watched is a server, with its megabytes and its percentage of a core in each round.
type watched struct {
	name        string
	pid         int
	memory, cpu []float64
	// used is its CPU time when the round began.
	used time.Duration
}

// watch samples the servers after each round. The first round only lets them come to rest.
func (r *rig) watch(servers ...*watched) error {
	span := r.span(watchFor) / time.Duration(r.rounds)
	for round := range r.rounds + 1 {
		began := time.Now()
		select {
		case <-time.After(span):
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
		for _, server := range servers {
			if err := server.sample(round, began); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watched) sample(round int, began time.Time) error {
	mb, err := resident(w.pid)
	if err != nil {
		return err
	}
	used, err := cpuTime(w.pid)
	if err != nil {
		return err
	}
	share := 100 * (used - w.used).Seconds() / time.Since(began).Seconds()
	w.used = used
	if round == 0 {
		return nil
	}
	w.memory = append(w.memory, mb)
	w.cpu = append(w.cpu, share)
	log.Printf("waiting, round %d, %s: %.1f MB, %.2f%% of a core", round, w.name, mb, share)
	return nil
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
	if err != nil {
		return err
	}
	if err := b.settle(); err != nil {
		return err
	}
	used, _ := cpuTime(b.pid)
	log.Printf("issued %d runs in %s; the server has used %s of CPU",
		n, time.Since(began).Round(time.Millisecond), used.Round(time.Millisecond))
	return nil
}
