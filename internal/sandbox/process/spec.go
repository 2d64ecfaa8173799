package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/record/act"
	"behest/internal/sandbox"
	"behest/internal/server/home"
)

// NeedsNewRun follows the advice to raise a total that a task sets.
const NeedsNewRun = "and start a new run, since this one keeps its copy of the task"

// Spec is a sandbox with a task's limits, its Read and Direct folders, and the mounts. It never shows a Write folder itself:
// the mounts are their copies. It begins in the first folder that it may write.
// A folder was checked against a role by its name, so that name must not lead elsewhere.
func Spec(s act.Sandbox, homeDir string, mounts []sandbox.Mount) (sandbox.Spec, error) {
	for _, folder := range s.Folders() {
		if err := checkNoLink(folder); err != nil {
			return sandbox.Spec{}, err
		}
	}
	spec := sandbox.Spec{
		Read:   s.Read,
		Write:  s.Direct,
		Mounts: mounts,
		Hide:   home.Home(homeDir).Hidden(),
		Limits: sandbox.Limits{Memory: s.Memory, Disk: s.Disk, CPU: s.CPU, Processes: s.Processes},
	}
	for _, path := range slices.Concat(s.Write, s.Direct) {
		if showsFolder(spec, path) {
			spec.Dir = path
			break
		}
	}
	return spec, nil
}

// inPlace gives mounts that show real paths, writable, where they are.
func inPlace(paths []string) []sandbox.Mount {
	var mounts []sandbox.Mount
	for _, path := range paths {
		mounts = append(mounts, sandbox.Mount{Source: path, Target: path, Writable: true})
	}
	return mounts
}

// showsFolder reports whether a sandbox has a folder of the host's at that path.
func showsFolder(spec sandbox.Spec, path string) bool {
	var innermost sandbox.Mount
	for _, m := range slices.Concat(inPlace(spec.Read), inPlace(spec.Write), spec.Mounts) {
		if strings.HasPrefix(path+"/", m.Target+"/") && len(m.Target) >= len(innermost.Target) {
			innermost = m
		}
	}
	if innermost.Source == "" {
		return false
	}
	info, err := os.Stat(innermost.Source + strings.TrimPrefix(path, innermost.Target))
	return err == nil && info.IsDir()
}

func checkNoLink(folder string) error {
	target, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return fmt.Errorf("the sandbox cannot have %s: %w", folder, err)
	}
	if target != folder {
		return fmt.Errorf("the sandbox cannot have %s, which is reached by a symbolic link; name %s instead", folder, target)
	}
	return nil
}
