package store

import (
	"context"
	"fmt"
	"time"
)

// turn is one job's use of a batch. If the job fails, the statements that it queued are dropped. Only
// if some must be sent sooner does it need a savepoint.
type turn struct {
	*batch
	tree string
	// mark is where the job's own statements begin among those pending.
	mark  int
	saved bool
	// foreign means that it has touched rows which are not local.
	foreign bool
}

func (b *batch) run(j *job) {
	t := &turn{batch: b, tree: j.tree, mark: len(b.pending)}
	locked, wrote := b.locked, b.wrote
	j.err = (&Tx{on: t}).run(j.run)
	if j.err == nil && t.foreign && !b.single && len(b.pending) > t.mark {
		// They are sent now, so that an error is known to be this job's.
		j.err = unavailable(t.flush(nil))
	}
	if j.err != nil || t.foreign {
		delete(b.heads, j.tree)
	}
	switch {
	case b.err != nil:
	case j.err != nil:
		if b.pending, b.locked, b.wrote = b.pending[:t.mark], locked, wrote; t.saved {
			ctx, cancel := context.WithTimeout(context.Background(), answerWait)
			defer cancel()
			b.err = b.conn.Conn().PgConn().Exec(ctx, `ROLLBACK TO job; RELEASE job`).Close()
		}
	case t.saved:
		b.queue(`RELEASE job`)
	}
}

// flush sends what is pending. If into is set, it gets the rows of the last statement.
func (t *turn) flush(into *result) error {
	// A lone read of local rows can fail only in a way that fails everyone.
	harmless := into != nil && !t.foreign && len(t.pending) == t.mark+1
	if into != nil {
		t.pending[len(t.pending)-1].Query(into.fill)
	}
	if !t.saved && !t.single && !harmless {
		own := t.pending[t.mark:]
		t.pending = t.pending[:t.mark:t.mark]
		t.queue(`SAVEPOINT job`)
		if t.err = t.send(); t.err != nil {
			return t.err
		}
		t.pending, t.saved = own, true
	}
	err := t.send()
	if t.mark = 0; err != nil && !t.saved {
		t.err = err
	}
	return err
}

func (t *turn) touch(r reach) {
	if r != anyRows {
		return
	}
	if t.foreign, t.wrote = true, true; !t.locked {
		t.queue(lockExclusive, t.space, rowsLock)
		t.locked = true
	}
}

func (t *turn) exec(r reach, query string, args []any) error {
	t.touch(r)
	t.queue(query, args...)
	t.wrote = true
	return nil
}

func (t *turn) query(r reach, query string, args []any) (Rows, error) {
	var key string
	if r == settledRows && t.generation != "" {
		key = fmt.Sprintf("%s %#v", query, args)
	}
	rows, known := t.memory[key]
	if rows.types = t.conn.Conn().TypeMap(); known {
		return &rows, nil
	}
	t.touch(r)
	t.queue(query, args...)
	if err := t.flush(&rows); err != nil {
		return nil, err
	}
	if key != "" {
		t.memory[key] = rows
	}
	return &rows, nil
}

func (t *turn) alarm(tree string, at time.Time) error {
	return t.exec(localRows, `INSERT INTO river_job (kind, args, max_attempts, state, scheduled_at) VALUES ($1, $2, $3, $4, $5)`, append(alarmColumns(tree, at), at))
}
