package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	blockBytes = 128 << 10
	// A file this large is not written unless the disk has room for it, and spareBytes beside.
	largeBytes = 16 << 20
	spareBytes = 64 << 20
)

var (
	blocks    = sync.Pool{New: func() any { return new([blockBytes]byte) }}
	zeroBlock [blockBytes]byte
)

// sight is what was last seen at a path on one side. It holds for as long as the stamp does.
type sight struct {
	Stamp stamp
	// Content is a link's target or a file's digest. A file that was copied without being read has none, on both sides.
	Content string
	// Racy says that the stamp was so fresh that a later write could have left it as it is.
	Racy bool
}

func (s sight) version() Version {
	st := s.Stamp
	v := Version{Type: st.Type, Time: st.Modified, UID: st.UID, GID: st.GID}
	switch st.Type {
	case File:
		v.Mode = st.Mode
		v.Size = st.Size
		v.Digest = s.Content
	case Folder:
		v.Mode = st.Mode
	case Link:
		v.Target = s.Content
	default:
		return Version{}
	}
	return v
}

func (s sight) unhashed() bool {
	return s.Stamp.Type == File && s.Content == ""
}

const unreadPrefix = "unread-"

// unread stands for a file that could not be read. It is like no other version, and has no content.
func unread(st stamp) sight {
	st.Type = File
	return sight{Stamp: st, Content: fmt.Sprintf("%s%d-%d", unreadPrefix, st.Inode, st.Changed), Racy: true}
}

// see reads name, of which stat has just said st. A file is read no further than its size then.
func (d *dir) see(ctx context.Context, name string, st stamp) (sight, error) {
	now := time.Now()
	switch st.Type {
	case Link:
		target, err := d.readLink(name)
		return sight{Stamp: st, Content: target, Racy: st.racy(now)}, err
	case File:
		f, opened, err := d.openFile(name)
		if err != nil {
			return sight{}, err
		}
		defer f.Close()
		if opened.Size != st.Size {
			opened = st
		}
		digest, err := digestOf(ctx, f, opened.Size, nil)
		return sight{Stamp: opened, Content: digest, Racy: opened.racy(now)}, err
	default:
		return sight{Stamp: st}, nil
	}
}

// current reads what is at name.
func (d *dir) current(ctx context.Context, name string) (Version, error) {
	st, err := d.stat(name)
	if err != nil {
		return Version{}, err
	}
	if st.Type == special {
		return Version{}, fmt.Errorf("%q is a device, a socket or a FIFO", name)
	}
	seen, err := d.see(ctx, name, st)
	return seen.version(), err
}

// digestOf hashes the first size bytes of from. It also writes them to the empty file to, if there is one, with holes for zeros.
func digestOf(ctx context.Context, from io.ReaderAt, size int64, to *os.File) (string, error) {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	sum := sha256.New()
	hole := false
	for offset := int64(0); offset < size; offset += blockBytes {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		data := block[:min(blockBytes, size-offset)]
		_, err := from.ReadAt(data, offset)
		if errors.Is(err, io.EOF) {
			return "", errChanged
		}
		if err != nil {
			return "", err
		}
		sum.Write(data)
		hole = to != nil && bytes.Equal(data, zeroBlock[:len(data)])
		if to == nil || hole {
			continue
		}
		if err := checkRoom(to, offset, size); err != nil {
			return "", err
		}
		if _, err := to.WriteAt(data, offset); err != nil {
			return "", err
		}
	}
	if hole {
		if err := to.Truncate(size); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// checkRoom stops a large file before it takes the last of the disk, which the ledger needs.
func checkRoom(f *os.File, offset, size int64) error {
	if size < largeBytes || offset%(8*blockBytes) != 0 {
		return nil
	}
	free, err := freeBytes(int(f.Fd()))
	if err != nil {
		return err
	}
	if free < spareBytes {
		return syscall.ENOSPC
	}
	return nil
}

// copyVersion fills the empty file to with the content of v, and fails if from does not have it.
func copyVersion(ctx context.Context, to, from *os.File, v Version) error {
	digest, err := digestOf(ctx, from, v.Size, to)
	if err != nil {
		return err
	}
	if digest != v.Digest {
		return errChanged
	}
	return nil
}

// expect fails unless name holds v and nobody is writing to it. A folder must be empty.
func (d *dir) expect(ctx context.Context, name string, v Version) error {
	if v.Type == File {
		f, _, err := openUnchanged(ctx, d, name, v)
		if err != nil {
			return err
		}
		return f.Close()
	}
	st, err := d.stat(name)
	if err != nil {
		return err
	}
	if st.Type != v.Type {
		return errChanged
	}
	seen, err := d.see(ctx, name, st)
	if err != nil {
		return err
	}
	if seen.version().Target != v.Target {
		return errChanged
	}
	if v.Type != Folder {
		return nil
	}
	folder, err := d.sub(name)
	if err != nil {
		return err
	}
	defer folder.close()
	names, err := folder.names()
	if len(names) > 0 {
		return errNotEmpty
	}
	return err
}

// openUnchanged opens a file that holds v and that nobody is writing to.
func openUnchanged(ctx context.Context, d *dir, name string, v Version) (*os.File, stamp, error) {
	f, st, err := d.openFile(name)
	if err != nil {
		return nil, st, err
	}
	err = errBusy
	if !beingWritten(f) {
		err = holds(ctx, f, v)
	}
	if err != nil {
		return nil, st, errors.Join(err, f.Close())
	}
	return f, st, nil
}

func holds(ctx context.Context, f *os.File, v Version) error {
	st, err := statFile(f)
	if err != nil {
		return err
	}
	if !(sight{Stamp: st, Content: v.Digest}).version().Same(v) {
		return errChanged
	}
	digest, err := digestOf(ctx, f, v.Size, nil)
	if err == nil && digest != v.Digest {
		return errChanged
	}
	return err
}
