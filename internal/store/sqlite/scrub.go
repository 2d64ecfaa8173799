package sqlite

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// secure_delete overwrites a row that is deleted. But a deletion also moves the rows beside it, and SQLite may
// leave copies of those in the unused middle of a page, where they would outlast their own deletion.
// So the pages that a deletion wrote are found in the write-ahead log, and that part of each is zeroed.

// The layout of the log and of a page is in https://sqlite.org/fileformat2.html.
const (
	logHeader, frameHeader = 32, 24
	// tableLeaf is the first byte of a page that holds rows. Pages with no type begin with the number
	// of another page, which cannot be taken for that in a file of fewer than untypedPages.
	tableLeaf    = 13
	untypedPages = tableLeaf << 24
	leafHeader   = 8
)

// scrubber knows how far the log has been read, and the pages that are yet to be zeroed.
type scrubber struct {
	// salt changes each time that the log starts again.
	salt    [8]byte
	offset  int64
	pending []int64
}

// unusedPart gives the bytes between a leaf's list of rows and the rows themselves, or nil for any other page.
func unusedPart(page []byte) []byte {
	if len(page) < leafHeader || page[0] != tableLeaf {
		return nil
	}
	start := leafHeader + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}

func holdsLeftovers(page []byte) bool {
	return slices.ContainsFunc(unusedPart(page), func(b byte) bool { return b != 0 })
}

// readLog notes the pages with leftovers among those written since it last read. SQLite holds no lock on this file.
func (s *scrubber) readLog(path string, pageSize int64) error {
	log, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	var header [logHeader]byte
	if _, err := log.ReadAt(header[:], 0); err != nil {
		return unlessEnd(err)
	}
	if salt := [8]byte(header[16:24]); salt != s.salt || s.offset == 0 {
		s.salt = salt
		s.offset = logHeader
	}
	frame := make([]byte, frameHeader+pageSize)
	for at := s.offset; ; {
		if _, err := log.ReadAt(frame, at); err != nil {
			return unlessEnd(err)
		}
		if [8]byte(frame[8:16]) != s.salt {
			return nil
		}
		if holdsLeftovers(frame[frameHeader:]) {
			s.pending = append(s.pending, int64(binary.BigEndian.Uint32(frame)))
		}
		at += int64(len(frame))
		// Frames that follow the last commit will be written over, and must be read again then.
		if commits := binary.BigEndian.Uint32(frame[4:]) != 0; commits {
			s.offset = at
		}
	}
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// scrub zeroes the leftovers in the pages that the log holds. What it cannot do now, the next call does.
func (c *keepingConn) scrub() error {
	p, err := c.pages()
	if err != nil || p.total/p.each >= untypedPages {
		return err
	}
	s := &c.disk.scrubber
	if err := s.readLog(c.disk.path+"-wal", p.each); err != nil {
		return err
	}
	if len(s.pending) == 0 {
		return nil
	}
	if err := c.disk.borrow(int64(len(s.pending)) * p.each); err != nil {
		return err
	}
	tx, err := c.fullConn.BeginTx(context.Background(), driver.TxOptions{})
	if err != nil {
		return err
	}
	for _, number := range s.pending {
		if err := c.scrubPage(number); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.pending = nil
	return nil
}

// scrubPage reads a page afresh, since it may have changed or gone since the log had it.
func (c *keepingConn) scrubPage(number int64) error {
	ctx := context.Background()
	args := []driver.NamedValue{{Ordinal: 1, Value: number}}
	rows, err := c.QueryContext(ctx, `SELECT data FROM sqlite_dbpage WHERE pgno = $1`, args)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 1)
	readErr := unlessEnd(rows.Next(row))
	stored, _ := row[0].([]byte)
	page := slices.Clone(stored)
	if err := errors.Join(readErr, rows.Close()); err != nil || !holdsLeftovers(page) {
		return err
	}
	clear(unusedPart(page))
	args = append(args, driver.NamedValue{Ordinal: 2, Value: page})
	_, err = c.fullConn.ExecContext(ctx, `UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1`, args)
	return err
}
