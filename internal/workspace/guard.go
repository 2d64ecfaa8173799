package workspace

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

const setID = fs.ModeSetuid | fs.ModeSetgid

var (
	asked       = Reason{Asked, "is held by `apply: ask`"}
	controlFile = Reason{ControlFile, "is a control file"}
	protected   = Reason{Protected, "is this run's task, or a file that it refers to"}
	repository  = Reason{Repository, "is part of a git repository's own files"}
	hiddenPath  = Reason{Hidden, "is at a path that is hidden from the agent"}
	outsideOnly = Reason{OutsideOnly, "is outside `only`"}
	setIDBits   = Reason{SetID, "has the setuid or setgid bit"}
	deepPath    = Reason{OverLimit, fmt.Sprintf("lies past the limit of %d folders or %d bytes in a path", maxDepth, maxPathBytes)}
)

// gitNames are the names that make a folder a bare repository, or that git obeys in one.
var gitNames = []string{
	"head", "objects", "refs", "commondir", "gitdir", "config", "config.worktree", "hooks", "info", "index", "packed-refs", "reftable",
	"modules", "worktrees",
}

// guard says which changes are held. It judges by the real folder and the record, never by the copy, which the agent could
// change in between.
type guard struct {
	record *Record
	rules  *rules
	links  *links
	// git has the control paths that the repositories' settings name.
	git     patterns
	gitList []string
	// found has the changes that a Sync has found and not yet recorded.
	found map[string]Version
}

func newGuard(r *Record, rules *rules) *guard {
	g := &guard{record: r, rules: rules}
	g.links = newLinks(g)
	return g
}

func (g *guard) setGitControl(paths []string) {
	if slices.Equal(paths, g.gitList) {
		return
	}
	g.gitList = slices.Clone(paths)
	g.git = patterns{anyCase: true}
	for _, p := range paths {
		g.git.addPath(p)
	}
	g.links.reconsider()
}

// whyHeld says why a change needs a person, or gives the zero Reason.
func (g *guard) whyHeld(path string, before, after Version) Reason {
	if tooDeep(path) {
		return deepPath
	}
	checks := []func(string, Version, Version) Reason{g.byName, g.byFolders, g.links.whyHeld, g.byMode, g.byOnly}
	for _, check := range checks {
		why := check(path, before, after)
		if why.Code != "" {
			return why
		}
	}
	if g.rules.ask {
		return asked
	}
	return Reason{}
}

// byName judges path, and each path that leads to it by a link in the real folder.
func (g *guard) byName(path string, _, _ Version) Reason {
	for _, name := range g.links.namesOf(path) {
		why := g.named(name)
		if why.Code == "" {
			continue
		}
		if name != path {
			why.Words = fmt.Sprintf("is reached by a link as %q, which %s", name, why.Words)
		}
		return why
	}
	if g.rules.classOf(path) == hidden {
		return hiddenPath
	}
	return Reason{}
}

// named says why this very path is held.
func (g *guard) named(path string) Reason {
	switch {
	case slices.Contains(strings.Split(fold(path), "/"), ".git"):
		return repository
	case g.rules.protected.cover(path):
		return protected
	case builtIn().cover(path) || g.rules.control.cover(path) || g.git.cover(path):
		return controlFile
	default:
		return Reason{}
	}
}

// onTheWay reports whether a held path is spelled through this one, so that a link here would move it.
func (g *guard) onTheWay(path string) bool {
	sets := []*patterns{builtIn(), &g.rules.control, &g.git, &g.rules.protected}
	return slices.ContainsFunc(sets, func(set *patterns) bool { return set.passThrough(path) })
}

// waiting gives the agent's version of path, if it has one that is not yet applied.
func (g *guard) waiting(path string) (Version, bool) {
	if v, found := g.found[path]; found {
		return v, true
	}
	if !g.record.waiting[path] {
		return Version{}, false
	}
	return g.record.entries[path].Open.After, true
}

// byFolders judges path by what the folders above it are, or would become: a bare repository, or a virtual environment.
func (g *guard) byFolders(path string, before, after Version) Reason {
	root, _ := g.record.real()
	folder, _ := root.walk("")
	defer func() { folder.close() }()
	at := ""
	mayStartPython := startsPython(path) || before.Type == Link || after.Type == Link
	for name := range strings.SplitSeq(path, "/") {
		has := func(wanted string) bool {
			st, _ := folder.stat(wanted)
			return st.Type != None
		}
		willHave := func(wanted string) bool {
			v, _ := g.waiting(join(at, wanted))
			return fold(name) == fold(wanted) || v.Type != None || has(wanted)
		}
		if isRepository(has) || slices.Contains(gitNames, fold(name)) && isRepository(willHave) {
			return repository
		}
		if mayStartPython && willHave("pyvenv.cfg") {
			return Reason{ControlFile, "decides what a Python virtual environment runs as it starts"}
		}
		next, _ := folder.sub(name)
		folder.close()
		folder = next
		at = join(at, name)
	}
	return Reason{}
}

// isRepository is git's own test of a folder. With a commondir, the objects and refs may be anywhere.
func isRepository(has func(string) bool) bool {
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// startsPython reports whether a file of this name in a virtual environment runs when that is activated or its Python starts.
func startsPython(path string) bool {
	path = fold(path)
	name := nameOf(path)
	folder := nameOf(parentOf(path))
	if folder == "bin" || folder == "scripts" {
		return strings.HasPrefix(name, "activate") || strings.HasPrefix(name, "deactivate") || strings.HasPrefix(name, "python")
	}
	return strings.HasSuffix(name, ".pth") || strings.Contains(path, "/sitecustomize") || strings.Contains(path, "/usercustomize")
}

func (g *guard) byMode(path string, before, after Version) Reason {
	bits := after.Mode & setID
	if after.Type == Folder && before.Type == Folder {
		bits &^= before.Mode
	}
	if after.Type == Folder && before.Type != Folder && bits != 0 {
		// A new folder gets setgid from the one that it is made in.
		bits &^= g.nearestFolder(path).Mode & fs.ModeSetgid
	}
	if bits != 0 {
		return setIDBits
	}
	return Reason{}
}

// nearestFolder gives the innermost real folder above path.
func (g *guard) nearestFolder(path string) Version {
	root, _ := g.record.real()
	for {
		path = parentOf(path)
		v := root.peek(path)
		if v.Type == Folder || path == "" {
			return v
		}
	}
}

func (g *guard) byOnly(path string, before, after Version) Reason {
	only := &g.rules.only
	if only.empty() || only.cover(path) || before.Type == None && after.Type == Folder && only.mayLieIn(path) {
		return Reason{}
	}
	return outsideOnly
}
