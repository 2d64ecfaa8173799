package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/reserve"
)

const (
	// shrinkPages is how many pages one transaction cuts from the file. Each may move a page, and change that page's parent.
	shrinkPages = 128
	// MaxRewrite is the most data that a file which cannot shrink may hold, and be rewritten while others wait to write.
	MaxRewrite = 32 << 20
	// maxLog is the length of the write-ahead log past which shrinking waits for readers, so as not to lengthen it.
	maxLog = 2 * keptLog
	// incremental is the value of auto_vacuum in a file that can shrink. Only a new or a rewritten file can be given it.
	incremental = 2
)

var errReader = errors.New("a reader keeps deleted rows in its write-ahead log for now")

// pages is how a database's pages are used, in bytes.
type pages struct {
	each, total, free int64
	shrinks           bool
}

const selectPages = `SELECT page_size, page_count * page_size, freelist_count * page_size, auto_vacuum
	FROM pragma_page_size, pragma_page_count, pragma_freelist_count, pragma_auto_vacuum`

func (p pages) used() int64 { return p.total - p.free }

func (c *keepingConn) pages() (p pages, err error) {
	var mode int64
	err = c.numbers(selectPages, &p.each, &p.total, &p.free, &mode)
	p.shrinks = mode == incremental
	return p, err
}

// Shrink gives the file's free pages back to the disk, a few at a time. A file that was made unable to shrink is
// rewritten if it holds little and there is room, and otherwise keeps its free pages for later writes.
func (db *DB) Shrink(ctx context.Context) error {
	for more := true; more; {
		if db.disk.logSize() > maxLog {
			if err := db.Flush(ctx); err != nil {
				return err
			}
		}
		err := db.withConn(ctx, func(c *keepingConn) (err error) {
			more, err = c.shrinkSome()
			return c.settle(err)
		})
		if err != nil {
			return driver.Unavailable(err)
		}
	}
	return nil
}

func (c *keepingConn) shrinkSome() (more bool, err error) {
	p, err := c.pages()
	if err != nil {
		return false, err
	}
	if !p.shrinks {
		return false, c.rewriteIfSmall(p)
	}
	if p.free == 0 {
		return false, nil
	}
	if err := c.disk.borrow(2 * shrinkPages * p.each); err != nil {
		return false, err
	}
	return p.free > shrinkPages*p.each, c.numbers(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, shrinkPages))
}

func (c *keepingConn) rewriteIfSmall(p pages) error {
	if p.used() > MaxRewrite {
		return nil
	}
	err := c.disk.borrow(p.used() + reserve.Last)
	if errors.Is(err, reserve.ErrFull) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.numbers(`PRAGMA auto_vacuum = INCREMENTAL`); err != nil {
		return err
	}
	if err := c.numbers(`VACUUM`); err != nil {
		return err
	}
	// The file shrinks only as the log is copied to it.
	_, err = c.emptyLog()
	return err
}

// Unreturned is the free space in a file that cannot shrink, which only [Snapshot] leaves out.
func (db *DB) Unreturned(ctx context.Context) (int64, error) {
	p, err := readPages(ctx, db.readers)
	if err != nil || p.shrinks {
		return 0, driver.Unavailable(err)
	}
	return p.free, nil
}

// Flush empties the write-ahead log. While it waits for readers, others can write.
func (db *DB) Flush(ctx context.Context) error {
	db.unflushed.Store(false)
	if err := db.flush(ctx); err != nil {
		db.unflushed.Store(true)
		return driver.Unavailable(err)
	}
	return nil
}

func (db *DB) flush(ctx context.Context) error {
	deadline := time.Now().Add(db.disk.patience)
	for {
		var done bool
		err := db.withConn(ctx, func(c *keepingConn) (err error) {
			if err := c.scrub(); err != nil {
				return c.settle(err)
			}
			done, err = c.emptyLog()
			return c.settle(err)
		})
		if err != nil || done {
			return err
		}
		if time.Now().After(deadline) {
			return errReader
		}
		time.Sleep(4 * readerWait)
	}
}

// FlushOwed implements [driver.Driver].
func (db *DB) FlushOwed() bool { return db.unflushed.Load() }
