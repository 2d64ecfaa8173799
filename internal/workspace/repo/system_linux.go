//go:build linux && (amd64 || arm64)

package repo

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"behest/internal/sandbox"
)

// plainRead opens a file without waiting at a FIFO.
const plainRead = os.O_RDONLY | unix.O_NONBLOCK

// ownerOf gives the account to act as for a file. Only root acts as another.
func ownerOf(info fs.FileInfo) owner {
	st := info.Sys().(*syscall.Stat_t)
	return owner{uid: int(st.Uid), gid: int(st.Gid), other: os.Geteuid() == 0 && st.Uid != 0}
}

// start gives cmd a session of its own, so that a signal to the server's group does not end git between two steps.
func (o owner) start(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if o.other {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(o.uid), Gid: uint32(o.gid), Groups: o.groups()}
	}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGTERM) }
}

// statIn gives a file's stat data as git inside a sandbox would put it in an index.
func statIn(folder *os.File, path string) (stat, bool) {
	var st unix.Stat_t
	if err := unix.Fstatat(int(folder.Fd()), path, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stat{}, false
	}
	return stat{
		changed:  [2]uint32{uint32(st.Ctim.Sec), uint32(st.Ctim.Nsec)},
		modified: [2]uint32{uint32(st.Mtim.Sec), uint32(st.Mtim.Nsec)},
		device:   uint32(st.Dev), inode: uint32(st.Ino), uid: uint32(insideUID), gid: uint32(insideGID), size: uint32(st.Size),
	}, true
}

var insideUID, insideGID = sandbox.FileOwner()

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// lockFile waits for an exclusive lock, which lasts until every process that has f has closed it.
func lockFile(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX) }
