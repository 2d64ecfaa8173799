//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const workDir = HomeDir + "/work"

// pastTotal is how far past a total the kernel lets one file or folder grow, so that the watcher sees it passed and can say so.
const pastTotal = 64 << 10

// options is bubblewrap's command line.
type options []string

func (o *options) add(more ...string) { *o = append(*o, more...) }

// optionsFor tells bubblewrap how to build the sandbox, and puts in h the files that it refers to.
func optionsFor(spec Spec, h *handover) (options, error) {
	o := options{"--die-with-parent", "--new-session", "--cap-drop", "ALL"}
	build := o.enclose
	if spec.Reach == Host {
		build = o.showHost
	}
	if err := build(spec, h); err != nil {
		return nil, err
	}
	if spec.Terminal {
		o.describeTerminal(h)
	}
	for name, value := range spec.environment() {
		o.add("--setenv", name, value)
	}
	return o, h.err
}

// enclose builds a root folder from nothing.
func (o *options) enclose(spec Spec, h *handover) error {
	v, err := newView(spec)
	if err != nil {
		return err
	}
	if err := v.makeMountPoints(); err != nil {
		return err
	}
	rules, err := encode(filter(h.user.standIn, spec))
	if err != nil {
		return fmt.Errorf("assembling the seccomp filter: %w", err)
	}
	o.add("--seccomp", h.data(rules))
	o.add("--unshare-all", "--unshare-user", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev")
	if h.bwrap.disableUserns {
		o.add("--disable-userns")
	}
	o.addScratch(spec, h)
	if spec.Reach == Enclosed && hasSegments() {
		o.add("--lock-file", segmentsFile)
	}
	o.add("--dir", workDir, "--chdir", spec.startDir())
	o.addNetwork(spec, h)
	o.addOwnFiles(spec, h)
	for path, content := range v.copies {
		o.add("--file", h.data(content), path)
	}
	o.addView(v, h)
	// Both are held in memory and have no size of their own.
	o.add("--remount-ro", "/dev", "--remount-ro", "/")
	return nil
}

func (o *options) addScratch(spec Spec, h *handover) {
	size := strconv.FormatInt(min(spec.Disk, spec.Memory)+pastTotal, 10)
	for _, dir := range spec.scratch() {
		if h.bwrap.size {
			o.add("--size", size)
		} else {
			h.finish.remounts = append(h.finish.remounts, remount{path: dir, options: "size=" + size})
		}
		o.add("--tmpfs", dir)
	}
}

func (o *options) addNetwork(spec Spec, h *handover) {
	if spec.Reach != Network {
		o.add("--file", h.data([]byte("127.0.0.1 localhost sandbox\n::1 localhost\n")), "/etc/hosts")
		return
	}
	o.add("--share-net")
	for _, name := range NameFiles {
		// A file that cannot be read is missing inside, as it is for this process.
		if content, err := os.ReadFile(name); err == nil {
			o.add("--file", h.data(content), name)
		}
	}
}

// addOwnFiles adds what Behest itself puts in the sandbox.
func (o *options) addOwnFiles(spec Spec, h *handover) {
	account := fmt.Appendf(nil, "sandbox:x:%d:%d::%s:/bin/sh\n", h.user.uid, h.user.gid, HomeDir)
	group := fmt.Appendf(nil, "sandbox:x:%d:\n", h.user.gid)
	o.add("--file", h.data(account), "/etc/passwd")
	o.add("--file", h.data(group), "/etc/group")
	if len(spec.Files) > 0 && !h.bwrap.perms {
		o.add("--tmpfs", FilesDir)
		h.finish.remounts = append(h.finish.remounts, remount{path: FilesDir, flags: unix.MS_RDONLY})
	}
	for name, content := range spec.Files {
		path := filepath.Join(FilesDir, name)
		if h.bwrap.perms {
			o.add("--perms", "0555")
		} else {
			h.finish.executables = append(h.finish.executables, path)
		}
		o.add("--file", h.data(content), path)
	}
	if spec.Socket != "" {
		h.bindOwn(o, spec.Socket, SocketPath)
	}
	if spec.helped() {
		h.bindOwn(o, "/proc/self/exe", helperPath)
	}
}

func (o *options) addView(v view, h *handover) {
	for name, target := range v.links {
		o.add("--symlink", target, name)
	}
	for _, path := range v.paths() {
		at := path
		// A file that is replaced lies among the system's, and its mount cannot be moved.
		if _, nested := v.around(path); nested && v.mounts[path].access != replaced {
			at = h.finish.postpone(path)
		}
		switch m := v.mounts[path]; m.access {
		case readSystem:
			o.add("--ro-bind", m.source, at)
		case read, write:
			h.bind(o, m.source, at, m.access)
		case maskFolder:
			o.add("--tmpfs", at, "--remount-ro", at)
		case replaced:
			o.add("--ro-bind-data", h.data(m.content), at)
		case maskFile:
			o.add("--ro-bind", os.DevNull, at)
		}
	}
}
