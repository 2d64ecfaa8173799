package store

import (
	"context"

	"behest/internal/store/driver"
	"behest/internal/store/reserve"
	"behest/internal/store/sqlite"
)

// ErrFull refuses what has to wait for room on SQLite's disk.
var ErrFull = reserve.ErrFull

// Disk is how SQLite's disk stands.
type Disk = reserve.State

// Disk measures SQLite's disk. PostgreSQL's cannot be seen from here.
func (s *Store) Disk() (_ Disk, known bool) {
	if s.file == nil {
		return Disk{}, false
	}
	return s.file.Reserve().State(), true
}

// Room gives [ErrFull] while the disk is too full for new work.
func (s *Store) Room() error { return room(s.file) }

// Room is [Store.Room]. Whatever begins new work asks it before it writes, since any other write may use the reserve.
func (tx *Tx) Room() error { return room(tx.claim.file) }

func room(file *sqlite.DB) error {
	if file == nil {
		return nil
	}
	return file.Reserve().Room()
}

// claim is what one transaction has been promised of SQLite's disk.
type claim struct {
	// file is nil on PostgreSQL.
	file   *sqlite.DB
	urgent bool
	// stored counts the bytes of its statements' values, of which the reserve has admitted some.
	stored, admitted int64
	deletions        []func()
}

// WillDelete comes before a deletion that must leave no copy. It finds room to overwrite so many bytes,
// which SQLite does through its log, or else gives [ErrFull].
func (tx *Tx) WillDelete(bytes int64) error {
	c := tx.claim
	if c.file == nil {
		return nil
	}
	over, err := c.file.WillDelete(bytes)
	if err != nil {
		return err
	}
	c.deletions = append(c.deletions, over)
	return nil
}

// add counts a statement's values, and gives [ErrFull] if they would use the space that is kept for small transactions.
func (c *claim) add(args []any) error {
	if c.file == nil {
		return nil
	}
	for _, arg := range args {
		c.stored += sqlite.SizeOf(arg)
	}
	more := c.stored - c.admitted
	if more <= reserve.Small {
		return nil
	}
	// That space is kept for ending access, and the agent chooses how many children and requests that has to end.
	if c.urgent && c.file.Reserve().Fits(reserve.Copies*c.stored) {
		return nil
	}
	if err := c.file.Reserve().Admit(more); err != nil {
		return err
	}
	c.admitted = c.stored
	return nil
}

// release follows the transaction's commit, or its failure.
func (c *claim) release() {
	if c.admitted > 0 {
		c.file.Reserve().Release(c.admitted)
	}
	for _, over := range c.deletions {
		over()
	}
}

// Tidy keeps the reserve whole, and finds out when a full disk has room again. Call it about once a second.
func (s *Store) Tidy(ctx context.Context) error {
	if s.file == nil {
		return nil
	}
	return driver.Unavailable(s.file.Tidy(ctx))
}

// Shrink gives the space of deleted rows back to SQLite's disk, a little at a time. PostgreSQL reuses it by itself.
func (s *Store) Shrink(ctx context.Context) error {
	if s.file == nil {
		return nil
	}
	return s.file.Shrink(ctx)
}

// Unreturned is the space that [Store.Shrink] cannot give back, since the file was made unable to shrink.
func (s *Store) Unreturned(ctx context.Context) (int64, error) {
	if s.file == nil {
		return 0, nil
	}
	return s.file.Unreturned(ctx)
}

// WriteFailed reports whether the database has failed a write since this was last asked.
func (s *Store) WriteFailed() bool { return s.writeFailed.Swap(false) }

// Snapshot copies a SQLite file, which a server may be using, into an empty one. The copy has no free pages, and can shrink.
func Snapshot(ctx context.Context, path, to string) error { return sqlite.Snapshot(ctx, path, to) }
