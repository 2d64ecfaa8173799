//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// forbidden calls reach into other processes, change the sandbox, or open parts of the kernel
// that namespaces do not divide.
var forbidden = []uint32{
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PROCESS_MADVISE,
	unix.SYS_PIDFD_GETFD, unix.SYS_KCMP,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_SYSLOG,
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR,
	unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_REBOOT, unix.SYS_ACCT,
}

// absent calls fail as on an older kernel, so that programs use the plain ones, which a filter can see.
var absent = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_CLONE3}

// A modeCall sets a file's mode from one of its arguments.
type modeCall struct{ number, argument uint32 }

var modeCalls = append([]modeCall{
	{unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_OPENAT, 3}, {unix.SYS_MKNODAT, 2},
}, olderModeCalls...)

// Offsets in the kernel's seccomp_data, and the bit that marks a call of the x32 ABI.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
	x32Bit          = 1 << 30
)

type program = []bpf.Instruction

// filter is the seccomp program. For a child of root, whose files in a Write folder are root's on
// the host, it also refuses the set-user-ID and set-group-ID bits.
func filter(root bool, spec Spec) program {
	reach := spec.Reach
	p := slices.Concat(
		load(archOffset),
		when(bpf.JumpNotEqual, nativeArch, program{bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}}),
		load(numberOffset),
		when(bpf.JumpGreaterOrEqual, x32Bit, fail(unix.ENOSYS)),
		equal(unix.SYS_IOCTL, ioctls()),
		equal(unix.SYS_CLONE, clones(reach)),
		equal(unix.SYS_SOCKET, sockets(reach)),
		equal(unix.SYS_SOCKETPAIR, sockets(reach)),
	)
	for _, number := range forbidden {
		p = append(p, equal(number, fail(unix.EPERM))...)
	}
	for _, number := range absent {
		p = append(p, equal(number, fail(unix.ENOSYS))...)
	}
	if reach == Enclosed {
		p = append(p, measurable()...)
	}
	if reach == Enclosed && !spec.Self {
		p = append(p, visible()...)
	}
	if reach == Enclosed && !hasSegments() {
		p = append(p, equal(unix.SYS_SHMGET, fail(unix.ENOSYS))...)
	}
	if root {
		p = append(p, equal(unix.SYS_OPENAT2, fail(unix.ENOSYS))...) // Its mode lies behind a pointer.
		for _, call := range modeCalls {
			p = append(p, equal(call.number, noSetID(call.argument))...)
		}
	}
	return append(p, allow...)
}

// clones refuses a new user namespace, and to a sandbox that is watched, a thread with descriptors of its own.
func clones(reach Reach) program {
	p := slices.Concat(argument(0), when(bpf.JumpBitsSet, unix.CLONE_NEWUSER, fail(unix.EPERM)))
	if reach == Enclosed {
		p = append(p, when(bpf.JumpBitsNotSet, unix.CLONE_THREAD, allow)...)
		p = append(p, when(bpf.JumpBitsNotSet, unix.CLONE_FILES, fail(unix.EINVAL))...)
	}
	return append(p, allow...)
}

// measurable refuses what would outrun the watcher or get past it, in ways for which programs have a fallback:
// taking disk without writing it, and giving a thread descriptors of its own.
func measurable() program {
	return slices.Concat(
		equal(unix.SYS_FALLOCATE, slices.Concat(argument(1), when(bpf.JumpBitsSet, unix.FALLOC_FL_PUNCH_HOLE, allow), fail(unix.EOPNOTSUPP))),
		equal(unix.SYS_CLOSE_RANGE, slices.Concat(argument(2), when(bpf.JumpBitsSet, unix.CLOSE_RANGE_UNSHARE, fail(unix.ENOSYS)), allow)),
		equal(unix.SYS_MEMFD_SECRET, fail(unix.ENOSYS)),
	)
}

// visible lets a process believe that it has closed itself to inspection. Some end themselves if they are refused.
func visible() program {
	return equal(unix.SYS_PRCTL, slices.Concat(argument(0), equal(unix.PR_SET_DUMPABLE, fail(0)), allow))
}

// The requests that take disk as fallocate does: FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE.
const (
	reserveSpace   = 0x40305828
	reserveSpace64 = 0x4030582a
	zeroRange      = 0x40305839
)

// ioctls refuses those, and the requests that type into a terminal or change its line discipline.
func ioctls() program {
	return slices.Concat(
		argument(1),
		equal(unix.TIOCSTI, fail(unix.EPERM)),
		equal(unix.TIOCLINUX, fail(unix.EPERM)),
		equal(unix.TIOCSETD, fail(unix.EPERM)),
		equal(reserveSpace, fail(unix.EOPNOTSUPP)),
		equal(reserveSpace64, fail(unix.EOPNOTSUPP)),
		equal(zeroRange, fail(unix.EOPNOTSUPP)),
		allow,
	)
}

// noSetID refuses a call whose argument n is a mode with the set-user-ID or set-group-ID bit.
func noSetID(n uint32) program {
	return slices.Concat(
		argument(n),
		when(bpf.JumpBitsSet, unix.S_ISUID|unix.S_ISGID, fail(unix.EPERM)),
		allow,
	)
}

// sockets judges the arguments of a call that makes a socket.
func sockets(reach Reach) program {
	if reach == Network {
		// Abstract unix sockets come with the host's network. Landlock's rules on ports do not bind multipath TCP or SCTP.
		protocols := slices.Concat(
			argument(2),
			equal(0, allow),
			equal(unix.IPPROTO_TCP, allow),
			equal(unix.IPPROTO_UDP, allow),
			fail(unix.EPROTONOSUPPORT),
		)
		return slices.Concat(
			argument(0),
			equal(unix.AF_INET, protocols),
			equal(unix.AF_INET6, protocols),
			equal(unix.AF_NETLINK, allow),
			fail(unix.EAFNOSUPPORT),
		)
	}
	// A network namespace confines these families; vsock, for one, it does not.
	return slices.Concat(
		argument(0),
		equal(unix.AF_UNIX, allow),
		equal(unix.AF_INET, allow),
		equal(unix.AF_INET6, allow),
		equal(unix.AF_NETLINK, allow),
		fail(unix.EAFNOSUPPORT),
	)
}

var allow = program{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}

func equal(value uint32, then program) program { return when(bpf.JumpEqual, value, then) }

// when runs then, which must end in a return, if the loaded word passes the test.
func when(test bpf.JumpTest, value uint32, then program) program {
	return append(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
}

func load(offset uint32) program { return program{bpf.LoadAbsolute{Off: offset, Size: 4}} }

// argument loads the low half alone: the kernel ignores the high half of those tested here.
func argument(n uint32) program { return load(argumentsOffset + 8*n) }

func fail(errno unix.Errno) program {
	return program{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func encode(p program) ([]byte, error) {
	raw, err := bpf.Assemble(p)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}
