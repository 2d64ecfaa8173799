package workspace

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const folderFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// openDir opens an absolute path that passes no link.
func openDir(path string, ours bool) (*dir, error) {
	fd, err := unix.Open("/", folderFlags, 0)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(parentOf(path), "/") {
		if name == "" {
			continue
		}
		next, err := openAt(fd, name, folderFlags, 0)
		unix.Close(fd)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		fd = next
	}
	parent := &dir{fd: fd, ours: ours}
	defer parent.close()
	d, err := parent.sub(nameOf(path))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return d, nil
}

func openAt(folder int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(folder, name, flags, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// procPath names what fd is open on, for the calls that take no descriptor.
func procPath(fd int) string {
	return "/proc/self/fd/" + strconv.Itoa(fd)
}

// sub opens a folder that can be listed and entered.
func (d *dir) sub(name string) (*dir, error) {
	if d == nil {
		return nil, fs.ErrNotExist
	}
	fd, err := openAt(d.fd, name, folderFlags, 0)
	if err != nil {
		return nil, err
	}
	sub := &dir{fd: fd, ours: d.ours}
	if d.ours {
		sub.locked, err = lend(fd, 0o700)
	} else {
		err = unix.Faccessat(fd, ".", unix.R_OK|unix.X_OK, 0)
	}
	if err != nil {
		sub.close()
		return nil, err
	}
	return sub, nil
}

// lend gives the owner the permissions in needed. It returns the mode to put back, if they were missing.
func lend(fd int, needed uint32) (*uint32, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if st.Mode&needed == needed {
		return nil, nil
	}
	mode := st.Mode & 0o7777
	return &mode, unix.Chmod(procPath(fd), mode|needed)
}

// takeBack undoes lend, unless the mode has been set again since. A failure leaves only permissions that Version.Same overlooks.
func takeBack(fd int, mode *uint32, lent uint32) {
	if mode == nil {
		return
	}
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	if err == nil && st.Mode&0o7777 == *mode|lent {
		_ = unix.Chmod(procPath(fd), *mode)
	}
}

func (d *dir) close() {
	if d == nil {
		return
	}
	takeBack(d.fd, d.locked, 0o700)
	unix.Close(d.fd)
}

// names lists the folder. A nil folder is empty.
func (d *dir) names() ([]string, error) {
	if d == nil {
		return nil, nil
	}
	fd, err := openAt(d.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), ".")
	defer f.Close()
	return f.Readdirnames(-1)
}

// stat gives the zero stamp for a name that is not there. The name "" is the folder itself.
func (d *dir) stat(name string) (stamp, error) {
	if d == nil {
		return stamp{}, nil
	}
	st, err := statAt(d.fd, name)
	if errors.Is(err, unix.ENOENT) {
		return stamp{}, nil
	}
	return st, err
}

func statFile(f *os.File) (stamp, error) {
	return statAt(int(f.Fd()), "")
}

func statAt(fd int, name string) (stamp, error) {
	var x unix.Statx_t
	err := unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &x)
	if err != nil {
		return stamp{}, err
	}
	st := stamp{
		Type: special, Mode: fs.FileMode(x.Mode & 0o777), Size: int64(x.Size), Inode: x.Ino, UID: x.Uid, GID: x.Gid,
		Modified: x.Mtime.Sec*1e9 + int64(x.Mtime.Nsec), Changed: x.Ctime.Sec*1e9 + int64(x.Ctime.Nsec),
		Mount: x.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
	}
	switch x.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		st.Type = File
	case unix.S_IFDIR:
		st.Type = Folder
	case unix.S_IFLNK:
		st.Type = Link
	}
	for _, bit := range modeBits {
		if uint32(x.Mode)&bit.system != 0 {
			st.Mode |= bit.mode
		}
	}
	return st, nil
}

var modeBits = []struct {
	mode   fs.FileMode
	system uint32
}{{fs.ModeSetuid, unix.S_ISUID}, {fs.ModeSetgid, unix.S_ISGID}, {fs.ModeSticky, unix.S_ISVTX}}

// setMode sets the folder's own mode.
func (d *dir) setMode(mode fs.FileMode) error {
	d.locked = nil
	return os.Chmod(procPath(d.fd), mode)
}

// openFile opens a regular file for reading, and gives its stamp. It never blocks.
func (d *dir) openFile(name string) (*os.File, stamp, error) {
	if d == nil {
		return nil, stamp{}, errChanged
	}
	fd, err := openAt(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EACCES) && d.ours {
		fd, err = d.openLocked(name, unix.O_RDONLY, 0o400)
	}
	return regularFile(fd, name, err)
}

// openToRewrite opens a regular file of a copy for reading and writing.
func (d *dir) openToRewrite(name string) (*os.File, stamp, error) {
	fd, err := d.openLocked(name, unix.O_RDWR, 0o600)
	return regularFile(fd, name, err)
}

func regularFile(fd int, name string, err error) (*os.File, stamp, error) {
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, stamp{}, errBusy
	case absent(err) || errors.Is(err, unix.ENXIO):
		return nil, stamp{}, errChanged
	case err != nil:
		return nil, stamp{}, err
	}
	st, err := statAt(fd, "")
	if err == nil && st.Type != File {
		err = errChanged
	}
	if err == nil {
		err = unix.SetNonblock(fd, false)
	}
	if err != nil {
		unix.Close(fd)
		return nil, stamp{}, err
	}
	return os.NewFile(uintptr(fd), name), st, nil
}

// openLocked opens a file whose owner may lack the permissions in needed.
func (d *dir) openLocked(name string, flags int, needed uint32) (int, error) {
	handle, err := openAt(d.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	st, err := statAt(handle, "")
	if err != nil {
		return -1, err
	}
	if st.Type != File {
		return -1, errChanged
	}
	mode, err := lend(handle, needed)
	if err != nil {
		return -1, err
	}
	defer takeBack(handle, mode, needed)
	return openAt(unix.AT_FDCWD, procPath(handle), flags|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// beingWritten reports whether any process has f open for writing, which the kernel tells by refusing a lease.
// Where leases are not to be had, as on another account's file, it says no.
func beingWritten(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}

// monopolise makes others wait to open f until it is closed. It fails if one has it open already.
func monopolise(f *os.File) error {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) {
		return errBusy
	}
	return nil
}

func (d *dir) readLink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd, name, buffer)
	if absent(err) || errors.Is(err, unix.EINVAL) {
		return "", errChanged
	}
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func (d *dir) create(name string) (*os.File, error) {
	fd, err := openAt(d.fd, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (d *dir) makeLink(name, target string) error {
	return unix.Symlinkat(target, d.fd, name)
}

func (d *dir) makeFolder(name string) error {
	return unix.Mkdirat(d.fd, name, 0o700)
}

func (d *dir) setTime(name string, modified int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(modified)}
	return unix.UtimesNanoAt(d.fd, name, times, unix.AT_SYMLINK_NOFOLLOW)
}

// setOwner gives name the owner and the group, or as much of the two as this account may.
func (d *dir) setOwner(name string, uid, gid uint32) {
	err := unix.Fchownat(d.fd, name, int(uid), int(gid), unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		_ = unix.Fchownat(d.fd, name, -1, int(gid), unix.AT_SYMLINK_NOFOLLOW)
	}
}

// copyAttributes gives to the extended attributes of from that it can, such as an ACL. Capabilities go, as they do at any write.
func copyAttributes(to, from *os.File) {
	size, err := unix.Flistxattr(int(from.Fd()), nil)
	if err != nil || size == 0 {
		return
	}
	buffer := make([]byte, 64<<10)
	size, err = unix.Flistxattr(int(from.Fd()), buffer)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		size, err := unix.Fgetxattr(int(from.Fd()), name, buffer)
		if err == nil && name != "security.capability" {
			_ = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
	}
}

func (d *dir) unlink(name string) error {
	return unix.Unlinkat(d.fd, name, 0)
}

func (d *dir) removeFolder(name string) error {
	err := unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
		return errNotEmpty
	}
	return err
}

// rename replaces whatever is at the new name.
func (d *dir) rename(name string, to *dir, newName string) error {
	return unix.Renameat(d.fd, name, to.fd, newName)
}

// move fails if something is at the new name. A file system that cannot promise so, such as NFS, is asked just before.
func (d *dir) move(name string, to *dir, newName string) error {
	err := unix.Renameat2(d.fd, name, to.fd, newName, unix.RENAME_NOREPLACE)
	if !errors.Is(err, unix.EINVAL) {
		return err
	}
	st, err := to.stat(newName)
	if err != nil {
		return err
	}
	if st.Type != None {
		return fs.ErrExist
	}
	return d.rename(name, to, newName)
}

// exchange makes two names trade places. It gives errors.ErrUnsupported on a file system that cannot.
func (d *dir) exchange(name string, with *dir, otherName string) error {
	err := unix.Renameat2(d.fd, name, with.fd, otherName, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

// freeBytes is how much more the file system of the descriptor takes.
func freeBytes(fd int) (int64, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(fd, &st); err != nil {
		return 0, err
	}
	if st.Blocks == 0 {
		return 1 << 62, nil // It does not say.
	}
	return int64(st.Bavail) * st.Bsize, nil
}

// startWriting starts to write f to the disk, as ext4 does by itself for a rename but not for an exchange.
func startWriting(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

func syncFileSystem(f *os.File) error {
	return unix.Syncfs(int(f.Fd()))
}

func hasHoles(f *os.File) bool {
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	return err == nil && st.Blocks*512 < st.Size-blockBytes
}
