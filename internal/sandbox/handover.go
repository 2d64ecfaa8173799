//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A handover collects the descriptors that bubblewrap inherits. Each method gives the number
// that bubblewrap will see, and the first failure stays in err.
type handover struct {
	user  user
	stage stage
	files []*os.File
	err   error
}

func (h *handover) add(f *os.File, err error) string {
	if err != nil {
		h.err = cmp.Or(h.err, err)
		return ""
	}
	h.files = append(h.files, f)
	return strconv.Itoa(2 + len(h.files))
}

// data hands over bytes that never touch a disk.
func (h *handover) data(content []byte) string {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return h.add(nil, os.NewSyscallError("memfd_create", err))
	}
	f := os.NewFile(uintptr(fd), "sandbox")
	_, err = f.WriteAt(content, 0)
	h.err = cmp.Or(h.err, err)
	return h.add(f, nil)
}

// path hands over a real path. It follows no link, so that one made since the path was checked
// cannot put something else in its place.
func (h *handover) path(path string, a access) string {
	if h.err != nil {
		return ""
	}
	if h.user.standIn {
		if err := h.stage.enter(); err != nil {
			return h.add(nil, err)
		}
	}
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	if err != nil {
		return h.add(nil, &fs.PathError{Op: "open", Path: path, Err: err})
	}
	f := os.NewFile(uintptr(fd), path)
	if !h.user.standIn {
		return h.add(f, nil)
	}
	defer f.Close()
	return h.add(h.stage.mountMapped(f, a))
}

// resolved hands over, for reading, a path that Behest itself chose.
func (h *handover) resolved(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return h.add(nil, err)
	}
	return h.path(target, read)
}

func (h *handover) close() { closeAll(h.files) }
