package files

import "golang.org/x/sys/unix"

// renameNew moves a name between two open folders in one step, and fails if the new name is taken.
func renameNew(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}
