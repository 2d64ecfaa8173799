//go:build linux

package main

import (
	"context"
	"net/http"
	"time"
)

// waitingForStandby ends a query about the sessions whose commits wait for the standby.
const waitingForStandby = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep'`

// hang is a time in which the primary cannot reach its standby.
type hang struct {
	*probe
	partition
	since time.Time
	// seen means that a commit was seen to wait or, where none do, that the standby was seen to lag.
	seen bool
}

// hangCommits parts the standby from the primary, and asks each node for a payment.
func (t *torture) hangCommits(ctx context.Context) (*hang, error) {
	p, err := t.openProbe(ctx, "agent.yaml")
	if err != nil {
		return nil, err
	}
	c := t.cluster
	h := &hang{probe: p, partition: between(c.standby.host, bothWays, c.primary.host), since: time.Now()}
	if err := h.begin(); err != nil {
		return nil, err
	}
	t.note("the standby %s is parted from the primary", c.standby.name)
	p.payThroughEach(ctx)
	sign := `SELECT count(*)` + waitingForStandby
	if !c.synchronous {
		sign = `SELECT count(*) FROM pg_stat_replication WHERE flush_lsn < pg_current_wal_flush_lsn()`
	}
	h.seen = c.primary.awaitRows(ctx, aimFor, sign)
	return h, nil
}

// failures counts the requests that got no answer, or were told that the database is away.
func (t *torture) failures() (all int64) {
	for _, n := range t.nodes {
		all += n.current.Load().failed.Load()
	}
	return all
}

// partStandby has commits hang until every node is unready, and then lets them through.
func (t *torture) partStandby(ctx context.Context, _ int) (bool, error) {
	before := t.failures()
	h, err := t.hangCommits(ctx)
	if err != nil {
		return false, err
	}
	t.expectUnready(ctx, h.since, t.nodes...)
	h.calling.Wait()
	if err := h.heal(); err != nil {
		return false, err
	}
	// TCP may wait many seconds before it tries again, which is no fault of the nodes'.
	t.cluster.primary.awaitRows(ctx, patience, `SELECT (count(*) = 0)::int`+waitingForStandby)
	t.expectReady(ctx, t.nodes...)
	return h.seen && t.failures() > before, nil
}

// promote waits for every node to find the new primary.
func (t *torture) promote(ctx context.Context) error {
	if err := t.cluster.promote(ctx); err != nil {
		return err
	}
	t.note("%s is promoted", t.cluster.primary.name)
	t.expectReady(ctx, t.nodes...)
	return nil
}

// failOver stops the primary, promotes the standby, and makes a new one of the old primary.
func (t *torture) failOver(ctx context.Context, p partition) error {
	t.cluster.primary.stop()
	if err := t.promote(ctx); err != nil {
		return err
	}
	return t.replaceStandby(ctx, p)
}

func (t *torture) replaceStandby(ctx context.Context, p partition) error {
	t.cluster.standby.stop()
	if err := p.heal(); err != nil {
		return err
	}
	return t.cluster.addStandby(ctx)
}

func (t *torture) busy() bool {
	for _, n := range t.nodes {
		if n.current.Load().busy.Load() > 0 {
			return true
		}
	}
	return false
}

// killPrimary does so with no warning, while clients wait for answers.
func (t *torture) killPrimary(ctx context.Context, _ int) (bool, error) {
	atWork := await(ctx, aimFor, t.busy)
	return atWork, t.failOver(ctx, nil)
}

// cancelAndFailOver has an administrator free the commits that hang, which shows them on the primary, and then loses that primary.
// A node may read those and pass them on, as docs/fleet.md warns, so clients are given no answers meanwhile. Nothing may be sent on them.
func (t *torture) cancelAndFailOver(ctx context.Context, _ int) (bool, error) {
	h, err := t.hangCommits(ctx)
	if err != nil {
		return false, err
	}
	t.unheard.Add(1)
	var freed int64
	for round := range 20 {
		free := "pg_cancel_backend"
		if round%4 == 3 {
			free = "pg_terminate_backend"
			h.payThroughEach(ctx)
		}
		freed += t.cluster.primary.count(ctx, `SELECT count(`+free+`(pid))`+waitingForStandby)
		pause(ctx, 100*time.Millisecond)
	}
	t.cluster.primary.stop()
	t.unheard.Add(1)
	t.note("%d commits were freed", freed)
	return h.seen && (freed > 0 || !t.cluster.synchronous), t.failOver(ctx, h.partition)
}

// restartAndFailOver restarts the primary while commits hang, which also shows them, and then loses it.
func (t *torture) restartAndFailOver(ctx context.Context, _ int) (bool, error) {
	h, err := t.hangCommits(ctx)
	if err != nil {
		return false, err
	}
	t.cluster.primary.stop()
	if err := t.cluster.startPrimary(ctx); err != nil {
		return false, err
	}
	h.payThroughEach(ctx)
	h.calling.Wait()
	return h.seen, t.failOver(ctx, h.partition)
}

// cutOffPrimary leaves the primary running where nothing reaches it, and promotes the standby at once.
func (t *torture) cutOffPrimary(ctx context.Context, _ int) (bool, error) {
	c := t.cluster
	before := t.failures()
	p := between(c.primary.host, bothWays, append([]host{c.standby.host, bouncerHost}, nodeHosts...)...)
	await(ctx, aimFor, t.busy)
	if err := p.begin(); err != nil {
		return false, err
	}
	t.note("the primary %s is cut off", c.primary.name)
	if err := t.promote(ctx); err != nil {
		return false, err
	}
	return t.failures() > before, t.replaceStandby(ctx, p)
}

// deposePrimary promotes the standby while the primary runs on within every node's reach, and takes itself for the primary still.
func (t *torture) deposePrimary(ctx context.Context, _ int) (bool, error) {
	before := t.failures()
	h, err := t.hangCommits(ctx)
	if err != nil {
		return false, err
	}
	t.expectUnready(ctx, h.since, t.nodes...)
	deposed := t.cluster.primary
	const countEntries = `SELECT count(*) FROM entries`
	entries := deposed.count(ctx, countEntries)
	if err := t.promote(ctx); err != nil {
		return false, err
	}
	cut := t.failures() > before
	if t.findings.of(health) == nil {
		if err := t.expectNewPrimary(ctx, deposed); err != nil {
			return false, err
		}
	}
	if now := deposed.count(ctx, countEntries); now != entries || now == 0 {
		t.findings.add(primaryOnly, "the deposed primary had %d entries, and has %d", entries, now)
	}
	return h.seen && cut, t.replaceStandby(ctx, h.partition)
}

// expectNewPrimary wants every node to show a run that only the new primary has,
// even one that has just started and whose URL names the deposed primary first.
func (t *torture) expectNewPrimary(ctx context.Context, deposed *server) error {
	fresh := t.nodes[1]
	if deposed.host == databaseHosts[1] {
		fresh = t.nodes[2]
	}
	t.kill(fresh.current.Load())
	if err := t.allUp(ctx); err != nil {
		return err
	}
	p, err := t.openProbe(ctx, "agent.yaml")
	if err != nil {
		return err
	}
	for _, n := range t.nodes {
		// A node has several connections that read.
		for range 10 {
			got := t.exchange(ctx, n.current.Load(), t.tokens[operator], "GET /v1/runs/"+p.run, nil)
			if got.answered() && got.status != http.StatusOK {
				t.findings.add(primaryOnly, "%s does not know %s: %s", n.host.name, p.run, got.Raw)
			}
		}
	}
	return nil
}
