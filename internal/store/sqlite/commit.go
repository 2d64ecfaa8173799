package sqlite

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// batch is one of SQLite's transactions, in which a group of the store's are committed.
// Its methods need the writer's lock, but for awaitOthers and commitNow.
type batch struct {
	writer *writer
	tx     *sql.Tx
	began  time.Time
	// bound holds the prepared statements that have been tied to tx.
	bound map[string]*sql.Stmt

	// members counts the transactions whose statements are here to stay. The next three fields are theirs together.
	members  int
	size     int
	trees    map[string]bool
	enqueued []jobs.Job
	// outdatesCache means that a member may have changed rows which the cache holds.
	outdatesCache bool

	// borrower is a session that is not a member, and whose first statements are here, as many as sent.
	// They are taken back as soon as anyone else needs the writer. Saved means that a savepoint comes before them.
	borrower *session
	sent     int
	saved    bool

	// life ends with the batch, and err is then what fails every member.
	life context.Context
	stop context.CancelFunc
	err  error
}

func newBatch(w *writer, tx *sql.Tx) *batch {
	life, stop := context.WithCancel(context.Background())
	return &batch{writer: w, tx: tx, began: time.Now(), bound: map[string]*sql.Stmt{}, trees: map[string]bool{}, life: life, stop: stop}
}

// hasRoomFor holds for a transaction of any size that would be the first.
func (b *batch) hasRoomFor(size int) bool {
	return b.members == 0 || b.members < driver.MaxGroup && b.size+size <= driver.MaxGroupBytes
}

// awaitOthers gives the transactions that follow a member time to join the batch. The last of them commits it.
func (b *batch) awaitOthers(groupTime time.Duration) {
	timer := time.NewTimer(groupTime - time.Since(b.began))
	defer timer.Stop()
	select {
	case <-b.life.Done():
	case <-timer.C:
	}
}

// commitNow commits the batch unless another does so first, and gives the result.
// Those that already wait for the writer may still join it.
func (b *batch) commitNow(urgent bool) error {
	if b.life.Err() != nil {
		return b.err
	}
	if ended := b.writer.lock.Take(b.life, urgent); ended != nil {
		return b.err
	}
	defer b.writer.lock.Release()
	if b.life.Err() == nil {
		b.commit()
	}
	return b.err
}

// failure is nil for a batch that is open, or was committed. It needs no lock.
func (b *batch) failure() error {
	if b.life.Err() == nil {
		return nil
	}
	return b.err
}

func (b *batch) commit() {
	b.dropBorrower()
	if b.life.Err() != nil {
		return
	}
	began := time.Now()
	err := b.writeToDisk()
	b.writer.lastCommit.Store(int64(time.Since(began)))
	b.end(err)
}

func (b *batch) writeToDisk() error {
	inner := b.tx
	defer func() { _ = inner.Rollback() }()
	if err := b.writer.jobs.Insert(context.Background(), inner, b.enqueued); err != nil {
		return err
	}
	return inner.Commit()
}

// abandon rolls the batch back. The cause is nil if it has no members.
func (b *batch) abandon(cause error) {
	_ = b.tx.Rollback() // SQLite may have done so already.
	b.end(cause)
}

func (b *batch) end(err error) {
	b.err = driver.Unavailable(err)
	b.writer.forget(err != nil || b.outdatesCache)
	b.stop()
	b.writer.prepareStatements()
}

// send runs those of a session's statements that are not here yet, and makes it the borrower.
// Unless they are revocable, an error fails every member.
func (b *batch) send(s *session, revocable bool) error {
	b.borrower = s
	unsent := s.statements[b.sent:]
	if len(unsent) == 0 {
		return nil
	}
	if revocable {
		if err := b.save(); err != nil {
			return err
		}
	}
	for _, st := range unsent {
		b.sent++
		if err := b.exec(st.query, st.args...); err != nil {
			return err
		}
	}
	return nil
}

// save lets what the borrower does next be taken back. A savepoint copies each page that changes, so an empty batch does without.
func (b *batch) save() error {
	if b.saved || b.members == 0 {
		return nil
	}
	err := b.exec(`SAVEPOINT job`)
	b.saved = err == nil
	return err
}

// admitBorrower makes the borrower a member.
func (b *batch) admitBorrower() error {
	if b.saved {
		if err := b.exec(`RELEASE job`); err != nil {
			return err
		}
	}
	s := b.borrower
	b.clearBorrower()
	b.members++
	b.size += s.size
	b.enqueued = append(b.enqueued, s.ownJobs...)
	b.outdatesCache = b.outdatesCache || s.outdatesCache()
	b.writer.mu.Lock()
	defer b.writer.mu.Unlock()
	b.trees[s.transaction.Tree] = true
	return nil
}

func (b *batch) clearBorrower() {
	b.borrower = nil
	b.sent = 0
	b.saved = false
}

// dropBorrower takes back the borrower's statements, if there is one. That may end the batch.
func (b *batch) dropBorrower() {
	saved := b.saved
	b.clearBorrower()
	if b.members == 0 {
		b.abandon(nil)
		return
	}
	if !saved {
		return
	}
	err := b.exec(`ROLLBACK TO job`)
	if err == nil {
		err = b.exec(`RELEASE job`)
	}
	if err != nil {
		b.abandon(err)
	}
}

// failBorrower is dropBorrower after one of its statements has failed.
func (b *batch) failBorrower(cause error) {
	if b.members == 0 || b.saved {
		b.dropBorrower()
		return
	}
	// BEGIN fails inside a transaction. If it succeeds, SQLite has rolled this one back, and later members would commit by themselves.
	if b.sent > 0 || b.exec(`BEGIN`) == nil {
		b.abandon(cause)
		return
	}
	b.clearBorrower()
}

func (b *batch) exec(query string, args ...any) error {
	if prepared := b.statement(query); prepared != nil {
		_, err := prepared.Exec(args...)
		return err
	}
	_, err := b.tx.Exec(query, args...)
	return err
}

func (b *batch) query(query string, args []any) ([][]any, error) {
	if prepared := b.statement(query); prepared != nil {
		return readAll(prepared.Query(args...))
	}
	return readAll(b.tx.Query(query, args...))
}

// statement gives a query's prepared statement. If there is none yet, it gives nil and has one made for the next batch.
func (b *batch) statement(query string) *sql.Stmt {
	w := b.writer
	if bound := b.bound[query]; bound != nil {
		return bound
	}
	if prepared := w.prepared[query]; prepared != nil {
		b.bound[query] = b.tx.Stmt(prepared)
		return b.bound[query]
	}
	if !slices.Contains(w.unprepared, query) {
		w.unprepared = append(w.unprepared, query)
	}
	return nil
}
