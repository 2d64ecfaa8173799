package store

import (
	"context"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

const (
	// Skew is how far the clocks of two nodes may differ.
	Skew = jobs.Skew
	// HeartbeatEvery is how often a node must call [Store.Heartbeat].
	HeartbeatEvery = time.Second
	// silentAfter is how long one may fail to, while another does, before it is taken for dead.
	silentAfter = 10 * time.Second
	// maxGap is the longest gap in its own heartbeats over which a node still trusts the silence of others.
	// After a longer one, the database may be what was away.
	maxGap = 5 * time.Second
	// forgetAfter is when a silent node's row is deleted.
	forgetAfter = 7 * 24 * time.Hour
)

// dbNow is the database's clock, the only one that all nodes share.
const dbNow = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

// Presence is what is known of a node.
type Presence int

// A silent node may only be frozen or cut off, and may still send a call before that call's deadline. A gone one has ended.
const (
	Self Presence = iota
	Alive
	Silent
	Gone
)

// Peer is a node that has not been seen to end.
type Peer struct {
	ID       int64
	Presence Presence
	// About is whatever it joined with.
	About string
}

// Node names this use of the database. It is above zero, and never comes again.
func (s *Store) Node() int64 { return s.node }

// Join enters this node among those that share the database. Seat names its machine and home, which the caller
// must hold alone, so that any earlier node there is known to be gone.
func (s *Store) Join(ctx context.Context, seat, about string) error {
	const join = `WITH gone AS (DELETE FROM nodes WHERE id <> $1 AND (seat = $2 OR seen < ` + dbNow + ` - $4))
		INSERT INTO nodes SELECT $1, $2, $3, now, now FROM (SELECT ` + dbNow + ` AS now) clock ON CONFLICT (id) DO UPDATE SET about = $3`
	ctx, cancel := context.WithTimeout(ctx, silentAfter)
	defer cancel()
	_, err := s.shared.Exec(ctx, join, s.node, seat, about, forgetAfter.Microseconds())
	return err
}

// Heartbeat shows that this node is alive, and reports whether it is still entered.
// Once it has failed for five seconds, all that waits for the database fails too.
func (s *Store) Heartbeat(ctx context.Context) (entered bool, err error) {
	const beat = `UPDATE nodes SET seen = now, steady = CASE WHEN now - seen > $2 THEN now ELSE steady END
		FROM (SELECT ` + dbNow + ` AS now) clock WHERE id = $1`
	ctx, cancel := context.WithTimeout(ctx, maxGap)
	defer cancel()
	updated, err := s.shared.Beat(ctx, beat, s.node, maxGap.Microseconds())
	return updated > 0, err
}

// Evict ends the transactions of a node that has fallen silent, and so frees its locks.
func (s *Store) Evict(ctx context.Context, node int64) error { return s.shared.Evict(ctx, node) }

// Standbys says what copies a shared database.
func (s *Store) Standbys(ctx context.Context) (driver.Standbys, error) { return s.shared.Standbys(ctx) }

// Drift is the least by which this machine's clock can be ahead of the database's, or if negative, behind it.
func (s *Store) Drift() (time.Duration, error) {
	var micros int64
	before := time.Now()
	if _, err := One(s, `SELECT `+dbNow, nil, &micros); err != nil {
		return 0, err
	}
	theirs := time.UnixMicro(micros)
	return max(before.Sub(theirs), min(time.Since(theirs), 0)), nil
}

// Leave tells the others that this node will send nothing more.
func (s *Store) Leave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxGap)
	defer cancel()
	_, err := s.shared.Exec(ctx, `DELETE FROM nodes WHERE id = $1`, s.node)
	return err
}

// Peers lists the nodes, this one among them. On SQLite there are none.
func (s *Store) Peers(q Querier) ([]Peer, error) {
	if !s.Shared() {
		return nil, nil
	}
	const list = `SELECT n.id, n.about, coalesce(me.seen - greatest(n.seen, me.steady) > $2, FALSE)
		FROM nodes n LEFT JOIN nodes me ON me.id = $1 ORDER BY n.id`
	var all []Peer
	var p Peer
	var silent bool
	err := Each(q, list, []any{s.node, silentAfter.Microseconds()}, []any{&p.ID, &p.About, &silent}, func() error {
		switch {
		case p.ID == s.node:
			p.Presence = Self
		case silent:
			p.Presence = Silent
		default:
			p.Presence = Alive
		}
		all = append(all, p)
		return nil
	})
	return all, err
}

// OthersRun reports whether any node shows that it is alive, to one that has not joined.
// If some node has done so lately it waits for a few heartbeats, since one that was just killed leaves its row.
func (s *Store) OthersRun(ctx context.Context) (bool, error) {
	if !s.Shared() {
		return false, nil
	}
	const latest = `SELECT coalesce(max(seen), 0) FROM nodes WHERE seen > ` + dbNow + ` - $1`
	args := []any{silentAfter.Microseconds()}
	var before, after int64
	if _, err := One(s, latest, args, &before); err != nil || before == 0 {
		return false, err
	}
	select {
	case <-time.After(3 * HeartbeatEvery):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	_, err := One(s, latest, args, &after)
	return after > before, err
}

// PresenceOf says whether a node still runs. With an error it says that it does, which lets nobody take its work.
func (s *Store) PresenceOf(q Querier, node int64) (Presence, error) {
	if node == s.node {
		return Self, nil
	}
	all, err := s.Peers(q)
	if err != nil {
		return Alive, err
	}
	for _, p := range all {
		if p.ID == node {
			return p.Presence, nil
		}
	}
	return Gone, nil
}
