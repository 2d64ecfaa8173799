//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pastDeadline outlasts a call's timeout, the skew that nodes allow and a verify's settle time.
	pastDeadline = 6 * time.Second
	// pastSilence outlasts the time after which the others take a node for dead.
	pastSilence = 13 * time.Second
)

// torment deals the faults, until there have been enough kills and the load has done enough.
// The other faults come at fixed intervals of kills, so that even a short run has each.
func (t *trial) torment(ctx context.Context) error {
	rounds := 2 * t.kills
	if t.mutant == "" { // A mutant may be too broken ever to do enough.
		rounds += 200
	}
	for round, turn := 0, 0; len(t.counts.lacking(t.options)) > 0 && round < rounds; round++ {
		d := roll(t.seed, "fault", round)
		turn += 1 + d.IntN(2) // Of three nodes, not the one that is only just starting.
		n := t.nodes[turn%len(t.nodes)]
		l, err := t.up(ctx, n)
		if err != nil {
			return err
		}
		switch shared := t.postgres != nil; {
		case (round+t.freezeEvery-3)%t.freezeEvery == 0:
			t.freeze(ctx, d, l, round/t.freezeEvery)
		case round%200 == 6 || round%20 == 6 && t.counts.of(fullDisks) == 0:
			err = t.fill(ctx, d, l, d.percent(30))
		case round%100 == 9 && shared:
			err = t.restartDatabase(ctx, d, l)
		case round%200 == 12 && shared && !t.brief:
			t.killAtWork(ctx, d, l)
			t.note("%s stays dead", n.home)
			t.counts.add(absences)
			pause(ctx, pastSilence)
		default:
			err = t.killRound(ctx, d, n, round%12 == 1)
		}
		for _, n := range t.nodes {
			if l := n.life.Load(); l.over.Load() && err == nil {
				<-l.ended
				err = t.start(n)
			}
		}
		if err != nil {
			return err
		} else if round%100 == 99 {
			fmt.Fprintf(t.out, "%5.0fs  %d kills, %d effects\n", time.Since(t.began).Seconds(), t.counts.of(kills), t.counts.of(effects))
		}
	}
	return ctx.Err()
}

// finale deals the last faults, after which no node is started, since a start takes up work that
// would otherwise be found stuck. A lone node has to get over a full disk, and a fleet over the loss of a node.
func (t *trial) finale(ctx context.Context) error {
	for _, n := range t.nodes {
		if _, err := t.up(ctx, n); err != nil {
			return err
		}
	}
	d, l := roll(t.seed, "finale"), t.nodes[0].life.Load()
	if t.postgres == nil {
		return t.fill(ctx, d, l, false)
	}
	t.killAtWork(ctx, d, l)
	return nil
}

// killRound kills a node, now and then with all the others, or again as it takes up what it had left.
func (t *trial) killRound(ctx context.Context, d dice, n *node, again bool) error {
	if t.killAtWork(ctx, d, n.life.Load()); d.percent(5) {
		for _, other := range t.nodes {
			t.kill(other.life.Load())
		}
	}
	if !again {
		return nil
	} else if err := t.start(n); err != nil {
		return err
	}
	// Start-up takes what it takes on this machine, and its last part is the one that writes.
	l, half := n.life.Load(), time.Duration(t.startUp.Load()/2)
	await(ctx, half+d.upTo(half), l.serves)
	t.kill(l)
	return nil
}

// killAtWork waits until a node has answered a few calls, and kills it in the course of another.
func (t *trial) killAtWork(ctx context.Context, d dice, l *life) {
	calls := 1 + d.Int64N(6)
	await(ctx, 5*time.Second, func() bool { return l.served.Load() >= calls || l.over.Load() })
	pause(ctx, d.upTo(20*time.Millisecond))
	await(ctx, time.Second, func() bool { return l.busy.Load() > 0 || l.over.Load() })
	t.kill(l)
}

func (t *trial) kill(l *life) {
	busy, started := l.busy.Load() > 0, l.url.Load() != nil
	if !l.kill() {
		return
	}
	t.note("killed %d", l.process.Pid)
	if t.counts.add(kills); !started {
		t.counts.add(killsAtStart)
	} else if busy {
		t.counts.add(killsAtWork)
	}
}

// freeze stops a node just as a call connects to the witness, which is the worst moment if the call is its own.
func (t *trial) freeze(ctx context.Context, d dice, l *life, nth int) {
	length := []time.Duration{pastDeadline, time.Second, pastSilence, time.Second}[nth%4]
	if t.brief {
		length = time.Second
	} else if t.postgres == nil {
		length = min(length, pastDeadline/2) // Nobody takes over, so only the deadline matters.
	}
	t.witness.onConnection.Store(new(l.freeze))
	if !await(ctx, 5*time.Second, l.frozen.Load) && t.witness.onConnection.Swap(nil) != nil {
		l.freeze()
	}
	t.note("froze %d for %s", l.process.Pid, length)
	t.counts.add(freezes)
	pause(ctx, length)
	l.wake()
	// It has time to do harm with what it believed.
	pause(ctx, 300*time.Millisecond+d.upTo(500*time.Millisecond))
}

// restartDatabase stops PostgreSQL with no checkpoint, under load.
func (t *trial) restartDatabase(ctx context.Context, d dice, l *life) error {
	defer t.outage("the database stops")()
	await(ctx, time.Second, func() bool { return l.busy.Load() > 0 })
	if err := t.postgres.Crash(); err != nil {
		return err
	}
	t.counts.add(restarts)
	if pause(ctx, d.upTo(time.Second)); !t.brief && d.percent(25) {
		pause(ctx, pastDeadline) // Longer than a write waits for it.
	}
	return t.postgres.Up()
}

// outage marks a time in which a node may fail to start.
func (t *trial) outage(what string) (end func()) {
	t.note("%s", what)
	t.outages.Add(1)
	return func() { t.outages.Add(1); t.note("the database is back") }
}

// fill keeps the database's disk full until a client has been refused for it, and a while longer.
// A mutant is spared, since one that ignores a failed commit would leave no ledger to check.
func (t *trial) fill(ctx context.Context, d dice, l *life, kill bool) (err error) {
	if t.mutant != "" {
		return nil
	}
	defer t.outage("the disk is full")()
	refused, pids := t.refused.Load(), []int{l.process.Pid}
	if t.disk.mounted() {
		err = t.disk.shrink(d.Uint64N(8))
	} else {
		if t.postgres != nil {
			pids, err = backends(ctx, t.postgres.URL)
		}
		err = errors.Join(err, limitFiles(d.Uint64N(1<<16), pids...))
	}
	if err != nil {
		return err
	}
	if await(ctx, 20*time.Second, func() bool { return t.refused.Load() > refused }) {
		t.counts.add(fullDisks)
	}
	if pause(ctx, 200*time.Millisecond+d.upTo(time.Second)); kill {
		t.kill(l)
	}
	if t.disk.mounted() {
		err = t.disk.resize(roomy)
	} else if t.postgres == nil && !l.over.Load() {
		err = limitFiles(unix.RLIM_INFINITY, pids...)
	}
	if t.postgres == nil || err != nil {
		return err
	}
	// PostgreSQL gives up if it cannot write its log, and a limit stays with its processes.
	if _, down := backends(ctx, t.postgres.URL); down != nil || !t.disk.mounted() {
		_ = t.postgres.Crash()
		return t.postgres.Up()
	}
	return nil
}
