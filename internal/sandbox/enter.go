//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mountChanges are changes to a sandbox's mounts. Only a process in the user namespace that owns those may make them.
// The account that started bubblewrap may join that namespace, even where AppArmor lets it make none,
// but only by a process of one thread. No Go program is that, so a fork makes the system calls and exits.
type mountChanges struct {
	// moves are pairs of descriptors: a mount, and where it goes.
	moves    [][2]uintptr
	remounts []remountCall
	held     []*os.File
}

// A remountCall is what mount(2) takes to change the mount that is open as dir. Its options end in NUL.
type remountCall struct {
	dir, flags uintptr
	options    *byte
}

// remount takes the file, and closes it with c.
func (c *mountChanges) remount(dir *os.File, flags uintptr, options string) {
	c.held = append(c.held, dir)
	flags |= unix.MS_REMOUNT | unix.MS_NOSUID | unix.MS_NODEV
	c.remounts = append(c.remounts, remountCall{dir: dir.Fd(), flags: flags, options: &append([]byte(options), 0)[0]})
}

// move takes both files, and closes them with c.
func (c *mountChanges) move(from, to *os.File) {
	c.held = append(c.held, from, to)
	c.moves = append(c.moves, [2]uintptr{from.Fd(), to.Fd()})
}

func (c *mountChanges) close() { closeAll(c.held) }

// makeIn makes the changes in the mount namespace at that path.
func (c *mountChanges) makeIn(namespace string) error {
	mounts, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer mounts.Close()
	owner, err := unix.IoctlRetInt(int(mounts.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return os.NewSyscallError("ioctl", err)
	}
	defer unix.Close(owner)
	pid, err := c.start(uintptr(owner), mounts.Fd())
	if err != nil {
		return err
	}
	var status unix.WaitStatus
	for {
		_, err = unix.Wait4(pid, &status, 0, nil)
		if !errors.Is(err, unix.EINTR) {
			break
		}
	}
	switch {
	case err != nil:
		return os.NewSyscallError("wait4", err)
	case status.Signaled():
		return fmt.Errorf("finishing the sandbox's mounts: %s", status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Errorf("finishing the sandbox's mounts: %w", unix.Errno(status.ExitStatus()))
	}
	return nil
}

// start forks with every signal blocked, since Go's handlers cannot run in the fork.
func (c *mountChanges) start(users, mounts uintptr) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^uint64(0)
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, os.NewSyscallError("sigprocmask", err)
	}
	syscall.ForkLock.RLock()
	child, errno := c.fork(users, mounts)
	syscall.ForkLock.RUnlock()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // The same call has just worked.
	if errno != 0 {
		return 0, os.NewSyscallError("fork", errno)
	}
	return int(child), nil
}

// Paths as the kernel takes them.
var (
	emptyPath = [...]byte{0}
	herePath  = [...]byte{'.', 0}
)

// fork returns only in the parent. The child has no runtime, so it must not allocate or grow its stack.
//
//go:nosplit
//go:norace
func (c *mountChanges) fork(users, mounts uintptr) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	inFork(unix.SYS_SETNS, users, unix.CLONE_NEWUSER, 0, 0, 0)
	inFork(unix.SYS_SETNS, mounts, unix.CLONE_NEWNS, 0, 0, 0)
	empty := uintptr(unsafe.Pointer(&emptyPath))
	for _, move := range c.moves {
		inFork(unix.SYS_MOVE_MOUNT, move[0], empty, move[1], empty, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	}
	for _, r := range c.remounts {
		inFork(unix.SYS_FCHDIR, r.dir, 0, 0, 0, 0)
		inFork(unix.SYS_MOUNT, 0, uintptr(unsafe.Pointer(&herePath)), 0, r.flags, uintptr(unsafe.Pointer(r.options)))
	}
	inFork(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0)
	return 0, 0
}

// inFork makes a system call, and exits with its error's number if it fails.
//
//go:nosplit
//go:norace
func inFork(call, a, b, c, d, e uintptr) {
	_, _, errno := syscall.RawSyscall6(call, a, b, c, d, e, 0)
	if errno != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
