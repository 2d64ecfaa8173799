//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// standInID is the user and group of root's sandboxes. Root itself, even with no capabilities,
// owns the system's files and is exempt from the process limit. Distributions give this id to
// no account, unlike nobody's, whose other processes could reach into the sandbox.
const standInID = 65530

// A user is who the child is on the host.
type user struct {
	uid, gid int
	standIn  bool
}

func childUser(reach Reach) user {
	if os.Geteuid() == 0 && reach != Host {
		return user{uid: standInID, gid: standInID, standIn: true}
	}
	return user{uid: os.Geteuid(), gid: os.Getegid()}
}

func (u user) credential() *syscall.Credential {
	if !u.standIn {
		return nil
	}
	return &syscall.Credential{Uid: standInID, Gid: standInID}
}

// A stage is a mount namespace of the calling thread alone, in which root puts the granted paths
// where the stand-in can reach them, and makes it their owner. The host's mounts do not change.
type stage struct {
	entered bool
	count   int
}

// stageDir is covered on the stage. Being reserved, it holds nothing that can be granted.
const stageDir = "/dev/shm"

func (s *stage) enter() error {
	if s.entered {
		return nil
	}
	if err := unshareMounts(); err != nil {
		return &Unavailable{Reason: "root cannot mount here: " + err.Error(), Fix: "run Behest as an ordinary user"}
	}
	s.entered = true
	return nil
}

// unshareMounts gives the calling thread mounts of its own, with an empty stageDir.
func unshareMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return unix.Mount("stage", stageDir, "tmpfs", 0, "mode=0755")
}

// mountMapped gives source as the stand-in must see it: an idmapped mount, on which what belongs to
// source's owner is the stand-in's, and what the stand-in creates is stored as the owner's.
func (s *stage) mountMapped(source *os.File, a access) (*os.File, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	mapping, err := mappingFor(user{uid: int(owner.Uid), gid: int(owner.Gid)})
	if err != nil {
		return nil, diagnose("cannot make a user namespace: "+err.Error(), os.DirFS("/"))
	}
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(int(source.Fd()), "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("mounting %s: %w", source.Name(), err)
	}
	defer unix.Close(tree)
	// Without the mapping, the child reads what any user may. That serves for Read, but not for Write.
	err = unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping.Fd())})
	if err != nil && a == write {
		return nil, &Unavailable{
			Reason: fmt.Sprintf("root cannot lend %s, whose file system has no idmapped mounts (%v)", source.Name(), err),
			Fix:    "run Behest as an ordinary user, or keep that folder on ext4, XFS or Btrfs",
		}
	}
	s.count++
	point := filepath.Join(stageDir, strconv.Itoa(s.count))
	if err := makeMountPoint(point, info.IsDir()); err != nil {
		return nil, fmt.Errorf("mounting %s: %w", source.Name(), err)
	}
	if err := unix.MoveMount(tree, "", unix.AT_FDCWD, point, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fmt.Errorf("mounting %s: %w", source.Name(), err)
	}
	return os.OpenFile(point, unix.O_PATH, 0)
}

func makeMountPoint(path string, isFolder bool) error {
	if isFolder {
		return os.Mkdir(path, 0o700)
	}
	return os.WriteFile(path, nil, 0o700)
}

var mappings sync.Map // From a user to the *os.File of a user namespace.

// mappingFor gives a user namespace in which owner and the stand-in have changed places.
func mappingFor(owner user) (*os.File, error) {
	if known, ok := mappings.Load(owner); ok {
		return known.(*os.File), nil
	}
	// Only a process can make a namespace. This one waits until its input is closed.
	holder := exec.Command("/bin/sh", "-c", "read _")
	holder.Env = []string{}
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: swap(owner.uid),
		GidMappings: swap(owner.gid),
	}
	input, err := holder.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := holder.Start(); err != nil {
		return nil, err
	}
	mapping, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	input.Close()
	_ = holder.Wait()
	if err != nil {
		return nil, err
	}
	mappings.Store(owner, mapping)
	return mapping, nil
}

// swap maps every id to itself, but id and the stand-in's to each other. A file whose user or
// group had no mapping could not be written at all.
func swap(id int) []syscall.SysProcIDMap {
	var ranges []syscall.SysProcIDMap
	add := func(from, to, size int) {
		if size > 0 {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: from, HostID: to, Size: size})
		}
	}
	low, high := min(id, standInID), max(id, standInID)
	add(0, 0, low)
	add(low, high, 1)
	add(low+1, low+1, high-low-1)
	add(high, low, min(1, high-low))
	add(high+1, high+1, math.MaxUint32-high-1)
	return ranges
}
