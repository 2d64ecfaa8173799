//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A handover collects the descriptors that bubblewrap inherits, by the numbers that it will see,
// and what is left to do once it has built the sandbox. The first failure stays in err.
type handover struct {
	bwrap  bwrap
	user   user
	stage  stage
	finish finish
	files  []*os.File
	err    error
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

// bind has bubblewrap show a real path of the host's at target.
func (h *handover) bind(o *options, source, target string, a access) {
	if h.err != nil {
		return
	}
	held, err := h.hold(source, a)
	if err != nil {
		h.err = err
		return
	}
	flag := "--ro-bind"
	if a == write {
		flag = "--bind"
	}
	o.add(flag, held.Name(), target)
	h.finish.bound = append(h.finish.bound, binding{source: held, target: target})
}

// hold opens a real path, under a name by which bubblewrap can reach it.
func (h *handover) hold(path string, a access) (*os.File, error) {
	if !h.user.standIn {
		return openPath(unix.AT_FDCWD, path)
	}
	if err := h.stage.enter(); err != nil {
		return nil, err
	}
	f, err := openPath(unix.AT_FDCWD, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return h.stage.mountMapped(f, a)
}

// bindOwn is bind for reading a path that Behest itself chose.
func (h *handover) bindOwn(o *options, path, target string) {
	source, err := filepath.EvalSymlinks(path)
	h.err = cmp.Or(h.err, err)
	h.bind(o, source, target, read)
}

func (h *handover) close() {
	closeAll(h.files)
	h.finish.close()
}
