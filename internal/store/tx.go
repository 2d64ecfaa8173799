package store

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"
)

// maxGroup bounds the transactions that share one commit.
const maxGroup = 256

// job is a transaction that waits to run.
type job struct {
	// At most one of tree and apart is set.
	tree, apart string
	run         func(*Tx) error
	ctx         context.Context
	// stuck is when it was first found unable to begin.
	stuck time.Time
	err   error
	done  chan struct{}
}

func (j *job) submit(ctx context.Context, queue chan<- *job, closing <-chan struct{}) error {
	j.ctx, j.done = ctx, make(chan struct{})
	select {
	case queue <- j:
		<-j.done
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	case <-closing:
		return unavailable(errClosed)
	}
}

// reach is whose rows a statement touches.
type reach int

const (
	anyRows reach = iota
	localRows
	settledRows
)

// session is how a database runs one transaction's statements.
type session interface {
	exec(r reach, query string, args []any) error
	query(r reach, query string, args []any) (Rows, error)
	alarm(tree string, at time.Time) error
}

// Tx is a transaction. Its first failed statement dooms it: SQLite may already
// have rolled back, and a later statement would then commit by itself.
type Tx struct {
	on  session
	err error
}

func (tx *Tx) run(fn func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err = fn(tx); tx.err != nil {
		return unavailable(tx.err)
	}
	return err
}

// Exec runs a statement, perhaps only later, so its arguments must not change.
// An error fails the whole transaction, and comes back from [Store.Write].
func (tx *Tx) Exec(query string, args ...any) { Scoped{tx, anyRows}.Exec(query, args...) }

// Query reads inside the transaction.
func (tx *Tx) Query(query string, args ...any) (Rows, error) {
	return Scoped{tx, anyRows}.Query(query, args...)
}

func (tx *Tx) doom(err error) { tx.err = err }

func (tx *Tx) self() *Tx { return tx }

// Local is for rows that only the transactions of this tree, or of the home's, change. It takes no more
// locks, so trees go on side by side. A statement that fails may fail the transactions that share its commit.
func (tx *Tx) Local() Scoped { return Scoped{tx, localRows} }

// Settled is for reading rows that change only as an entry is added to the home's tree. A transaction
// on another tree takes no more locks for them, and may be answered from memory.
func Settled(q Querier) Querier {
	if tx, ok := q.(interface{ self() *Tx }); ok {
		return Scoped{tx.self(), settledRows}
	}
	return q
}

// Scoped is a transaction, with a promise about the rows that its statements touch.
type Scoped struct {
	tx    *Tx
	reach reach
}

// Exec is [Tx.Exec].
func (v Scoped) Exec(query string, args ...any) {
	if v.tx.err == nil {
		v.tx.err = v.tx.on.exec(v.reach, query, args)
	}
}

// Query is [Tx.Query].
func (v Scoped) Query(query string, args ...any) (rows Rows, err error) {
	if v.tx.err == nil {
		rows, v.tx.err = v.tx.on.query(v.reach, query, args)
	}
	return rows, v.tx.err
}

func (v Scoped) doom(err error) { v.tx.err = err }
