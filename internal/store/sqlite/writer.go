package sqlite

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// Locks are taken in one order, after those of package store:
//
//  1. The lock on shared rows. A transaction keeps it from its first query of one, until its statements are in a batch.
//  2. The writer's. It is held only for SQLite's own work, never while a transaction's function runs, and is handed on
//     in the order of arrival. A tree has one transaction under way at most, so trees take turns.

// writer is the one connection that writes.
type writer struct {
	conn *sql.DB
	jobs *jobs.Queue[*sql.Tx]

	sharedRows driver.Lock

	// lock guards the connection, each batch that is open, and the next four fields.
	lock driver.Lock
	// prepared holds statements by their text, and unprepared those to prepare once the connection is free.
	prepared   map[string]*sql.Stmt
	unprepared []string
	// refusal is the error of the last attempt to begin a batch, which was made at triedAt.
	refusal error
	triedAt time.Time

	// lastCommit is the time.Duration that the last commit took.
	lastCommit atomic.Int64

	// mu lets a transaction begin without the writer. To change open, or its list of trees, takes both locks.
	mu    sync.Mutex
	open  *batch
	cache *cache
}

func newWriter(conn *sql.DB, queue *jobs.Queue[*sql.Tx]) *writer {
	return &writer{conn: conn, jobs: queue, prepared: map[string]*sql.Stmt{}, cache: newCache()}
}

// Write implements [driver.Driver].
func (db *DB) Write(_ context.Context, t *driver.Transaction) error {
	db.writing.RLock()
	defer db.writing.RUnlock()
	if db.closed {
		return driver.Unavailable(driver.ErrClosed)
	}
	s := newSession(db, t)
	followed, result := s.run()
	if t.ReleasesEarly() {
		t.Held.Release()
	}
	if s.awaited == nil {
		return result
	}
	if followed && !s.filled && !t.Urgent && t.ReleasesEarly() {
		s.awaited.awaitOthers(t.GroupTime(time.Duration(db.writer.lastCommit.Load())))
	}
	if err := s.awaited.commitNow(t.Urgent); err != nil {
		return err
	}
	return result
}

// cachedFor gives the cache, and the open batch if that holds changes to a tree.
func (w *writer) cachedFor(tree string) (*cache, *batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cache.isFull() {
		w.cache = newCache()
	}
	if w.open != nil && w.open.trees[tree] {
		return w.cache, w.open
	}
	return w.cache, nil
}

// batchFor gives an open batch that has room for a session, and holds no unfinished work of another.
func (w *writer) batchFor(s *session) (*batch, error) {
	if w.open != nil && w.open.borrower != s {
		w.open.dropBorrower()
	}
	if w.open != nil && !w.open.hasRoomFor(s.size) {
		w.open.commit()
	}
	if w.open != nil {
		return w.open, nil
	}
	// An attempt on a locked file is slow, so all that were waiting as it began share its failure.
	if w.refusal != nil && w.triedAt.After(s.transaction.Arrived) {
		return nil, w.refusal
	}
	w.triedAt = time.Now()
	inner, err := w.conn.Begin()
	w.refusal = err
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = newBatch(w, inner)
	return w.open, nil
}

// forget is told that the open batch has ended, and whether the cache may no longer be true.
func (w *writer) forget(outdated bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = nil
	if outdated {
		w.cache = newCache()
	}
}

func (w *writer) prepareStatements() {
	for _, query := range w.unprepared {
		w.prepared[query], _ = w.conn.Prepare(query) // Running it gives the error again.
	}
	w.unprepared = nil
}
