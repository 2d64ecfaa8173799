//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"io"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// GuardMemory keeps other processes of this account from tracing this one, and from reading
// its memory, environment and descriptors. It also leaves no core dump.
func GuardMemory() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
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
