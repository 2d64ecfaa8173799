package profile

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"behest/internal/problem"
)

const (
	// maxLinks is as many as Linux follows in one path.
	maxLinks = 40
	// settingsSize is how much is read of a tool's settings or of a script.
	settingsSize = 1 << 20
)

// Machine is where a person starts an agent.
type Machine struct {
	// Dir is the working folder. Project is the top of the repository that it is in, or else Dir. Neither has a link in it.
	Dir, Project string

	userHome, behestHome string
	// untrusted is the project, or the outermost repository around it, where an earlier agent may have written too.
	untrusted string
	getenv    func(string) string
}

// NewMachine finds the project of a working folder, and refuses one that is too wide to be a project.
func NewMachine(dir, userHome, behestHome string, getenv func(string) string) (*Machine, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	m := &Machine{Dir: dir, userHome: withoutLinks(userHome), behestHome: withoutLinks(behestHome), getenv: getenv}
	switch {
	case dir == m.userHome:
		return nil, problem.Usage.Errorf("%s is your whole home, with your keys and settings; go to a project's folder first", dir)
	case m.tooWide(dir):
		return nil, problem.Usage.Errorf("%s holds far more than a project; go to a project's folder first", dir)
	case within(dir, m.behestHome):
		return nil, problem.Usage.Errorf("%s is in Behest's own home, which no agent may see; go to a project's folder first", dir)
	case !utf8.ValidString(dir):
		return nil, problem.Usage.Errorf("the name of %q is not UTF-8, so a task cannot hold it; rename it", dir)
	}
	var repositories []string
	for folder := dir; !m.tooWide(folder); folder = filepath.Dir(folder) {
		if isRepository(folder) {
			repositories = append(repositories, folder)
		}
	}
	if repositories == nil {
		repositories = []string{dir}
	}
	m.Project = repositories[0]
	m.untrusted = repositories[len(repositories)-1]
	return m, nil
}

// tooWide reports whether a folder is the root, or holds the person's home.
func (m *Machine) tooWide(folder string) bool {
	return folder == filepath.Dir(folder) || within(m.userHome, folder)
}

// isRepository passes over an empty .git folder, as git does.
func isRepository(folder string) bool {
	info, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil && (info.Mode().IsRegular() || exists(filepath.Join(folder, ".git", "HEAD")))
}

// locate gives the real paths of a place from the data that exist. A place begins with /, ~/ or a variable's $NAME,
// or with @ for each folder in PATH. As in a shell, .. after a link leads to the parent of its target.
func (m *Machine) locate(places ...string) []string {
	var found []string
	for _, place := range places {
		for _, path := range m.expand(place) {
			target, ok := m.resolve(path)
			if ok && !slices.Contains(found, target) {
				found = append(found, target)
			}
		}
	}
	return found
}

func (m *Machine) expand(place string) []string {
	first, rest, _ := strings.Cut(place, "/")
	switch {
	case first == "~" && m.userHome != "":
		return []string{m.userHome + "/" + rest}
	case strings.HasPrefix(first, "$"):
		return under(filepath.SplitList(m.getenv(first[1:])), rest)
	case strings.HasPrefix(first, "@"):
		return under(filepath.SplitList(m.getenv("PATH")), place[1:])
	}
	return []string{place}
}

// under does not clean the paths, since that would take .. before links.
func under(folders []string, rest string) []string {
	var paths []string
	for _, folder := range folders {
		if filepath.IsAbs(folder) {
			paths = append(paths, folder+"/"+rest)
		}
	}
	return paths
}

// resolve follows the links in an absolute path. It fails if the path does not exist, or if the way enters the project.
func (m *Machine) resolve(path string) (target string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	target = "/"
	ahead := strings.Split(path, "/")
	for links := 0; len(ahead) > 0; {
		next := filepath.Join(target, ahead[0])
		ahead = ahead[1:]
		info, err := os.Lstat(next)
		if err != nil || within(next, m.untrusted) {
			return "", false
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			target = next
			continue
		}
		links++
		leadsTo, err := os.Readlink(next)
		if err != nil || links > maxLinks {
			return "", false
		}
		if filepath.IsAbs(leadsTo) {
			target = "/"
		}
		ahead = append(strings.Split(leadsTo, "/"), ahead...)
	}
	return target, true
}

func withoutLinks(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || path == "" {
		return path
	}
	return target
}

// within reports whether path is folder or lies in it.
func within(path, folder string) bool {
	return folder != "" && (path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/"))
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// printable reports whether a task can hold a text.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// readStart gives up to size bytes of a regular file, and nothing for anything else.
func readStart(path string, size int64) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, size))
	return string(text)
}
