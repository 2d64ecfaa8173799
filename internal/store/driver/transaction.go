package driver

import (
	"context"

	"behest/internal/store/jobs"
)

// MaxGroup bounds the transactions that share one commit.
const MaxGroup = 256

// Transaction is a function that waits to be run and committed.
type Transaction struct {
	// Tree names the tree whose lock it needs, or Apart a lock of its own. At most one is set.
	Tree, Apart string
	// Run makes its statements. If that fails, none of them may be committed.
	Run func(Session) error

	err  error
	done chan struct{}
}

// NewTransaction makes one for [Driver.Submit].
func NewTransaction(tree, apart string, run func(Session) error) *Transaction {
	return &Transaction{Tree: tree, Apart: apart, Run: run, done: make(chan struct{})}
}

// Finish gives the transaction its result, which is nil only if it is on disk.
func (t *Transaction) Finish(err error) {
	t.err = err
	close(t.done)
}

// Wait gives the result, once there is one.
func (t *Transaction) Wait() error {
	<-t.done
	return t.err
}

// Send hands work to the goroutine that writes, unless the caller leaves or the database closes first.
func Send[T any](ctx context.Context, queue chan<- T, work T, closing <-chan struct{}) error {
	select {
	case queue <- work:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-closing:
		return Unavailable(ErrClosed)
	}
}

// Scope says whose rows a statement touches, and so which locks it needs.
type Scope int

const (
	// AnyRows promises nothing.
	AnyRows Scope = iota
	// LocalRows are changed only by the transactions of this tree, or of the home's.
	LocalRows
	// SettledRows change only as an entry is added to the home's tree.
	SettledRows
)

// Session runs the statements of one transaction.
type Session interface {
	// Exec may hold a statement back until a query or the commit needs it.
	Exec(scope Scope, query string, args []any) error
	Query(scope Scope, query string, args []any) (Rows, error)
	// Enqueue adds a job if the transaction commits, in that same commit.
	Enqueue(job jobs.Job)
	// CachedHead gives the head of the transaction's own tree if no query is needed. A tree that does not exist has nil.
	CachedHead(tree string) (head *Head, cached bool)
	// KeepHead notes what local statements have made of that head.
	KeepHead(head Head)
	// Generation is the last hash of the home's tree, or empty if no other process can change it.
	Generation() string
}

// Head is what each transaction on a tree needs of the tree's row.
type Head struct {
	Seq  int64
	Hash string
	// Tag authenticates Seq and Hash.
	Tag string
	Marks
	Unheard bool
	// Key is encrypted, and nil once the tree is erased.
	Key []byte
}

// Marks are the columns by which trees are found. To write one is to write its index too.
type Marks struct {
	Due, Alarm, Requests int64
	Busy, Unsealed       bool
}

// HeadColumns are the columns of the table trees that a [Head] holds.
const HeadColumns = `head, hash, tag, due, alarm, requests, busy, unsealed, unheard, key`

// Fields gives the variables into which to scan [HeadColumns].
func (h *Head) Fields() []any {
	return []any{&h.Seq, &h.Hash, &h.Tag, &h.Due, &h.Alarm, &h.Requests, &h.Busy, &h.Unsealed, &h.Unheard, &h.Key}
}
