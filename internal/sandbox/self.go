//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// GuardMemory keeps other processes of this account from tracing this one, and from reading
// its memory, environment and descriptors. It also leaves no core dump.
func GuardMemory() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// KeepChildrenVisible is for a broker in an [Enclosed] sandbox to call once it has guarded its own memory.
// Its children then cannot guard theirs, which would hide them from the watcher.
func KeepChildrenVisible() error {
	raw, err := bpf.Assemble(slices.Concat(load(numberOffset), visible(), allow))
	if err != nil {
		return err
	}
	rules := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		rules[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	all := &unix.SockFprog{Len: uint16(len(rules)), Filter: &rules[0]}
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(all))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// Restrict is for a child of [Network] to call on itself. From then on it writes no file, starts no
// program, listens on no TCP port, and connects to these TCP ports alone, or to any if there are none.
// Landlock enforces as much of that as the kernel has: files from Linux 5.13, and ports from 6.7.
func Restrict(ports []uint16) error {
	config := landlock.V6.BestEffort()
	if err := config.RestrictPaths(landlock.PathAccess(ll.AccessFSReadFile|ll.AccessFSReadDir, "/")); err != nil {
		return err
	}
	if len(ports) == 0 {
		return landlock.Config{HandledAccessNet: ll.AccessNetBindTCP}.BestEffort().RestrictNet()
	}
	var allowed []landlock.Rule
	for _, port := range ports {
		allowed = append(allowed, landlock.ConnectTCP(port))
	}
	return config.RestrictNet(allowed...)
}

// program opens this process's own program, for a child of u to start.
func (u user) program() (*os.File, error) {
	own, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	if !u.standIn {
		return own, nil
	}
	info, err := own.Stat()
	if err == nil && info.Mode()&0o005 == 0o005 {
		return own, nil
	}
	// The stand-in may not run a file that is root's alone, so it gets a copy.
	defer own.Close()
	fd, err := unix.MemfdCreate("behest", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	copied := os.NewFile(uintptr(fd), "behest")
	defer copied.Close()
	if _, err := io.Copy(copied, own); err != nil {
		return nil, err
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
}
