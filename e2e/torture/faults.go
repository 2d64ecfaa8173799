//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pastDeadline outlasts a call's timeout, the skew that nodes allow and a verify's settle time.
	pastDeadline = 6 * time.Second
	// pastSilence outlasts the time after which the others take a node for dead.
	pastSilence = 13 * time.Second
)

// injectFaults deals the faults, until there have been enough kills and the load has done enough.
// The other faults come at fixed intervals of kills, so that even a short run has each.
func (t *torture) injectFaults(ctx context.Context) error {
	rounds := 2 * t.kills
	if t.mutant == "" { // A mutant may be too broken ever to do enough.
		rounds += 200
	}
	next := 0
	for round := range rounds {
		if len(t.counts.lacking(t.options)) == 0 {
			break
		}
		d := roll(t.seed, "fault", round)
		next += 1 + d.IntN(2) // Of three nodes, not the one that is only just starting.
		if err := t.fault(ctx, d, t.nodes[next%len(t.nodes)], round); err != nil {
			return err
		}
		if err := t.restartEnded(); err != nil {
			return err
		}
		if round%100 == 99 {
			t.printProgress()
		}
	}
	return ctx.Err()
}

// printProgress says how far the run is and, once it has its kills, what it goes on for.
func (t *torture) printProgress() {
	killed := t.counts.of(kills)
	fmt.Fprintf(t.out, "%5.0fs  %d kills, %d effects\n", time.Since(t.began).Seconds(), killed, t.counts.of(effects))
	if killed < t.kills {
		return
	}
	for _, lack := range t.counts.lacking(t.options) {
		fmt.Fprintf(t.out, "        it has %s\n", lack)
	}
}

// fault deals that of one round, once the node serves.
func (t *torture) fault(ctx context.Context, d dice, n *node, round int) error {
	l, err := t.up(ctx, n)
	if err != nil {
		return err
	}
	fleet := t.postgres != nil
	switch {
	case (round+t.freezeEvery-3)%t.freezeEvery == 0:
		t.freeze(ctx, d, l, round/t.freezeEvery)
		return nil
	case round%200 == 6 || round%20 == 6 && t.counts.of(fullDisks) == 0:
		return t.fill(ctx, d, l, d.percent(30))
	case round%100 == 9 && fleet:
		return t.restartDatabase(ctx, d, l)
	case round%200 == 12 && fleet && !t.brief:
		t.killAtWork(ctx, d, l)
		t.note("%s stays dead", n.home)
		t.counts.add(absences)
		pause(ctx, pastSilence)
		return nil
	case round%4 == 0:
		t.killBrokers(ctx, d, l)
		return t.killRound(ctx, d, n, false)
	default:
		return t.killRound(ctx, d, n, round%12 == 1)
	}
}

// restartEnded starts each node whose process is gone, and does not wait for it to serve.
func (t *torture) restartEnded() error {
	for _, n := range t.nodes {
		l := n.current.Load()
		if !l.over.Load() {
			continue
		}
		<-l.ended
		if err := t.start(n); err != nil {
			return err
		}
	}
	return nil
}

// lastFaults deals the last faults, after which no node is started, since a start takes up work that
// would otherwise be found stuck. A lone node has to get over a full disk, and a fleet over the loss of a node.
// On the network no fault but one starts a node, so none is needed.
func (t *torture) lastFaults(ctx context.Context) error {
	if err := t.allUp(ctx); err != nil {
		return err
	}
	d := roll(t.seed, "finale")
	l := t.nodes[0].current.Load()
	switch t.database {
	case sqlite:
		return t.fill(ctx, d, l, false)
	case postgres:
		t.killAtWork(ctx, d, l)
	}
	return nil
}

// killRound kills a node, now and then with all the others, or again as it takes up what it had left.
func (t *torture) killRound(ctx context.Context, d dice, n *node, again bool) error {
	t.killAtWork(ctx, d, n.current.Load())
	if d.percent(5) {
		for _, other := range t.nodes {
			t.kill(other.current.Load())
		}
	}
	if !again {
		return nil
	}
	if err := t.start(n); err != nil {
		return err
	}
	// Start-up takes what it takes on this machine, and its last part is the one that writes.
	l := n.current.Load()
	half := time.Duration(t.startUp.Load() / 2)
	await(ctx, half+d.upTo(half), l.serves)
	t.kill(l)
	return nil
}

// killAtWork waits until a node has answered a few calls, and kills it in the course of another.
func (t *torture) killAtWork(ctx context.Context, d dice, l *process) {
	calls := 1 + d.Int64N(6)
	await(ctx, 5*time.Second, func() bool { return l.served.Load() >= calls || l.over.Load() })
	pause(ctx, d.upTo(20*time.Millisecond))
	await(ctx, time.Second, func() bool { return l.busy.Load() > 0 || l.over.Load() })
	t.kill(l)
}

func (t *torture) kill(l *process) {
	busy := l.busy.Load() > 0
	started := l.url.Load() != nil
	wasRunning := l.kill()
	if !wasRunning {
		return
	}
	t.note("killed %d", l.child.Pid)
	t.counts.add(kills)
	if !started {
		t.counts.add(killsAtStart)
	} else if busy {
		t.counts.add(killsAtWork)
	}
}

// freeze stops a node just as a call connects to the witness, which is the worst moment if the call is its own.
func (t *torture) freeze(ctx context.Context, d dice, l *process, nth int) {
	length := []time.Duration{pastDeadline, time.Second, pastSilence, time.Second}[nth%4]
	if t.brief {
		length = time.Second
	} else if t.postgres == nil {
		length = min(length, pastDeadline/2) // Nobody takes over, so only the deadline matters.
	}
	var brokers []*os.Process
	if nth%3 != 2 {
		brokers = l.brokers()
	}
	t.witness.onConnection.Store(new(func() { l.freeze(brokers) }))
	await(ctx, 5*time.Second, l.frozen.Load)
	// If no call has connected, the node is frozen all the same.
	unused := t.witness.onConnection.Swap(nil)
	if unused != nil {
		l.freeze(brokers)
	}
	t.note("froze %d for %s", l.child.Pid, length)
	t.counts.add(freezes)
	pause(ctx, length)
	l.wake(brokers)
	// The node gets time to act on what it knew before it was frozen.
	pause(ctx, 300*time.Millisecond+d.upTo(500*time.Millisecond))
}

// restartDatabase stops PostgreSQL with no checkpoint, under load.
func (t *torture) restartDatabase(ctx context.Context, d dice, l *process) error {
	defer t.outage("the database stops")()
	await(ctx, time.Second, func() bool { return l.busy.Load() > 0 })
	if err := t.postgres.Crash(); err != nil {
		return err
	}
	t.counts.add(restarts)
	pause(ctx, d.upTo(time.Second))
	if !t.brief && d.percent(25) {
		pause(ctx, pastDeadline) // Longer than a write waits for it.
	}
	return t.postgres.Up()
}

// outage marks a time in which a node may fail to start.
func (t *torture) outage(what string) (end func()) {
	t.note("%s", what)
	t.outages.Add(1)
	return func() {
		t.outages.Add(1)
		t.note("the database is back")
	}
}

// fill keeps the database's disk full until a client has been refused for it, and a while longer.
// A mutant is spared, since one that ignores a failed commit would leave no ledger to check.
func (t *torture) fill(ctx context.Context, d dice, l *process, kill bool) error {
	if t.mutant != "" {
		return nil
	}
	defer t.outage("the disk is full")()
	refused := t.refused.Load()
	if err := t.takeSpace(ctx, d, l); err != nil {
		return err
	}
	felt := await(ctx, 20*time.Second, func() bool { return t.refused.Load() > refused })
	if felt {
		t.counts.add(fullDisks)
	}
	pause(ctx, 200*time.Millisecond+d.upTo(time.Second))
	if kill {
		t.kill(l)
	}
	return t.restoreSpace(ctx, l)
}

func (t *torture) takeSpace(ctx context.Context, d dice, l *process) error {
	if t.disk.mounted() {
		return t.disk.shrink(d.Uint64N(8))
	}
	size := d.Uint64N(1 << 16)
	if t.postgres == nil {
		return limitFiles(size, l.child.Pid)
	}
	pids, err := backends(ctx, t.postgres.URL)
	if err != nil {
		return err
	}
	return limitFiles(size, pids...)
}

func (t *torture) restoreSpace(ctx context.Context, l *process) error {
	if t.disk.mounted() {
		if err := t.disk.resize(roomy); err != nil {
			return err
		}
	} else if t.postgres == nil && !l.over.Load() {
		return limitFiles(unix.RLIM_INFINITY, l.child.Pid)
	}
	if t.postgres == nil {
		return nil
	}
	// PostgreSQL gives up if it cannot write its log, and a limit stays with its processes.
	_, down := backends(ctx, t.postgres.URL)
	if down != nil || !t.disk.mounted() {
		_ = t.postgres.Crash()
		return t.postgres.Up()
	}
	return nil
}
