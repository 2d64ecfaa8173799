//go:build unix

package reserve

import "golang.org/x/sys/unix"

func available(dir string) (bytes uint64, known bool) {
	var fs unix.Statfs_t
	// A file system with no size of its own, such as ramfs, counts no blocks at all.
	if err := unix.Statfs(dir, &fs); err != nil || fs.Blocks == 0 {
		return 0, false
	}
	return fs.Bavail * uint64(fs.Bsize), true
}
