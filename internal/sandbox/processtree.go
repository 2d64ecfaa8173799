//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A processTree is a sandbox's processes, held by the first: the kernel ends all the others with it.
type processTree struct{ pid, pidfd int }

func adopt(pid int) (processTree, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	return processTree{pid: pid, pidfd: pidfd}, os.NewSyscallError("pidfd_open", err)
}

// buildPatience is how long bubblewrap may take to build a sandbox.
const buildPatience = time.Minute

// awaitBuilt waits until bubblewrap has built the sandbox. It gives ESRCH if bubblewrap fails to, or ctx ends.
func (t processTree) awaitBuilt(ctx context.Context, u user) error {
	var err error
	for began := time.Now(); time.Since(began) < buildPatience; {
		err = u.asOwner(t.checkBuilt)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || t.endsWithin(time.Millisecond+time.Since(began)/8) {
			return unix.ESRCH
		}
	}
	return fmt.Errorf("the sandbox cannot be looked into: %s", err.Error())
}

// checkBuilt goes by the first process's root, which is the host's or a bare one until then.
func (t processTree) checkBuilt() error {
	first := child("/proc", t.pid)
	namespace, err := os.Readlink(first + "/ns/pid")
	if err != nil {
		return err
	}
	if inner, _ := os.Readlink(first + "/root/proc/1/ns/pid"); inner != namespace {
		return errors.New("it has no /proc of its own")
	}
	return nil
}

// limit sets what the command will inherit. It never raises a limit that Behest itself is under.
func (t processTree) limit(spec Spec, u user) error {
	if spec.Reach == Host {
		return nil
	}
	if !u.standIn {
		return t.setLimits(spec)
	}
	// Root in a container may lack CAP_SYS_RESOURCE; a matching real id needs none.
	if err := setRealID(standInID); err != nil {
		return err
	}
	err := t.setLimits(spec)
	return errors.Join(err, setRealID(0))
}

func (t processTree) setLimits(spec Spec) error {
	processes := uint64(spec.Processes) + 1 // The first process is bubblewrap's.
	if spec.helped() {
		processes += helperThreads
	}
	if spec.Self {
		processes += brokerThreads
	}
	data := spec.Memory
	if spec.Reach == Enclosed {
		// This refuses at once what would far outrun the watcher, and leaves room for memory that is mapped and never used.
		data = 2*spec.Memory + spec.brokerMemory()
	}
	limits := map[int]uint64{
		unix.RLIMIT_DATA:  uint64(data),
		unix.RLIMIT_FSIZE: uint64(spec.Disk + pastTotal),
		unix.RLIMIT_NPROC: processes,
		unix.RLIMIT_CORE:  0,
		// With these the child cannot raise its priority.
		unix.RLIMIT_NICE:   0,
		unix.RLIMIT_RTPRIO: 0,
	}
	for resource, value := range limits {
		var now unix.Rlimit
		if err := unix.Getrlimit(resource, &now); err != nil {
			return os.NewSyscallError("getrlimit", err)
		}
		value = min(value, now.Max)
		if err := unix.Prlimit(t.pid, resource, &unix.Rlimit{Cur: value, Max: value}, nil); err != nil {
			return os.NewSyscallError("prlimit", err)
		}
	}
	return nil
}

// setRealID sets the user and group of the calling thread alone, which the library's calls would not.
func setRealID(id uintptr) error {
	const unchanged = ^uintptr(0)
	for _, call := range []uintptr{unix.SYS_SETRESUID, unix.SYS_SETRESGID} {
		if _, _, errno := unix.RawSyscall(call, id, unchanged, unchanged); errno != 0 {
			return os.NewSyscallError("setresuid", errno)
		}
	}
	return nil
}

// end kills the tree and waits. The first process is reported dead only after all the others.
func (t processTree) end() {
	defer unix.Close(t.pidfd)
	t.kill()
	awaitReadable(t.pidfd)
	// It outlives bubblewrap, and so falls to Behest where Behest is a container's first process.
	_ = unix.Waitid(unix.P_PIDFD, t.pidfd, nil, unix.WEXITED|unix.WNOHANG, nil)
}

func (t processTree) kill() {
	_ = unix.PidfdSendSignal(t.pidfd, unix.SIGKILL, nil, 0) // It may have ended by itself.
}

// endsWithin waits no longer than d for the tree to end, and reports whether it has.
func (t processTree) endsWithin(d time.Duration) bool {
	timeout := unix.NsecToTimespec(int64(d))
	ready, err := unix.Ppoll([]unix.PollFd{{Fd: int32(t.pidfd), Events: unix.POLLIN}}, &timeout, nil)
	return err == nil && ready > 0
}

// awaitReadable waits for any of the descriptors, and gives the index of the first that is ready.
func awaitReadable(fds ...int) int {
	polled := make([]unix.PollFd, len(fds))
	for i, fd := range fds {
		polled[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	for {
		if _, err := unix.Poll(polled, -1); !errors.Is(err, unix.EINTR) {
			return slices.IndexFunc(polled, func(p unix.PollFd) bool { return p.Revents != 0 })
		}
	}
}
