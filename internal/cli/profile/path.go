package profile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/sandbox"
)

// linkFolder, in the agent's HOME, stands in for the folders of PATH that the sandbox does not have whole.
const linkFolder = ".behest/links"

// searchPath gives the agent's PATH, in the person's order. It grants nothing.
func (t *tools) searchPath() string {
	var folders []string
	for _, entry := range filepath.SplitList(t.getenv("PATH")) {
		folders = append(folders, t.inSandbox(entry)...)
	}
	folders = append(folders, filepath.SplitList(sandbox.DefaultPath)...)
	for _, folder := range t.known.HomePath {
		folders = append(folders, filepath.Join(sandbox.HomeDir, folder))
	}
	var path []string
	for _, folder := range folders {
		if printable(folder) && !strings.Contains(folder, ":") && !slices.Contains(path, folder) {
			path = append(path, folder)
		}
	}
	return strings.Join(path, ":")
}

// inSandbox gives the folders in which the agent finds what it may have of one entry of PATH.
func (t *tools) inSandbox(entry string) []string {
	if !filepath.IsAbs(entry) {
		return nil
	}
	folder, outside := t.resolve(entry)
	if !outside {
		return t.inCopy(filepath.Clean(entry))
	}
	if t.visible(folder) {
		return []string{folder}
	}
	var folders []string
	if slices.ContainsFunc(t.read, func(path string) bool { return filepath.Dir(path) == folder }) {
		folders = append(folders, folder)
	}
	if t.copyLinks(folder) {
		folders = append(folders, filepath.Join(sandbox.HomeDir, linkFolder, folder))
	}
	return folders
}

// inCopy gives the real name of an entry that is in the project, going by no link in there.
func (t *tools) inCopy(entry string) []string {
	if within(entry, t.Project) {
		return []string{entry}
	}
	// The person may reach the project by a link.
	for outer := entry; outer != filepath.Dir(outer); outer = filepath.Dir(outer) {
		if withoutLinks(outer) == t.Project {
			return []string{t.Project + strings.TrimPrefix(entry, outer)}
		}
	}
	return nil
}

// copyLinks notes each link in a folder that leads to a program which the sandbox has, and reports whether there is one.
func (t *tools) copyLinks(folder string) bool {
	entries, _ := os.ReadDir(folder) // A folder that cannot be listed has none to offer.
	found := false
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		link := filepath.Join(folder, entry.Name())
		target, ok := t.resolve(link)
		if ok && t.visible(target) && isProgram(target) && printable(link+target) {
			t.links[filepath.Join(linkFolder, link)] = target
			found = true
		}
	}
	return found
}

// missingInterpreter gives the interpreter of a virtual environment in the project, if the sandbox lacks it.
// The link may be an agent's work, so it is only ever a reason to tell the person.
func (t *tools) missingInterpreter(environment string) string {
	interpreter, err := filepath.EvalSymlinks(filepath.Join(t.Project, environment, "bin", "python"))
	if err != nil || t.visible(interpreter) || within(interpreter, t.Project) {
		return ""
	}
	return interpreter
}
