package postgres

import (
	"context"
	"fmt"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// session is one transaction's use of a batch. If it fails, the statements that it queued are dropped.
// Only if some must be sent sooner does it need a savepoint.
type session struct {
	*batch
	// start is where its own statements begin among those pending.
	start   int
	ownJobs []jobs.Job
	// saved means that it has a savepoint, and touchedAny that it has touched rows which are not local.
	saved, touchedAny bool
}

// run gives a member its own result, and undoes its statements if that is an error.
func (b *batch) run(t *driver.Transaction) error {
	b.single = b.members == 0 && !mayShareCommit(t)
	b.members++
	s := &session{batch: b, start: len(b.pending)}
	wasLocked, hadWritten := b.allRowsLocked, b.wrote
	result := s.attempt(t.Run)
	if result != nil || s.touchedAny {
		b.headKnown = false
	}
	if b.err != nil {
		return result
	}
	if result != nil {
		b.allRowsLocked = wasLocked
		b.wrote = hadWritten
		b.err = s.undo()
		return result
	}
	if s.saved {
		b.queue(`RELEASE job`)
	}
	// Local statements may share their fate with those of later members.
	b.single = b.single && s.touchedAny
	b.enqueued = append(b.enqueued, s.ownJobs...)
	return nil
}

func (s *session) attempt(run func(driver.Session) error) error {
	if err := run(s); err != nil {
		return err
	}
	if s.touchedAny && !s.single && len(s.pending) > s.start {
		// They are sent now, so that an error is known to be this member's.
		return driver.Unavailable(s.sendEarly())
	}
	return nil
}

func (s *session) undo() error {
	s.pending = s.pending[:s.start]
	if !s.saved {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerWait)
	defer cancel()
	return s.conn.Conn().PgConn().Exec(ctx, `ROLLBACK TO job; RELEASE job`).Close()
}

// sendEarly lets the transaction write while it may yet fail.
func (s *session) sendEarly() error {
	if !s.saved && !s.single {
		own := s.pending[s.start:]
		s.pending = s.pending[:s.start:s.start]
		s.queue(`SAVEPOINT job`)
		if err := s.send(); err != nil {
			s.err = err
			return err
		}
		s.pending = own
		s.saved = true
	}
	return s.sendPending()
}

// sendPending sends what is queued. With no savepoint to return to, an error fails the whole batch.
func (s *session) sendPending() error {
	s.start = 0
	err := s.send()
	if err != nil && !s.saved {
		s.err = err
	}
	return err
}

// lockFor queues the lock that a statement needs, if the batch does not have it.
func (s *session) lockFor(scope driver.Scope) {
	if scope != driver.AnyRows {
		return
	}
	s.touchedAny = true
	s.wrote = true
	if !s.allRowsLocked {
		s.queue(lockExclusive, s.db.space, rowsLock)
		s.allRowsLocked = true
	}
}

func (s *session) Exec(scope driver.Scope, query string, args []any) error {
	s.lockFor(scope)
	s.queue(query, args...)
	s.size += driver.Size(args)
	s.wrote = true
	return nil
}

func (s *session) Query(scope driver.Scope, query string, args []any) (driver.Rows, error) {
	if scope != driver.SettledRows || s.generation == "" {
		return s.query(scope, query, args)
	}
	key := fmt.Sprintf("%s %#v", query, args)
	cache := s.db.lanes.settledAt(s.generation)
	if kept, cached := cache.answers.Load(key); cached {
		rows := kept.(bufferedRows)
		rows.types = s.conn.Conn().TypeMap()
		return &rows, nil
	}
	rows, err := s.query(scope, query, args)
	if err != nil {
		return nil, err
	}
	cache.answers.Store(key, *rows)
	cache.count.Add(1)
	return rows, nil
}

func (s *session) query(scope driver.Scope, query string, args []any) (*bufferedRows, error) {
	rows := &bufferedRows{types: s.conn.Conn().TypeMap()}
	s.lockFor(scope)
	s.queue(query, args...).Query(rows.fill)
	// A lone read of local rows needs no savepoint: it can fail only in a way that fails everyone.
	if !s.touchedAny && len(s.pending) == s.start+1 {
		return rows, s.sendPending()
	}
	return rows, s.sendEarly()
}

func (s *session) Enqueue(job jobs.Job) {
	s.ownJobs = append(s.ownJobs, job)
	s.wrote = true
}

func (s *session) CachedHead(tree string) (*driver.Head, bool) {
	if tree != s.key.Tree || s.touchedAny {
		return nil, false
	}
	return s.head, s.headKnown
}

func (s *session) KeepHead(head driver.Head) {
	s.head = &head
	s.headKnown = true
}

func (s *session) Generation() string { return s.generation }
