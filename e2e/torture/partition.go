//go:build linux

package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"behest/internal/record/entry"
)

// aimFor is how long a fault waits for the moment that it aims at.
const aimFor = 5 * time.Second

// waitsForLock counts a node's sessions that wait for a lock.
const waitsForLock = `SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND wait_event_type = 'Lock'`

// parting is a node that is, or is about to be, parted from the database. Its clients and the witness stay within reach.
type parting struct {
	*probe
	partition
	victim *node
	// parted is the victim's process, and other that of a node which is not parted.
	parted, other *process
	lost          loss
	since         time.Time
	// failedBefore is how many requests the victim had failed until then.
	failedBefore int64
}

// prepareParting chooses so that nine turns give each node each kind of loss.
func (t *torture) prepareParting(ctx context.Context, turn int, task string) (*parting, error) {
	probe, err := t.openProbe(ctx, task)
	if err != nil {
		return nil, err
	}
	victim := t.nodes[turn%3]
	lost := []loss{bothWays, inbound, outbound}[(turn+turn/3)%3]
	return &parting{
		probe:     probe,
		partition: between(victim.host, lost, databaseSide...),
		victim:    victim,
		parted:    victim.current.Load(),
		other:     t.nodes[(turn+1)%3].current.Load(),
		lost:      lost,
	}, nil
}

func (p *parting) part() error {
	p.note("%s is parted from the database, and loses %s", p.victim.host.name, p.lost)
	p.failedBefore = p.parted.failed.Load()
	p.since = time.Now()
	return p.begin()
}

// outlast keeps the node parted until it is unready and meanwhile has returned. It reports whether any request was cut.
func (p *parting) outlast(ctx context.Context, meanwhile func()) (cut bool, err error) {
	var watching sync.WaitGroup
	watching.Go(func() {
		p.expectUnready(ctx, p.since, p.victim)
		p.parted.shunned.Store(true)
	})
	meanwhile()
	watching.Wait()
	p.calling.Wait()
	cut = p.parted.failed.Load() > p.failedBefore
	if err := p.heal(); err != nil {
		return false, err
	}
	p.expectReady(ctx, p.victim)
	return cut, nil
}

// holdUp begins an administrator's transaction with a statement that takes a lock. To close the connection lets go.
func (t *torture) holdUp(ctx context.Context, statement string) (*pgx.Conn, error) {
	conn, err := t.cluster.primary.connect(ctx, "behest")
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, `BEGIN; `+statement); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// partWithLock parts a node in a transaction that has a run's lock, and revokes that run through another.
func (t *torture) partWithLock(ctx context.Context, turn int) (bool, error) {
	p, err := t.prepareParting(ctx, turn, "agent.yaml")
	if err != nil {
		return false, err
	}
	locked, err := p.partAsItLocks(ctx)
	if err != nil {
		return false, err
	}
	if !locked {
		return false, p.heal()
	}
	cut, err := p.outlast(ctx, func() {
		t.expect(ctx, revokedInTime, p.victim, p.since, func() bool { return p.revokeThrough(ctx, p.other) })
	})
	if err != nil {
		return false, err
	}
	ref := p.pay(ctx, p.parted, "charge")
	p.calling.Wait()
	if t.witness.receipt(ref) != 0 {
		t.findings.add(afterRevocation, "%s paid %s, whose run was revoked while it was parted", p.victim.host.name, ref)
	}
	return cut, nil
}

// partAsItLocks keeps the run's lock until the node has a request for it waiting in the server, and reports whether the node then got it.
func (p *parting) partAsItLocks(ctx context.Context) (bool, error) {
	tree := entry.TreeOf(p.run)
	holder, err := p.holdUp(ctx, `SELECT FROM trees WHERE id = '`+tree+`' FOR NO KEY UPDATE`)
	if err != nil {
		return false, err
	}
	defer holder.Close(ctx)
	p.pay(ctx, p.parted, "charge")
	pause(ctx, 500*time.Millisecond)
	// A node passes over a row that is locked, but must wait for the table. If this cannot be had, the fault will miss.
	_, _ = holder.Exec(ctx, `SET LOCAL lock_timeout = '500ms'; SAVEPOINT row; LOCK TABLE trees IN EXCLUSIVE MODE`)
	p.cluster.primary.awaitRows(ctx, aimFor, waitsForLock, p.victim.host.name)
	pause(ctx, 200*time.Millisecond)
	if err := p.part(); err != nil {
		return false, err
	}
	if err := holder.Close(ctx); err != nil {
		return false, err
	}
	const holds = `SELECT count(*) FROM trees JOIN pg_stat_activity ON xmax = backend_xid WHERE id = $1 AND application_name = $2`
	return p.cluster.primary.awaitRows(ctx, time.Second, holds, tree, p.victim.host.name), nil
}

// interruptCommit calls interrupt while a node's commit waits in the trigger of files/pause.sql.
// It reports whether that commit then took place.
func (p *probe) interruptCommit(ctx context.Context, n *node, interrupt func() error) (bool, error) {
	holder, err := p.holdUp(ctx, `SELECT pg_advisory_xact_lock(77, hashtext('`+n.host.name+`'))`)
	if err != nil {
		return false, err
	}
	defer holder.Close(ctx)
	p.pay(ctx, n.current.Load(), "charge")
	const waiting = `SELECT max(backend_xid::text::bigint) FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE application_name = $1 AND locktype = 'advisory' AND classid = 77 AND NOT granted`
	var transaction int64
	poll(ctx, aimFor, func() bool {
		transaction = p.cluster.primary.count(ctx, waiting, n.host.name)
		return transaction != 0
	})
	if err := interrupt(); err != nil {
		return false, err
	}
	if err := holder.Close(ctx); err != nil {
		return false, err
	}
	const committed = `SELECT count(*) WHERE txid_status($1) = 'committed'`
	return transaction != 0 && p.cluster.primary.awaitRows(ctx, aimFor, committed, transaction), nil
}

// partInCommit parts a node that has sent a commit, and not had the answer.
func (t *torture) partInCommit(ctx context.Context, turn int) (bool, error) {
	p, err := t.prepareParting(ctx, turn, "agent.yaml")
	if err != nil {
		return false, err
	}
	committed, err := p.interruptCommit(ctx, p.victim, p.part)
	if err != nil {
		return false, err
	}
	if !committed {
		return false, p.heal()
	}
	return p.outlast(ctx, func() {})
}

// partWithLease parts a node as it renews a token, and has another make a call that needs one.
func (t *torture) partWithLease(ctx context.Context, turn int) (bool, error) {
	p, err := t.prepareParting(ctx, turn, "reader.yaml")
	if err != nil {
		return false, err
	}
	pause(ctx, tokenLife)
	parted := make(chan error, 1)
	t.vault.onToken.Store(new(func() { parted <- p.part() }))
	p.calling.Go(func() { p.call(ctx, p.parted, vaultOp, object{}) })
	poll(ctx, aimFor, func() bool { return len(parted) > 0 })
	unused := t.vault.onToken.Swap(nil)
	if unused != nil {
		return false, nil
	}
	if err := <-parted; err != nil {
		return false, err
	}
	const leases = `SELECT count(*) FROM turns WHERE name = 'login vault'`
	held := t.cluster.primary.count(ctx, leases) > 0
	cut, err := p.outlast(ctx, func() {
		t.expect(ctx, leaseInTime, p.victim, p.since, func() bool {
			return p.call(ctx, p.other, vaultOp, object{}).Get("result._meta.behest/status.state").Str == "done"
		})
	})
	return held && cut, err
}

// restartBouncer kills PgBouncer while a commit is on its way through.
func (t *torture) restartBouncer(ctx context.Context, _ int) (bool, error) {
	p, err := t.openProbe(ctx, "agent.yaml")
	if err != nil {
		return false, err
	}
	behind := t.nodes[0]
	committed, err := p.interruptCommit(ctx, behind, func() error {
		t.cluster.bouncer.stop()
		return nil
	})
	if err != nil {
		return false, err
	}
	if err := t.cluster.startBouncer(ctx); err != nil {
		return false, err
	}
	t.expectReady(ctx, behind)
	return committed, nil
}

// strandedFor outlasts a call's deadline and the settling of its doubt. TCP would send its request again soon after.
const strandedFor = 6 * time.Second

// partFromWitness leaves requests in a node's sockets, where they must not stay until the way is open again.
// At first only the witness's answers are lost, so that connections open just as the node's own packets begin to be.
func (t *torture) partFromWitness(ctx context.Context, turn int) (bool, error) {
	p, err := t.openProbe(ctx, "agent.yaml")
	if err != nil {
		return false, err
	}
	n := t.nodes[turn%3]
	l := n.current.Load()
	// The node's brokers must be running, and its MCP session open.
	p.pay(ctx, l, "charge")
	p.pay(ctx, l, "post")
	p.calling.Wait()

	answers := between(n.host, inbound, witnessHost)
	requests := between(n.host, outbound, witnessHost)
	if err := answers.begin(); err != nil {
		return false, err
	}
	for range mostWires {
		p.pay(ctx, l, "wire")
		p.pay(ctx, l, "post")
	}
	pause(ctx, 600*time.Millisecond)
	if err := errors.Join(requests.begin(), answers.heal()); err != nil {
		return false, err
	}
	t.note("%s is parted from the witness", n.host.name)
	stranded := poll(ctx, 2*time.Second, func() bool { return hasUnsent(l.child.Pid, witnessHost) })
	if !stranded {
		return false, requests.heal()
	}
	pause(ctx, strandedFor)
	if err := requests.heal(); err != nil {
		return false, err
	}
	if t.mutant != "" {
		pause(ctx, 2*strandedFor) // No later fault keeps the run going until TCP tries again.
	}
	return true, nil
}
