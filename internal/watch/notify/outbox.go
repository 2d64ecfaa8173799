package notify

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"behest/internal/load"
	"behest/internal/store"
)

const (
	// batch is the most rows that share a turn, and turnTime how long a turn goes on starting new ones.
	batch    = 100
	turnTime = 5 * time.Second
	// slack is what a claim allows beyond its last send, for the database and for other nodes' clocks.
	slack = 10 * time.Second

	// A message is tried maxTries times, which takes about three days. A receiver that fails rests too.
	maxTries   = 84
	maxBackoff = time.Hour
	maxRest    = time.Minute
)

// row is something that a receiver is owed, as the table outbox has it.
type row struct {
	tree       string
	seq, round int64
	// due is zero once nothing more is owed.
	due   int64
	tries int
}

// backoff is 1s after the first failure, and doubles up to most.
func backoff(failures int, most time.Duration) time.Duration {
	return min(time.Second<<min(failures-1, 20), most)
}

// turn is one node's time with one receiver. Until it ends, or its claim does, no other node sends there.
type turn struct {
	receiver *load.Receiver
	claim    int64
	// rows are as they were read, and next holds what has become of the first of them.
	rows, next []row

	failures  int
	problem   string
	rest      time.Time
	abandoned bool
}

// serve sends a receiver all that is due, until something fails.
func (n *Notifier) serve(ctx context.Context, id string) {
	for more := true; more && ctx.Err() == nil && !n.Paused(); {
		config := n.Config()
		t := &turn{receiver: find(config.Notify, id)}
		if t.receiver == nil {
			return
		}
		err := n.write(ctx, func(tx *store.Tx) error { return t.begin(tx, n.Ledger.Now()) })
		if more = err == nil && len(t.rows) > 0; more {
			n.take(ctx, t, config)
			err = n.write(context.WithoutCancel(ctx), func(tx *store.Tx) error { t.end(tx, n.Ledger.Now()); return nil })
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("the outbox could not be written", "receiver", t.receiver.Name, "error", err)
			return
		}
	}
}

func (t *turn) begin(tx *store.Tx, now time.Time) error {
	id := t.receiver.ID
	free, err := store.One(tx, `SELECT failures, problem FROM receivers WHERE id = $1 AND until <= $2`, []any{id, store.Micros(now)}, &t.failures, &t.problem)
	if err != nil || !free {
		return err
	}
	var r row
	err = store.Each(tx, `SELECT tree, seq, round, due, tries FROM outbox WHERE receiver = $1 AND due <= $2 ORDER BY due, seq LIMIT $3`,
		[]any{id, store.Micros(now), batch}, []any{&r.tree, &r.seq, &r.round, &r.due, &r.tries}, func() error { t.rows = append(t.rows, r); return nil })
	if len(t.rows) > 0 {
		t.claim = store.Micros(now.Add(turnTime + t.receiver.Timeout + slack))
		tx.Exec(`UPDATE receivers SET until = $2 WHERE id = $1`, id, t.claim)
	}
	return err
}

func (n *Notifier) take(ctx context.Context, t *turn, config *load.Operator) {
	began := time.Now()
	for _, r := range t.rows {
		if time.Since(began) > turnTime {
			return
		}
		event, next, err := n.compose(ctx, t.receiver, r)
		if event != nil && err == nil {
			if err = n.send(ctx, t.receiver, n.finish(event, config)); err == nil {
				t.failures = 0
			}
		}
		if err == nil {
			next.tries = 0
			t.next = append(t.next, next)
		} else if ctx.Err() == nil {
			t.fail(r, next, n.Scrub(err.Error()), patience(err), n.Ledger.Now())
		}
		if err != nil {
			return
		}
	}
}

// patience is how long a receiver has asked to be left alone.
func patience(err error) time.Duration {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return min(refused.retryAfter, maxBackoff)
	}
	return 0
}

func (t *turn) fail(r, next row, problem string, asked time.Duration, now time.Time) {
	t.failures, t.problem = t.failures+1, problem
	t.rest = now.Add(max(backoff(t.failures, maxRest), asked))
	r.tries++
	r.due = store.Micros(now.Add(backoff(r.tries, maxBackoff)))
	slog.Warn("a notification was not delivered", "receiver", t.receiver.Name, "tries", r.tries, "error", problem)
	if t.abandoned = r.tries >= maxTries; t.abandoned {
		r, r.tries = next, 0
	}
	t.next = append(t.next, r)
}

// end changes only the rows that are still as they were read, since a renewal meanwhile must be looked at again.
func (t *turn) end(tx *store.Tx, now time.Time) {
	id := t.receiver.ID
	for i, next := range t.next {
		was := t.rows[i]
		if next.due == 0 {
			tx.Exec(`DELETE FROM outbox WHERE receiver = $1 AND tree = $2 AND seq = $3 AND due = $4`, id, was.tree, was.seq, was.due)
		} else {
			tx.Exec(`UPDATE outbox SET round = $5, tries = $6, due = CASE WHEN due = $4 THEN $7 ELSE due END WHERE receiver = $1 AND tree = $2 AND seq = $3`,
				id, was.tree, was.seq, was.due, next.round, next.tries, next.due)
		}
	}
	tx.Exec(`UPDATE receivers SET until = $3, failures = $4, problem = $5 WHERE id = $1 AND until = $2`, id, t.claim, store.Micros(t.rest), t.failures, t.problem)
	if t.abandoned {
		tx.Exec(`UPDATE receivers SET dropped = $2 WHERE id = $1`, id, store.Micros(now))
	}
}
