package notify

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/store"
	"behest/internal/store/jobs"
)

const (
	// maxBatch is the most rows that share a claim, and batchTime how long a batch goes on starting new ones.
	maxBatch  = 100
	batchTime = 5 * time.Second
	// slack is what a claim allows beyond its last send, for the database and for other nodes' clocks.
	slack = 10 * time.Second
	// jobTime is how long one run of a job goes on starting new batches.
	jobTime = time.Minute

	// A message is tried maxTries times, which takes about three days. A receiver that fails rests too.
	maxTries   = 84
	maxBackoff = time.Hour
	maxRest    = time.Minute
)

// row is something that a receiver is owed, as the table outbox has it.
type row struct {
	tree string
	// round counts the messages sent about a request, or is the last expiry that was warned of.
	seq, round int64
	// due is zero once nothing more is owed.
	due   int64
	tries int
}

// backoff is 1s after the first failure, and doubles up to most.
func backoff(failures int, most time.Duration) time.Duration {
	return min(time.Second<<min(failures-1, 20), most)
}

// Deliver does a [jobs.Deliver]. It sends a receiver all that is due, in order, until something fails, and has River run the job
// again for the next try. A job that finds the receiver claimed or resting ends, since the one that made it so goes on.
func (n *Notifier) Deliver(ctx context.Context, id string) error {
	began := time.Now()
	for ctx.Err() == nil && time.Since(began) < jobTime {
		cfg := n.parts.Config()
		receiver := find(cfg.Notify, id)
		if receiver == nil || n.parts.Paused() {
			return nil
		}
		b := &batch{receiver: receiver}
		if err := n.parts.Outbox.Write(ctx, func(tx *index.Tx) error { return b.claim(tx, n.parts.Ledger.Now()) }); err != nil {
			return cannotWrite(ctx, receiver, err)
		}
		if !b.free {
			return nil
		}
		if len(b.rows) == 0 {
			break
		}
		n.sendBatch(ctx, b, cfg)
		err := n.parts.Outbox.Write(context.WithoutCancel(ctx), func(tx *index.Tx) error {
			b.release(tx, n.parts.Ledger.Now())
			return nil
		})
		if err != nil {
			return cannotWrite(ctx, receiver, err)
		}
		if !b.restUntil.IsZero() {
			break
		}
	}
	wait, soon, err := untilNextTry(n.parts.Outbox, id, n.parts.Ledger.Now())
	if err != nil || !soon {
		return err
	}
	return jobs.RetryAfter(wait)
}

// cannotWrite logs an error, and gives it back for River to try the job again.
func cannotWrite(ctx context.Context, r *config.Receiver, err error) error {
	if ctx.Err() == nil {
		slog.Error("the outbox could not be written", "receiver", r.Name, "error", err)
	}
	return err
}

// batch is some rows that one node sends to one receiver. Until it is released, or its claim runs out, no other sends there.
type batch struct {
	receiver *config.Receiver
	// free means that the receiver was neither claimed nor resting.
	free         bool
	claimedUntil int64
	// rows are as they were read, and next holds what has become of the first of them.
	rows, next []row

	// failures counts the receiver's in a row, and problem describes the last.
	failures  int
	problem   string
	restUntil time.Time
	// gaveUp means that a message has had its last try.
	gaveUp bool
}

// claim reads the rows that are due, if the receiver is free, and keeps other nodes from it if there are any.
func (b *batch) claim(tx *index.Tx, now time.Time) (err error) {
	id := b.receiver.ID
	const ifFree = `SELECT failures, problem FROM receivers WHERE id = $1 AND until <= $2`
	b.free, err = store.One(tx, ifFree, []any{id, store.Micros(now)}, &b.failures, &b.problem)
	if err != nil || !b.free {
		return err
	}
	const due = `SELECT tree, seq, round, due, tries FROM outbox WHERE receiver = $1 AND due <= $2 ORDER BY due, seq LIMIT $3`
	var r row
	err = store.Each(tx, due, []any{id, store.Micros(now), maxBatch}, []any{&r.tree, &r.seq, &r.round, &r.due, &r.tries}, func() error {
		b.rows = append(b.rows, r)
		return nil
	})
	if err != nil || len(b.rows) == 0 {
		return err
	}
	term := batchTime + b.receiver.Timeout + slack
	b.claimedUntil = store.Micros(now.Add(term))
	tx.Exec(`UPDATE receivers SET until = $2 WHERE id = $1`, id, b.claimedUntil)
	// If this node dies, its own job stays taken, and this one has another node go on.
	tx.DeliverAfter(id, term)
	return nil
}

// sendBatch stops at the first failure.
func (n *Notifier) sendBatch(ctx context.Context, b *batch, cfg *config.Config) {
	began := time.Now()
	for _, owed := range b.rows {
		if time.Since(began) > batchTime {
			return
		}
		next, err := n.sendRow(ctx, b, owed, cfg)
		if err != nil && ctx.Err() != nil {
			return // The server is stopping, which is no failure of the receiver's.
		}
		if err != nil {
			b.fail(owed, next, n.parts.Scrub(err.Error()), retryAfter(err), n.parts.Ledger.Now())
			return
		}
		b.next = append(b.next, next)
	}
}

// sendRow sends the message that a row stands for, if any, and gives what the row becomes once that is over.
func (n *Notifier) sendRow(ctx context.Context, b *batch, owed row, cfg *config.Config) (row, error) {
	event, next, err := n.compose(ctx, b.receiver, owed)
	if err != nil || event == nil {
		return next, err
	}
	if err := n.send(ctx, b.receiver, n.finish(event, cfg)); err != nil {
		return next, err
	}
	b.failures = 0
	return next, nil
}

// retryAfter is how long a receiver has asked to be left alone.
func retryAfter(err error) time.Duration {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return min(refused.retryAfter, maxBackoff)
	}
	return 0
}

// fail has the receiver rest and the row tried later. After its last try the row becomes next, as if it had been sent.
func (b *batch) fail(owed, next row, problem string, asked time.Duration, now time.Time) {
	b.failures++
	b.problem = problem
	b.restUntil = now.Add(max(backoff(b.failures, maxRest), asked))
	owed.tries++
	owed.due = store.Micros(now.Add(backoff(owed.tries, maxBackoff)))
	slog.Warn("a notification was not delivered", "receiver", b.receiver.Name, "tries", owed.tries, "error", problem)
	if owed.tries >= maxTries {
		b.gaveUp = true
		b.next = append(b.next, next)
		return
	}
	b.next = append(b.next, owed)
}

// release records what became of the rows. It keeps the time of one that has changed since it was read,
// since a renewal meanwhile must be looked at again.
func (b *batch) release(tx *index.Tx, now time.Time) {
	const (
		remove = `DELETE FROM outbox WHERE receiver = $1 AND tree = $2 AND seq = $3 AND due = $4`
		update = `UPDATE outbox SET round = $5, tries = $6, due = CASE WHEN due = $4 THEN $7 ELSE due END
			WHERE receiver = $1 AND tree = $2 AND seq = $3`
		unclaim = `UPDATE receivers SET until = $3, failures = $4, problem = $5 WHERE id = $1 AND until = $2`
	)
	id := b.receiver.ID
	for i, next := range b.next {
		was := b.rows[i]
		if next.due == 0 {
			tx.Exec(remove, id, was.tree, was.seq, was.due)
		} else {
			tx.Exec(update, id, was.tree, was.seq, was.due, next.round, next.tries, next.due)
		}
	}
	tx.Exec(unclaim, id, b.claimedUntil, store.Micros(b.restUntil), b.failures, b.problem)
	if b.gaveUp {
		tx.Exec(`UPDATE receivers SET dropped = $2 WHERE id = $1`, id, store.Micros(now))
	}
}
