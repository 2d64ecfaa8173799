package store

import (
	"time"

	"behest/internal/panics"
	"behest/internal/store/driver"
	"behest/internal/store/jobs"
)

// Tx is a transaction. Its first failed statement fails it for good: SQLite may already
// have rolled back, and a later statement would then commit by itself.
type Tx struct {
	session driver.Session
	held    driver.Held
	err     error
	claim   *claim
}

// guarded wraps fn for a driver, so that a failed statement or a panic is its error whatever it returns.
func guarded(held driver.Held, space *claim, fn func(*Tx) error) func(driver.Session) error {
	return func(session driver.Session) (err error) {
		defer panics.Into(&err)
		tx := &Tx{session: session, held: held, claim: space}
		err = fn(tx)
		if tx.err != nil {
			return driver.Unavailable(tx.err)
		}
		return err
	}
}

// Exec runs a statement, perhaps only later, so its arguments must not change.
// An error fails the whole transaction, and comes back from [Store.Write].
func (tx *Tx) Exec(query string, args ...any) { Scoped{tx, driver.AnyRows}.Exec(query, args...) }

// Query reads inside the transaction.
func (tx *Tx) Query(query string, args ...any) (Rows, error) {
	return Scoped{tx, driver.AnyRows}.Query(query, args...)
}

// Urged reports whether an [Urgent] transaction, or one on the home's tree, waits for this one.
// One that does many things should then leave the rest for later.
func (tx *Tx) Urged() bool { return tx.held.Urged() }

// Enqueue adds a job if the transaction commits, in that same commit.
func (tx *Tx) Enqueue(job jobs.Job) { tx.session.Enqueue(job) }

// Alarm arranges for a tree to be looked at, no earlier than at.
func (tx *Tx) Alarm(tree string, at time.Time) {
	tx.Enqueue(jobs.Job{Args: jobs.Look{Tree: tree}, At: at})
}

// KeepHead must be told of each change that local statements make to the head of the transaction's tree.
func (tx *Tx) KeepHead(head Head) { tx.session.KeepHead(head) }

// Generation is the last hash of the home's tree, which cannot change until a transaction on another tree ends.
// It is empty on SQLite, whose one process knows of every change.
func (tx *Tx) Generation() string { return tx.session.Generation() }

// Local is for rows that only the transactions of this tree, or of the home's, change. It takes no more
// locks, so trees go on side by side. A statement that fails may fail the transactions that share its commit.
func (tx *Tx) Local() Scoped { return Scoped{tx, driver.LocalRows} }

// Settled is for reading rows that change only as an entry is added to the home's tree. A transaction
// on another tree takes no more locks for them, and may be answered from memory.
func Settled(q Querier) Querier {
	if tx, ok := q.(interface{ settled() Scoped }); ok {
		return tx.settled()
	}
	return q
}

// These two are reached through interfaces, so that they are found in a type that embeds a Tx.
func (tx *Tx) settled() Scoped { return Scoped{tx, driver.SettledRows} }
func (tx *Tx) fail(err error)  { tx.err = err }

// Scoped is a transaction, with a promise about the rows that its statements touch.
type Scoped struct {
	tx    *Tx
	scope driver.Scope
}

// Exec is [Tx.Exec].
func (s Scoped) Exec(query string, args ...any) {
	if s.tx.err == nil {
		s.tx.err = s.tx.claim.add(args)
	}
	if s.tx.err == nil {
		s.tx.err = s.tx.session.Exec(s.scope, query, args)
	}
}

// Query is [Tx.Query].
func (s Scoped) Query(query string, args ...any) (Rows, error) {
	if s.tx.err != nil {
		return nil, s.tx.err
	}
	rows, err := s.tx.session.Query(s.scope, query, args)
	if err != nil {
		s.fail(err)
		return nil, err
	}
	return rows, nil
}

func (s Scoped) fail(err error) { s.tx.fail(err) }
