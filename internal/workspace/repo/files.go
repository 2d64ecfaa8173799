package repo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"
)

// The largest files of a .git that are read.
const (
	maxSmallFile = 1 << 20
	maxLargeFile = 1 << 30
)

// owner is the account that a repository belongs to.
type owner struct {
	uid, gid int
	// other says that the server is root, and must act as this account.
	other bool
}

// env has the variables by which git finds the owner's own configuration.
func (o owner) env() []string {
	if o.other {
		account, err := user.LookupId(strconv.Itoa(o.uid))
		if err != nil {
			return nil
		}
		return []string{"HOME=" + account.HomeDir}
	}
	var env []string
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// groups has the owner's groups, as far as the system knows the account.
func (o owner) groups() []uint32 {
	account, err := user.LookupId(strconv.Itoa(o.uid))
	if err != nil {
		return nil
	}
	names, _ := account.GroupIds()
	var groups []uint32
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 32); err == nil {
			groups = append(groups, uint32(id))
		}
	}
	return groups
}

// readIn reads an ordinary file that lies in dir. It follows no link that leads out of dir.
func readIn(dir, name string, limit int64) ([]byte, time.Time, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer root.Close()
	return readFile(root, name, limit)
}

// readFile gives an ordinary file's content, and when it was modified.
func readFile(root *os.Root, name string, limit int64) ([]byte, time.Time, error) {
	f, err := root.OpenFile(name, plainRead, 0)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, time.Time{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, time.Time{}, fmt.Errorf("%q is not an ordinary file of at most %d MiB", name, limit>>20)
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(f, content)
	return content, info.ModTime(), err
}

// namesIn gives at most limit names of a folder, and none if it cannot be listed.
func namesIn(root *os.Root, folder string, limit int) []string {
	f, err := root.OpenFile(folder, plainRead, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(limit)
	return names
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// replaceFile writes a file of the Record whole or not at all. A durable one is on disk when it returns.
func replaceFile(path string, content []byte, durable bool) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return err
	}
	if !durable {
		return os.Rename(f.Name(), path)
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// removeAll also removes folders that an agent has closed to their owner.
func removeAll(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return root.Chmod(path, 0o700)
	})
	if err != nil {
		return err
	}
	return root.RemoveAll(name)
}
