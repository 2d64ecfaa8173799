//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const workDir = HomeDir + "/work"

func (s Spec) check() error {
	switch {
	case len(s.Command) == 0 || s.Command[0] == "":
		return errors.New("there is no command to run")
	case s.Forward && s.Socket == "":
		return errors.New("there is no socket to forward to")
	case s.Dir != "" && !filepath.IsAbs(s.Dir):
		return fmt.Errorf("%q is not an absolute path", s.Dir)
	case s.Time < 0 || s.Memory < 0 || s.Disk < 0 || s.Output < 0 || s.Processes < 0:
		return errors.New("a limit is negative")
	}
	// Options reach bubblewrap separated by NUL, so one inside a value would start a new option.
	if strings.Contains(s.Dir+strings.Join(s.Command, ""), "\x00") {
		return errors.New("the command or its folder holds a NUL byte")
	}
	for name, value := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("the variable %q has a name or a value that no environment can hold", name)
		}
	}
	for name := range s.Files {
		if !filepath.IsLocal(name) || name != filepath.Clean(name) || name == "." || strings.Contains(name, "\x00") {
			return fmt.Errorf("%q is not a plain relative path", name)
		}
	}
	return nil
}

func (s Spec) environment() map[string]string {
	env := map[string]string{"PATH": DefaultPath, "HOME": HomeDir, "TMPDIR": "/tmp", "LANG": "C.UTF-8"}
	if s.Terminal {
		env["TERM"] = cmp.Or(os.Getenv("TERM"), "xterm")
	}
	maps.Copy(env, s.Env)
	return env
}

// options tells bubblewrap how to build the sandbox, and puts in h the files that it refers to.
func options(spec Spec, v view, h *handover) []string {
	var args []string
	add := func(more ...string) { args = append(args, more...) }

	add("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
	add("--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev")
	for _, dir := range []string{"/tmp", "/dev/shm", HomeDir} {
		add("--size", strconv.FormatInt(spec.Disk, 10), "--tmpfs", dir)
	}
	add("--dir", workDir, "--chdir", cmp.Or(spec.Dir, workDir))

	uid, gid := h.user.uid, h.user.gid
	add("--file", h.data(fmt.Appendf(nil, "sandbox:x:%d:%d::%s:/bin/sh\n", uid, gid, HomeDir)), "/etc/passwd")
	add("--file", h.data(fmt.Appendf(nil, "sandbox:x:%d:\n", gid)), "/etc/group")
	add("--file", h.data([]byte("127.0.0.1 localhost sandbox\n::1 localhost\n")), "/etc/hosts")
	for name, content := range spec.Files {
		add("--perms", "0555", "--file", h.data(content), filepath.Join(FilesDir, name))
	}
	if spec.Socket != "" {
		add("--ro-bind-fd", h.resolved(spec.Socket), SocketPath)
	}
	if spec.helped() {
		add("--ro-bind-fd", h.resolved("/proc/self/exe"), helperPath)
	}

	for name, target := range v.links {
		add("--symlink", target, name)
	}
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) { // A folder sorts before what it holds.
		switch v.mounts[path] {
		case readSystem:
			add("--ro-bind", path, path)
		case read:
			add("--ro-bind-fd", h.path(path, read), path)
		case write:
			add("--bind-fd", h.path(path, write), path)
		case maskFolder:
			add("--tmpfs", path, "--remount-ro", path)
		case maskFile:
			add("--ro-bind", os.DevNull, path)
		}
	}
	// Both are held in memory and have no size of their own.
	add("--remount-ro", "/dev", "--remount-ro", "/")

	for name, value := range spec.environment() {
		add("--setenv", name, value)
	}
	return args
}
