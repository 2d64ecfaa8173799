package driver

import (
	"time"

	"behest/internal/store/jobs"
)

const (
	// MaxGroup bounds the transactions that share one commit.
	MaxGroup = 256
	// MaxGroupBytes bounds their [Size] together.
	MaxGroupBytes = 256 << 10
	// statementSize is what a statement counts for, beside its arguments.
	statementSize = 128
)

// Key names the lock that a transaction has alone: a tree's, or one of those who work apart. At most one is set.
// Transactions with neither share one lock.
type Key struct{ Tree, Apart string }

// ReleasesEarly reports whether the lock may pass on before the commit. The home's and that of one who works
// apart may not, so that whoever comes next can take their rows from the readers.
func (k Key) ReleasesEarly() bool { return k.Tree != HomeTree && k.Apart == "" }

// Transaction is a function that is ready to be run and committed.
type Transaction struct {
	Key
	// Run makes its statements. If that fails, none of them may be committed.
	Run func(Session) error
	// Urgent puts it ahead of all that wait, and has it committed at once.
	Urgent bool
	// Arrived is when it began to wait for its locks.
	Arrived time.Time
	// Linger is how long a commit may be put off for the transactions that wait to follow this one.
	Linger time.Duration
	Held   Held
}

// Held is a transaction's locks within this process: that of its [Key], and the home's.
type Held interface {
	// Wanted reports whether another transaction waits for that of the key.
	Wanted() bool
	// Urged reports whether an urgent one does, or one on the home's tree waits for this one to end.
	Urged() bool
	// Release lets the next one run, which may then share this one's commit. It does nothing a second time.
	Release()
}

// GroupTime is how long a group may gather. That is longer where commits are slow, or they would take most of the time.
func (t *Transaction) GroupTime(lastCommit time.Duration) time.Duration {
	return min(max(t.Linger, lastCommit), 10*t.Linger)
}

// Size is about how many bytes a statement with these arguments writes.
func Size(args []any) int {
	size := statementSize
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			size += len(arg)
		case []byte:
			size += len(arg)
		}
	}
	return size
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
	Busy                 bool
}

// HeadColumns are the columns of the table trees that a [Head] holds.
const HeadColumns = `head, hash, tag, due, alarm, requests, busy, unheard, key`

// Fields gives the variables into which to scan [HeadColumns].
func (h *Head) Fields() []any {
	return []any{&h.Seq, &h.Hash, &h.Tag, &h.Due, &h.Alarm, &h.Requests, &h.Busy, &h.Unheard, &h.Key}
}
