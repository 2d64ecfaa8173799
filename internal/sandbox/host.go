//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// rootCapabilities are what root's child of [Host] keeps, to go on working with files and accounts as root does.
// None of these mounts, traces, makes a device or opens a file by its handle.
var rootCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_SETUID", "CAP_SETGID", "CAP_NET_BIND_SERVICE",
}

// showHost builds the root folder of [Host]: the host's own, with masks over what is hidden.
func (o *options) showHost(spec Spec, _ *handover) error {
	hidden, err := everyName(spec.Hide)
	if err != nil {
		return err
	}
	o.add("--unshare-pid")
	if os.Geteuid() == 0 {
		// In a user namespace root would lose other people's files. Outside one, it must not have the disks or /sys.
		for _, capability := range rootCapabilities {
			o.add("--cap-add", capability)
		}
		o.add("--bind", "/", "/", "--dev", "/dev", "--bind-try", "/dev/shm", "/dev/shm", "--ro-bind-try", "/sys", "/sys")
	} else {
		o.add("--unshare-user", "--dev-bind", "/", "/")
	}
	o.add("--proc", "/proc", "--chdir", cmp.Or(spec.Dir, "/"))

	var folders []string
	for _, path := range hidden {
		if isFolder(path) {
			folders = append(folders, path)
		} else {
			o.add("--ro-bind", os.DevNull, path)
		}
	}
	if len(folders) > 0 {
		o.pinFoldersAbove(hidden, folders[0])
	}
	for _, folder := range folders {
		o.add("--tmpfs", folder)
	}
	for _, shown := range spec.Write {
		o.add("--bind", shown, shown)
	}
	for _, folder := range folders {
		o.add("--remount-ro", folder)
	}
	return nil
}

// pinFoldersAbove keeps the child from renaming a folder above a hidden path, which would take that from under the
// next child's mask. Linux renames no mount point. These are made in a second view of the host, under a folder that
// is then masked, since in the first they would make a move from one of those folders to another fail.
func (o *options) pinFoldersAbove(hidden []string, masked string) {
	second := filepath.Join(masked, "host")
	o.add("--tmpfs", masked, "--dev-bind", "/", second)
	above := map[string]bool{}
	for _, path := range hidden {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			above[dir] = true
		}
	}
	// The innermost first, since each covers those inside it.
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(above))) {
		o.add("--tmpfs", filepath.Join(second, dir))
	}
}

// everyName gives the real paths at which the host shows these, by whatever mount. None lies inside another.
func everyName(names []string) ([]string, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, fmt.Errorf("listing the host's mounts: %w", err)
	}
	var all []string
	for _, name := range names {
		hidden, err := locate(name)
		if err != nil {
			return nil, err
		}
		if hidden.info == nil {
			return nil, fmt.Errorf("%s cannot be hidden until it exists", name)
		}
		all = append(all, hidden.target)
		for _, alias := range aliases(hidden.target, mounts) {
			// Another mount may cover it, or this account may have no way to it.
			if info, err := os.Stat(alias); err == nil && os.SameFile(info, hidden.info) {
				all = append(all, alias)
			}
		}
	}
	slices.Sort(all)
	var outermost []string
	for _, path := range all {
		if !slices.ContainsFunc(outermost, func(outer string) bool { return within(path, outer) }) {
			outermost = append(outermost, path)
		}
	}
	return outermost, nil
}

// aliases gives the places at which other mounts of its file system may show a real path.
func aliases(path string, mounts []*mountinfo.Info) []string {
	var found []string
	for _, own := range mounts {
		if !within(path, own.Mountpoint) {
			continue
		}
		onDisk := filepath.Join(own.Root, strings.TrimPrefix(path, own.Mountpoint))
		for _, other := range mounts {
			if other.Major == own.Major && other.Minor == own.Minor && within(onDisk, other.Root) {
				found = append(found, filepath.Join(other.Mountpoint, strings.TrimPrefix(onDisk, other.Root)))
			}
		}
	}
	return found
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
