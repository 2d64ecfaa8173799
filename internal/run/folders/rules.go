package folders

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/workspace"
)

// Needed reports whether a sandbox has anything that a keeper provides. It may be nil.
func Needed(s *act.Sandbox) bool { return s != nil && (len(s.Write) > 0 || s.Home == act.HomeProject) }

// Check refuses a sandbox whose `write` folders cannot be copied for what they are.
func (k *Keeper) Check(s *act.Sandbox) error {
	for _, folder := range s.Write {
		for _, hidden := range withTargets(k.hidden()) {
			if within(folder, hidden) {
				return problem.Usage.Errorf("%s cannot be shown to a sandbox: %s must stay hidden", folder, hidden)
			}
		}
		for _, own := range []string{"/proc", "/sys", "/dev"} {
			if within(folder, own) || within(own, folder) {
				return problem.Usage.Errorf("%s cannot be shown to a sandbox, which has its own %s", folder, own)
			}
		}
	}
	return nil
}

// copied lists the `write` folders that get a copy of their own: those that the copy of another does not show.
func copied(s *act.Sandbox) []string {
	var folders []string
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(s.Write))) {
		innermost := ""
		for _, other := range s.Folders() {
			if _, around := inside(folder, other); around && len(other) > len(innermost) {
				innermost = other
			}
		}
		if !slices.Contains(s.Write, innermost) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// rulesFor says what the copy of one of a task's folders has, and which of its changes are held.
func (k *Keeper) rulesFor(task *entry.Issued, folder string) workspace.Rules {
	s := task.Sandbox
	config := k.upstreams.Current().Config
	readOnly := slices.DeleteFunc(slices.Clone(s.Read), func(path string) bool { return slices.Contains(s.Write, path) })
	sources := slices.AppendSeq([]string{task.File}, maps.Keys(task.Files))
	sources = slices.AppendSeq(sources, maps.Keys(config.File.Others))
	return workspace.Rules{
		Hide:      s.Hide,
		Private:   s.Private,
		Only:      s.Only,
		Control:   slices.Concat(config.ControlFiles, commandFolders(folder)),
		Protected: relativeTo(folder, withTargets(sources)),
		Skip:      relativeTo(folder, slices.Concat(readOnly, s.Direct, withTargets(k.hidden()))),
		Ask:       s.Apply == act.ApplyAsk,
	}
}

var globCharacter = regexp.MustCompile(`[*?\[\]{}\\]`)

// commandFolders gives patterns for the parts of a folder that are in the server's PATH. It starts
// connectors and notifiers from there, with their credentials and outside the agent's sandbox.
func commandFolders(folder string) []string {
	var patterns []string
	for _, commands := range withTargets(filepath.SplitList(os.Getenv("PATH"))) {
		commands = filepath.Clean(commands)
		if rest, ok := inside(commands, folder); ok {
			patterns = append(patterns, "./"+globCharacter.ReplaceAllString(rest, `\$0`)+"/*")
		} else if commands == folder {
			patterns = append(patterns, "./*")
		}
	}
	return patterns
}

// withTargets adds where each path leads.
func withTargets(paths []string) []string {
	all := slices.Clone(paths)
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			all = append(all, target)
		}
	}
	return all
}

// relativeTo gives those of the paths that lie in a folder, as seen from there. For a file that is its own name.
func relativeTo(folder string, paths []string) []string {
	var relative []string
	for _, path := range paths {
		if rest, ok := inside(path, folder); ok {
			relative = append(relative, rest)
		} else if path == folder {
			relative = append(relative, filepath.Base(path))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(relative)))
}
