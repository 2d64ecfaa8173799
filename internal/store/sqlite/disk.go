package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	lite "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"behest/internal/store/reserve"
)

const (
	// keptLog is the length to which the write-ahead log is cut once its pages are in the database.
	keptLog = 4<<20 + 256<<10
	// keptLogWhenFull is that length on a full disk. Small writes reuse it, and no other program can take it.
	keptLogWhenFull = 512 << 10
	// readerWait is how long the writer waits for readers to leave the log, at one try.
	readerWait = 25 * time.Millisecond
)

// disk is the database's files, and the space that is kept for them.
type disk struct {
	path    string
	reserve *reserve.Reserve
	// patience is the writer's ordinary wait for a lock.
	patience time.Duration
	// deleting is the bytes that transactions under way will overwrite. While there are any, each commit is followed by a scrub.
	deleting atomic.Int64
	// scrubber belongs to whoever has the writer's connection.
	scrubber scrubber
}

// openDisk finds room to open the database, whose file must exist.
func openDisk(path string, patience time.Duration) (*disk, error) {
	// SQLite keeps the log beside the file that a link leads to.
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	d := &disk{path: path, reserve: reserve.For(path), patience: patience}
	d.reserve.Lend(0)
	return d, nil
}

// options are those of the writer's connection that concern the files' sizes.
func (d *disk) options() string {
	options := fmt.Sprintf("&_pragma=journal_size_limit(%d)", keptLog)
	if d.fileSize() == 0 {
		// The driver sets pragmas in the order of their names, so this comes before journal_mode writes the first page.
		options += "&_pragma=auto_vacuum(INCREMENTAL)"
	}
	return options
}

// borrow finds room for a write outside any transaction, which gives its bytes back.
func (d *disk) borrow(bytes int64) error {
	if !d.reserve.Fits(bytes) {
		return reserve.ErrFull
	}
	d.reserve.Lend(bytes)
	return nil
}

func (d *disk) fileSize() int64 { return lengthOf(d.path) }
func (d *disk) logSize() int64  { return lengthOf(d.path + "-wal") }

func lengthOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// lacksRoom reports whether SQLite could not lengthen a file. It calls only a full disk that, and a quota an I/O error.
func lacksRoom(err error) bool {
	e, ok := errors.AsType[*lite.Error](err)
	return ok && (e.Code() == codes.SQLITE_FULL || e.Code() == codes.SQLITE_IOERR_WRITE || e.Code() == codes.SQLITE_IOERR_SHMSIZE)
}

// BeginTx gives a transaction that settles with the reserve as it ends.
func (c *keepingConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.fullConn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.usage = &usage{}
	return settlingTx{tx, c}, nil
}

// usage is the bytes of a transaction's values, and the room that has been found for it.
type usage struct{ stored, found int64 }

// beforeWrite finds room for a transaction's statement. It looks at the disk for the first, and then for each few pages.
func (c *keepingConn) beforeWrite(args []driver.NamedValue) {
	u := c.usage
	if u == nil {
		return
	}
	for _, arg := range args {
		u.stored += SizeOf(arg.Value)
	}
	need := reserve.Copies*u.stored + c.disk.deleting.Load()
	if need >= u.found {
		u.found = need + reserve.Small
		c.disk.reserve.Lend(u.found)
	}
}

// SizeOf is about what a statement's argument adds to the database.
func SizeOf(arg any) int64 {
	const number = 8
	switch arg := arg.(type) {
	case string:
		return number + int64(len(arg))
	case []byte:
		return number + int64(len(arg))
	}
	return number
}

// WillDelete gives [reserve.ErrFull] if there is no room to overwrite so many bytes. Otherwise, until over is called,
// each transaction has that room, and its pages are scrubbed.
func (db *DB) WillDelete(bytes int64) (over func(), err error) {
	if !db.disk.reserve.Fits(bytes) {
		return nil, reserve.ErrFull
	}
	bytes = max(bytes, 1)
	db.disk.deleting.Add(bytes)
	return func() { db.disk.deleting.Add(-bytes) }, nil
}

type settlingTx struct {
	inner driver.Tx
	conn  *keepingConn
}

func (tx settlingTx) Commit() error   { return tx.conn.settle(tx.inner.Commit()) }
func (tx settlingTx) Rollback() error { return tx.conn.settle(tx.inner.Rollback()) }

// settle cleans up after a write, takes back what it has borrowed, and passes on its result.
func (c *keepingConn) settle(result error) error {
	c.usage = nil
	if lacksRoom(result) {
		c.disk.reserve.Refused()
	}
	if c.disk.deleting.Load() > 0 {
		_ = c.scrub() // The commit stands. The flush that follows a deletion tries again, and reports the error.
	}
	if c.disk.reserve.Lent() {
		c.takeBack()
	}
	return result
}

// takeBack lets the log start again from its beginning, so that it does not grow into the reserve, and refills that.
func (c *keepingConn) takeBack() {
	// A checkpoint that fails loses nothing, and the next write or tidying tries again.
	if c.disk.logSize() > keptLogWhenFull {
		_, _ = c.emptyLog()
	} else {
		_, _ = c.checkpoint("PASSIVE")
	}
	c.disk.reserve.Refill()
}

// checkpoint copies the log's pages to the database, and reports whether readers let it copy them all.
func (c *keepingConn) checkpoint(mode string) (done bool, err error) {
	pages, err := c.pages()
	if err != nil {
		return false, err
	}
	if growth := pages.total - c.disk.fileSize(); growth > 0 {
		if err := c.disk.borrow(growth); err != nil {
			return false, err
		}
	}
	var blocked, logged, copied int64
	err = c.numbers(`PRAGMA wal_checkpoint(`+mode+`)`, &blocked, &logged, &copied)
	return err == nil && blocked == 0 && copied == logged, err
}

// emptyLog cuts the log to nothing, and reports whether readers let it. It keeps the writer only briefly.
func (c *keepingConn) emptyLog() (done bool, err error) {
	if err := c.waitAtMost(readerWait); err != nil {
		return false, err
	}
	done, err = c.checkpoint("TRUNCATE")
	return done, errors.Join(err, c.waitAtMost(c.disk.patience))
}

func (c *keepingConn) waitAtMost(wait time.Duration) error {
	return c.numbers(fmt.Sprintf(`PRAGMA busy_timeout = %d`, wait.Milliseconds()))
}

// Reserve is the space that is kept for the database.
func (db *DB) Reserve() *reserve.Reserve { return db.disk.reserve }

// Tidy keeps the reserve whole, and finds out when a full disk has room again.
func (db *DB) Tidy(ctx context.Context) error {
	if state := db.disk.reserve.State(); !state.Full && state.Held >= reserve.Size {
		return nil
	}
	return db.withConn(ctx, func(c *keepingConn) error {
		c.takeBack()
		c.disk.reserve.Recover()
		return nil
	})
}

// withConn runs fn on the connection that writes, between two transactions.
func (db *DB) withConn(ctx context.Context, fn func(*keepingConn) error) error {
	conn, err := db.writer.conn.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error { return fn(raw.(*keepingConn)) })
}
