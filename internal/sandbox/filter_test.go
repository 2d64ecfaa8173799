//go:build linux && (amd64 || arm64)

package sandbox

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs the filter on one call. The library's machine reads each word big-endian.
func verdict(root bool, arch, number uint32, arguments ...uint64) int {
	words := []uint32{number, arch, 0, 0}
	for _, a := range append(arguments, 0, 0, 0, 0) {
		words = append(words, uint32(a), uint32(a>>32))
	}
	return must(must(bpf.NewVM(filter(root, Spec{}))).Run(must(binary.Append(nil, binary.BigEndian, words))))
}

func TestFilterOnTheHostsNetwork(t *testing.T) {
	machine := must(bpf.NewVM(filter(false, Spec{Reach: Network})))
	for name, c := range map[string]struct {
		family, protocol uint32
		allowed          bool
	}{
		"TCP":           {unix.AF_INET, 0, true},
		"UDP over IPv6": {unix.AF_INET6, unix.IPPROTO_UDP, true},
		"multipath TCP": {unix.AF_INET, unix.IPPROTO_MPTCP, false},
		"a unix socket": {unix.AF_UNIX, 0, false},
	} {
		words := []uint32{unix.SYS_SOCKET, nativeArch, 0, 0, c.family, 0, 0, 0, c.protocol, 0}
		got := must(machine.Run(must(binary.Append(nil, binary.BigEndian, words))))
		if (got == unix.SECCOMP_RET_ALLOW) != c.allowed {
			t.Errorf("%s: got %#x", name, got)
		}
	}
}

func TestFilter(t *testing.T) {
	const allowed = unix.SECCOMP_RET_ALLOW
	failed := func(errno unix.Errno) int { return unix.SECCOMP_RET_ERRNO | int(errno) }
	call := func(number uint32, arguments ...uint64) int { return verdict(false, nativeArch, number, arguments...) }
	underRoot := func(number uint32, arguments ...uint64) int { return verdict(true, nativeArch, number, arguments...) }
	for name, c := range map[string]struct{ got, want int }{
		"read":                      {call(unix.SYS_READ), allowed},
		"ptrace":                    {call(unix.SYS_PTRACE), failed(unix.EPERM)},
		"keyctl":                    {call(unix.SYS_KEYCTL), failed(unix.EPERM)},
		"bpf":                       {call(unix.SYS_BPF), failed(unix.EPERM)},
		"mount":                     {call(unix.SYS_MOUNT), failed(unix.EPERM)},
		"unshare":                   {call(unix.SYS_UNSHARE), failed(unix.EPERM)},
		"io_uring":                  {call(unix.SYS_IO_URING_SETUP), failed(unix.ENOSYS)},
		"an internet socket":        {call(unix.SYS_SOCKET, unix.AF_INET6), allowed},
		"vsock":                     {call(unix.SYS_SOCKET, unix.AF_VSOCK), failed(unix.EAFNOSUPPORT)},
		"a terminal's size":         {call(unix.SYS_IOCTL, 0, unix.TIOCGWINSZ), allowed},
		"TIOCSTI":                   {call(unix.SYS_IOCTL, 0, unix.TIOCSTI), failed(unix.EPERM)},
		"TIOCSTI with high bits":    {call(unix.SYS_IOCTL, 0, 1<<32|unix.TIOCSTI), failed(unix.EPERM)},
		"a thread":                  {call(unix.SYS_CLONE, unix.CLONE_THREAD|unix.CLONE_FILES), allowed},
		"a fork":                    {call(unix.SYS_CLONE, uint64(unix.SIGCHLD)), allowed},
		"a user namespace":          {call(unix.SYS_CLONE, unix.CLONE_NEWUSER), failed(unix.EPERM)},
		"flags behind a pointer":    {call(unix.SYS_CLONE3), failed(unix.ENOSYS)},
		"a thread with its own fds": {call(unix.SYS_CLONE, unix.CLONE_THREAD), failed(unix.EINVAL)},
		"fds unshared by a close":   {call(unix.SYS_CLOSE_RANGE, 3, 9, unix.CLOSE_RANGE_UNSHARE), failed(unix.ENOSYS)},
		"disk that is not written":  {call(unix.SYS_FALLOCATE, 3, unix.FALLOC_FL_KEEP_SIZE), failed(unix.EOPNOTSUPP)},
		"a hole":                    {call(unix.SYS_FALLOCATE, 3, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE), allowed},
		"an x32 call":               {call(x32Bit | unix.SYS_READ), failed(unix.ENOSYS)},
		"a foreign architecture":    {verdict(false, unix.AUDIT_ARCH_I386, 3), unix.SECCOMP_RET_KILL_PROCESS},
		"set-group-ID":              {call(unix.SYS_FCHMOD, 3, 0o2755), allowed},
		"set-group-ID under root":   {underRoot(unix.SYS_FCHMOD, 3, 0o2755), failed(unix.EPERM)},
		"a set-user-ID file, root":  {underRoot(unix.SYS_OPENAT, 3, 0, unix.O_CREAT, 0o4755), failed(unix.EPERM)},
		"a plain file under root":   {underRoot(unix.SYS_OPENAT, 3, 0, unix.O_CREAT, 0o755), allowed},
		"an unseen mode under root": {underRoot(unix.SYS_OPENAT2), failed(unix.ENOSYS)},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, c.got, c.want)
		}
	}
}
