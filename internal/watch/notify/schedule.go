package notify

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/store"
	"behest/internal/store/jobs"
)

// horizon is how far ahead a delivery is given a job. A later one gets it from a sweep,
// so that reminders and warnings which are days away do not pile jobs up.
const horizon = 2 * jobs.SweepEvery

// untilNextTry gives how long it is until a receiver is both free and owed something, and whether that is within the horizon.
func untilNextTry(q store.Querier, receiver string, now time.Time) (wait time.Duration, soon bool, err error) {
	const query = `SELECT until, (SELECT min(due) FROM outbox WHERE receiver = $1) FROM receivers WHERE id = $1`
	var free int64
	var due sql.NullInt64
	if _, err := store.One(q, query, []any{receiver}, &free, &due); err != nil {
		return 0, false, err
	}
	if !due.Valid {
		return 0, false, nil
	}
	wait = max(time.UnixMicro(max(free, due.Int64)).Sub(now), 0)
	return wait, wait <= horizon, nil
}

// scheduleNextTry belongs in each transaction that adds to a receiver's outbox.
func scheduleNextTry(tx *index.Tx, receiver string, now time.Time) error {
	wait, soon, err := untilNextTry(tx, receiver, now)
	if err != nil {
		return err
	}
	if soon {
		tx.DeliverAfter(receiver, wait)
	}
	return nil
}

// sweep gathers, and gives a job to each receiver whose next try is near. It may have one already, which does no harm.
func (n *Notifier) sweep(ctx context.Context) error {
	if n.parts.Paused() {
		return nil
	}
	// What is already owed goes even if the feed cannot be read.
	return errors.Join(n.scheduleAll(ctx), n.gather(ctx))
}

func (n *Notifier) scheduleAll(ctx context.Context) error {
	owed, err := store.Strings(n.parts.Outbox, `SELECT id FROM receivers WHERE EXISTS (SELECT 1 FROM outbox WHERE receiver = id)`)
	if err != nil || len(owed) == 0 {
		return err
	}
	return n.parts.Outbox.Write(ctx, func(tx *index.Tx) error {
		for _, receiver := range owed {
			if err := scheduleNextTry(tx, receiver, n.parts.Ledger.Now()); err != nil {
				return err
			}
		}
		return nil
	})
}
