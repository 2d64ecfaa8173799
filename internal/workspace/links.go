package workspace

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	// maxHops is how many links Linux follows in one path.
	maxHops = 40
	// maxNames bounds the names of one path, which links that lead to each other could make endless.
	maxNames = 64
)

// links judges changes by the links of the real folder: those that a change makes, and those whose way it alters.
type links struct {
	guard *guard
	// known has each path where a link has been seen. What is there is looked up when it matters.
	known map[string]bool
	// control has those of known that are control paths, or on the way to one.
	control map[string]bool
	// through has, for a path, the links that may pass it. untraced has the links that are not yet entered there.
	through  map[string]map[string]bool
	untraced map[string]bool
	// aliases has where each control link leads, and passed the control link whose way passes a path. See refresh.
	aliases map[string]string
	passed  map[string]string
}

func newLinks(g *guard) *links {
	return &links{
		guard: g, known: map[string]bool{}, control: map[string]bool{}, through: map[string]map[string]bool{}, untraced: map[string]bool{},
	}
}

// note is told of each link that is seen in the real folder or is about to be there.
func (l *links) note(link string) {
	l.untraced[link] = true
	l.known[link] = true
	if l.matters(link) {
		l.control[link] = true
	}
}

func (l *links) matters(link string) bool {
	return l.guard.named(link).Code != "" || l.guard.onTheWay(link)
}

// reconsider is for when the control paths have changed.
func (l *links) reconsider() {
	for link := range l.known {
		l.note(link)
	}
}

// refresh finds where the control links of the real folder lead. hooks has its repositories' folders of hooks, which no walk
// enters, and where a link to a script in the working tree is common.
func (l *links) refresh(hooks []string) {
	root, _ := l.guard.record.real()
	todo := slices.Collect(maps.Keys(l.control))
	for _, folder := range hooks {
		todo = append(todo, folder)
		opened, _ := root.walk(folder)
		names, _ := opened.names()
		opened.close()
		for _, name := range names {
			if !strings.HasSuffix(name, ".sample") {
				todo = append(todo, join(folder, name))
			}
		}
	}
	l.aliases = map[string]string{}
	l.passed = map[string]string{}
	for i := 0; i < len(todo); i++ {
		link := todo[i]
		_, done := l.aliases[link]
		if done || root.peek(link).Type != Link {
			continue
		}
		way := l.follow(link, root.peek)
		for _, p := range way.passes {
			l.passed[p] = link
		}
		if !way.endsInside {
			continue
		}
		l.aliases[link] = way.end
		for other := range l.known {
			if within(other, way.end) && slices.ContainsFunc(l.namesOf(other), l.matters) {
				todo = append(todo, other)
			}
		}
	}
}

// namesOf gives p, and the paths that lead to it through control links.
func (l *links) namesOf(p string) []string {
	names := []string{p}
	for i := 0; i < len(names) && len(names) < maxNames; i++ {
		for link, end := range l.aliases {
			if within(names[i], end) {
				names = append(names, join(link, strings.TrimPrefix(names[i][len(end):], "/")))
			}
		}
	}
	return names
}

// way is how a link is followed.
type way struct {
	// passes has each path in the folder that is looked up, the link's own first.
	passes []string
	// leaves says that something outside the folder is looked up, other than the folders above it.
	leaves     bool
	endsInside bool
	end        string
}

// follow follows a link as Linux would, in a folder that look describes. A name that is missing is taken for a folder, since
// it could become one.
func (l *links) follow(link string, look func(string) Version) way {
	root := l.guard.record.root
	inside := func(full string) (string, bool) {
		return strings.TrimPrefix(strings.TrimPrefix(full, root), "/"), within(full, root)
	}
	var w way
	at := path.Join(root, parentOf(link))
	hops := 0
	for todo := []string{nameOf(link)}; len(todo) > 0 && hops <= maxHops; {
		next := path.Join(at, todo[0])
		named := todo[0] != ".." && next != at
		todo = todo[1:]
		p, isInside := inside(next)
		target := ""
		switch {
		case !named || next == "/" || within(root, next):
		case isInside:
			w.passes = append(w.passes, p)
			target = look(p).Target
		default:
			w.leaves = true
			target, _ = os.Readlink(next)
		}
		if target == "" {
			at = next
			continue
		}
		hops++
		todo = append(strings.Split(target, "/"), todo...)
		if path.IsAbs(target) {
			at = "/"
		}
	}
	w.end, w.endsInside = inside(at)
	return w
}

// danger says what is wrong with where a link leads, if anything.
func (l *links) danger(link string, look func(string) Version) string {
	if look(link).Type != Link {
		return ""
	}
	w := l.follow(link, look)
	for _, p := range w.passes {
		if l.through[p] == nil {
			l.through[p] = map[string]bool{}
		}
		l.through[p][link] = true
	}
	if w.leaves || !w.endsInside {
		return "out of the folder"
	}
	if l.guard.byName(w.end, Version{}, Version{}).Code != "" || l.guard.rules.hide.cover(w.end) {
		return "to a control file or a hidden one"
	}
	return ""
}

// whyHeld judges a change that makes, alters or removes a link: as the only one to be applied, and with all that wait.
func (l *links) whyHeld(p string, before, after Version) Reason {
	if before.Type != Link && after.Type != Link {
		return Reason{}
	}
	if link, found := l.passed[p]; found {
		return Reason{ControlFile, fmt.Sprintf("would change where the link %q leads, which is a control path", link)}
	}
	if after.Type == Link && slices.ContainsFunc(l.namesOf(p), l.guard.onTheWay) {
		return Reason{ControlFile, "is a link that would make control files of other files"}
	}
	if turnsBack(after.Target) {
		return Reason{LinkOut, "is a link with \"..\" after a name, which another link could lead out of the folder"}
	}
	root, _ := l.guard.record.real()
	for link := range l.untraced {
		l.danger(link, root.peek)
	}
	l.untraced = map[string]bool{}
	withAll := func(p string) Version {
		if v, waits := l.guard.waiting(p); waits {
			return v
		}
		return root.peek(p)
	}
	for _, others := range []func(string) Version{root.peek, withAll} {
		why := l.withChange(p, after, others, root.peek)
		if why.Code != "" {
			return why
		}
	}
	if after.Type == Link {
		l.note(p)
	}
	return Reason{}
}

// withChange judges the folder that others describes, with after at p. A link that is already astray is no reason.
func (l *links) withChange(p string, after Version, others, original func(string) Version) Reason {
	look := func(other string) Version {
		switch {
		case other == p:
			return after
		case within(other, p) && after.Type != Folder:
			return Version{}
		default:
			return others(other)
		}
	}
	if danger := l.danger(p, look); danger != "" {
		return Reason{LinkOut, "is a link that leads " + danger}
	}
	for _, link := range slices.Sorted(maps.Keys(l.through[p])) {
		if link == p || original(link).Type != Link || l.danger(link, original) != "" {
			continue
		}
		if danger := l.danger(link, look); danger != "" {
			return Reason{LinkOut, fmt.Sprintf("would make the link %q lead %s", link, danger)}
		}
	}
	return Reason{}
}

// turnsBack reports whether a target goes up after it has gone down.
func turnsBack(target string) bool {
	down := false
	for name := range strings.SplitSeq(target, "/") {
		if name == ".." && down {
			return true
		}
		down = down || name != ".." && name != "." && name != ""
	}
	return false
}
