package sqlite

import (
	"fmt"
	"strings"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// cheapResend is the time below which a session does not mind sending its statements again.
const cheapResend = 500 * time.Microsecond

// session is one transaction. Its statements wait until its function has succeeded, and then join a batch together.
// A query that must see them, or what others have yet to commit, borrows the writer for that query alone.
type session struct {
	db          *DB
	writer      *writer
	transaction *driver.Transaction
	cache       *cache
	// awaited is the last batch whose changes it has made or seen, or nil. It fails if that does.
	awaited *batch
	// filled means that it has left no room in that batch.
	filled bool

	statements []statement
	size       int
	ownJobs    []jobs.Job
	// head is what local statements have made of its tree's head, or nil.
	head *driver.Head
	// changesShared means that a statement is not local, and changesTrees that such a one may change a tree's row.
	changesShared, changesTrees bool

	holdsShared bool
	// borrowed means that it has been a borrower.
	borrowed bool
	// giveBack, unless nil, releases the writer at keepUntil.
	giveBack  *time.Timer
	keepUntil time.Time
}

type statement struct {
	query string
	args  []any
}

func newSession(db *DB, t *driver.Transaction) *session {
	s := &session{db: db, writer: db.writer, transaction: t}
	s.cache, s.awaited = db.writer.cachedFor(t.Tree)
	return s
}

// run calls the function and hands its statements to a batch. Followed means that another waits for one of its locks.
func (s *session) run() (followed bool, result error) {
	defer s.releaseShared()
	defer s.withdraw()
	result = s.transaction.Run(s)
	if result == nil {
		result = s.finish()
	}
	if result != nil {
		s.cache.keepHead(s.transaction.Tree, nil)
	}
	return s.transaction.Held.Wanted() || s.holdsShared && s.writer.sharedRows.Waiting() > 0, result
}

func (s *session) finish() error {
	if len(s.statements) > 0 || len(s.ownJobs) > 0 {
		if err := s.borrow(s.needsShared(driver.LocalRows), s.join); err != nil {
			return driver.Unavailable(err)
		}
	}
	switch {
	case s.changesTrees:
		s.cache.keepHead(s.transaction.Tree, nil)
	case s.head != nil:
		s.cache.keepHead(s.transaction.Tree, s.head)
	}
	return nil
}

func (s *session) join(b *batch) error {
	if err := b.send(s, s.changesShared); err != nil {
		return err
	}
	if err := b.admitBorrower(); err != nil {
		return err
	}
	s.awaited = b
	s.filled = !b.hasRoomFor(1)
	s.borrowed = false
	s.keepUntil = time.Time{}
	return nil
}

// withdraw leaves nothing in a batch that the session has not joined.
func (s *session) withdraw() {
	if !s.borrowed {
		return
	}
	s.takeWriter()
	defer s.writer.lock.Release()
	if b := s.writer.open; b != nil && b.borrower == s {
		b.dropBorrower()
	}
}

// borrow calls use with the writer's lock and, if shared is set, takes the lock on shared rows first.
func (s *session) borrow(shared bool, use func(*batch) error) error {
	if shared && !s.holdsShared {
		s.stopKeepingWriter()
		s.writer.sharedRows.Wait(s.transaction.Urgent)
		s.holdsShared = true
	}
	s.takeWriter()
	defer s.releaseWriter()
	b, err := s.writer.batchFor(s)
	if err != nil {
		return err
	}
	if s.awaited != nil && s.awaited.failure() != nil {
		b.dropBorrower()
		return s.awaited.err
	}
	if b.members > 0 {
		s.awaited = b
	}
	if err := use(b); err != nil {
		b.failBorrower(err)
		return err
	}
	return nil
}

func (s *session) releaseShared() {
	if s.holdsShared {
		s.writer.sharedRows.Release()
	}
}

func (s *session) takeWriter() {
	if !s.keptWriter() {
		s.writer.lock.Wait(s.transaction.Urgent)
	}
}

// releaseWriter lets a session that had to send many statements again keep the writer for as long as that took.
// One with many queries would otherwise, beside others, take time with the square of its length.
func (s *session) releaseWriter() {
	left := time.Until(s.keepUntil)
	if left <= 0 {
		s.writer.lock.Release()
		return
	}
	s.giveBack = time.AfterFunc(left, s.writer.lock.Release)
}

// keptWriter reports whether the session still has the writer's lock from its last query, and must now release that itself.
func (s *session) keptWriter() bool {
	timer := s.giveBack
	s.giveBack = nil
	return timer != nil && timer.Stop()
}

func (s *session) stopKeepingWriter() {
	if s.keptWriter() {
		s.writer.lock.Release()
	}
}

// ownsTree reports whether it is on a tree other than the home's. Any other has no rows that the readers can answer for.
func (s *session) ownsTree() bool {
	return s.transaction.Tree != "" && s.transaction.Tree != driver.HomeTree
}

// outdatesCache reports whether it may change the head of another tree, or a settled row.
func (s *session) outdatesCache() bool {
	return s.changesTrees || !s.ownsTree() && s.transaction.Apart == ""
}

func (s *session) Exec(scope driver.Scope, query string, args []any) error {
	s.statements = append(s.statements, statement{query, args})
	s.size += driver.Size(args)
	if scope != driver.LocalRows {
		s.changesShared = true
		s.changesTrees = s.changesTrees || strings.Contains(query, "trees")
	}
	return nil
}

func (s *session) Query(scope driver.Scope, query string, args []any) (driver.Rows, error) {
	switch {
	case !strings.HasPrefix(query, "SELECT"):
		return s.queryThatWrites(scope, query, args)
	case s.ownsTree() && scope == driver.SettledRows:
		return s.querySettled(query, args)
	case s.ownsTree() && scope == driver.LocalRows && len(s.statements) == 0:
		return s.queryCommitted(query, args)
	}
	rows := &bufferedRows{}
	err := s.borrow(s.needsShared(scope), func(b *batch) (err error) {
		if err := s.sendEarly(b); err != nil {
			return err
		}
		rows.values, err = b.query(query, args)
		return err
	})
	return rows, err
}

// needsShared reports whether a statement of some scope, sent after all that came before it, needs the lock on shared rows.
func (s *session) needsShared(scope driver.Scope) bool {
	return s.transaction.Apart == "" && (s.changesShared || scope == driver.AnyRows)
}

// queryThatWrites counts the query among the statements, so that it is made again if they are.
func (s *session) queryThatWrites(scope driver.Scope, query string, args []any) (driver.Rows, error) {
	rows := &bufferedRows{}
	err := s.borrow(s.needsShared(scope), func(b *batch) (err error) {
		if err := s.sendEarly(b); err != nil {
			return err
		}
		if err := b.save(); err != nil {
			return err
		}
		b.sent++
		rows.values, err = b.query(query, args)
		return err
	})
	if err != nil {
		return nil, err
	}
	return rows, s.Exec(scope, query, args)
}

// sendEarly lets the transaction write while it may yet fail.
func (s *session) sendEarly(b *batch) error {
	again := s.borrowed && b.borrower != s
	s.borrowed = true
	began := time.Now()
	err := b.send(s, true)
	if took := time.Since(began); again && took > cheapResend {
		s.keepUntil = time.Now().Add(took)
	}
	return err
}

// queryCommitted has a reader answer, once the tree's earlier transactions are on disk. The rows may be many.
func (s *session) queryCommitted(query string, args []any) (driver.Rows, error) {
	if s.awaited != nil {
		s.stopKeepingWriter()
		if err := s.awaited.commitNow(s.transaction.Urgent); err != nil {
			return nil, err
		}
	}
	return s.db.Query(query, args...)
}

func (s *session) querySettled(query string, args []any) (driver.Rows, error) {
	key := fmt.Sprintf("%s %#v", query, args)
	if values, cached := s.cache.answer(key); cached {
		return &bufferedRows{values: values}, nil
	}
	values, err := readAll(s.db.read(query, args))
	if err != nil {
		return nil, err
	}
	s.cache.keepAnswer(key, values)
	return &bufferedRows{values: values}, nil
}

func (s *session) Enqueue(job jobs.Job) { s.ownJobs = append(s.ownJobs, job) }

func (s *session) CachedHead(tree string) (*driver.Head, bool) {
	if tree != s.transaction.Tree || s.changesTrees {
		return nil, false
	}
	head := s.head
	if head == nil {
		head = s.cache.head(tree)
	}
	return head, head != nil
}

func (s *session) KeepHead(head driver.Head) { s.head = &head }

// Generation is empty, since the one process knows of every change.
func (s *session) Generation() string { return "" }
