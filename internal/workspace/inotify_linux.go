package workspace

import (
	"encoding/binary"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	nameEvents  = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
)

// inotify is the kernel's queue of events. A library would watch by path and read on a goroutine of its own; this watches by
// descriptor, and can be drained by the caller, so that a Sync knows of every write that came before it.
type inotify struct {
	fd     int
	file   *os.File
	conn   syscall.RawConn
	buffer []byte
}

func openInotify() (*inotify, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "inotify")
	conn, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &inotify{fd: fd, file: file, conn: conn, buffer: make([]byte, 64<<10)}, nil
}

func (n *inotify) add(d *dir) (int, error) {
	return unix.InotifyAddWatch(n.fd, procPath(d.fd), writeEvents|nameEvents|unix.IN_ATTRIB|unix.IN_MOVE_SELF|unix.IN_EXCL_UNLINK)
}

// wait returns once there are events, or with an error after close.
func (n *inotify) wait() error {
	return n.conn.Read(func(fd uintptr) bool {
		queued, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		return err != nil || queued > 0
	})
}

// drain gives each event that is queued now, and does not wait for a writer to stop.
func (n *inotify) drain(handle func(event)) error {
	queued, err := unix.IoctlGetInt(n.fd, unix.TIOCINQ)
	if err != nil {
		return err
	}
	for queued > 0 {
		size, err := unix.Read(n.fd, n.buffer)
		if err != nil {
			return err
		}
		queued -= size
		for rest := n.buffer[:size]; len(rest) > 0; {
			mask := binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			handle(event{
				watch:    int(int32(binary.NativeEndian.Uint32(rest))),
				name:     strings.TrimRight(string(rest[unix.SizeofInotifyEvent:end]), "\x00"),
				written:  mask&(writeEvents|nameEvents) != 0,
				moved:    mask&(nameEvents|unix.IN_MOVE_SELF) != 0,
				ended:    mask&unix.IN_IGNORED != 0,
				overflow: mask&unix.IN_Q_OVERFLOW != 0,
			})
			rest = rest[end:]
		}
	}
	return nil
}

func (n *inotify) close() {
	n.file.Close()
}
