//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

func (s Spec) check() error {
	switch {
	case len(s.Command) == 0 || s.Command[0] == "":
		return errors.New("there is no command to run")
	case s.Reach != Enclosed && (s.Socket != "" || s.Terminal), s.Self && s.helped():
		return errors.New("a broker has no socket and no terminal")
	case s.Reach != Enclosed && len(s.Mounts)+len(s.Ports) > 0:
		return errors.New("a broker has no mounts and no ports")
	case s.Forward && s.Socket == "":
		return errors.New("there is no socket to forward to")
	case s.Dir != "" && !filepath.IsAbs(s.Dir):
		return fmt.Errorf("%q is not an absolute path", s.Dir)
	case s.Time < 0 || s.Memory < 0 || s.Disk < 0 || s.CPU < 0 || s.Output < 0 || s.Processes < 0:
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
	for _, port := range s.Ports {
		if port < 1 || port > math.MaxUint16 || hostPort("127.0.0.1", port) == ForwardAddress {
			return fmt.Errorf("%d cannot be one of a sandbox's `ports`: they go from 1 to 65535, and %s is Behest's", port, ForwardAddress)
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
	if s.Reach == Host {
		return s.Env
	}
	env := map[string]string{"PATH": DefaultPath, "HOME": HomeDir, "TMPDIR": "/tmp", "LANG": "C.UTF-8"}
	if s.Terminal {
		addLook(env)
	}
	maps.Copy(env, s.Env)
	return env
}

// written gives the host's paths that the child may write, and the paths that they have inside.
func (s Spec) written() (sources, targets []string) {
	sources = slices.Clone(s.Write)
	targets = slices.Clone(s.Write)
	for _, m := range s.Mounts {
		if m.Writable {
			sources = append(sources, m.Source)
			targets = append(targets, m.Target)
		}
	}
	return sources, targets
}

// scratch gives the scratch folders in whose place the child has none of the host's.
func (s Spec) scratch() []string {
	return slices.DeleteFunc(slices.Clone(scratchDirs), func(dir string) bool {
		mounted := slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Target == dir })
		return mounted || slices.Contains(realPaths(slices.Concat(s.Read, s.Write)), dir)
	})
}

// startDir gives the child's working folder.
func (s Spec) startDir() string {
	switch {
	case s.Dir != "":
		return s.Dir
	case slices.Contains(s.scratch(), HomeDir):
		return workDir
	}
	return HomeDir
}
