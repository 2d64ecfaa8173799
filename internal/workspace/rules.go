package workspace

import (
	_ "embed"
	"path"
	"strings"
	"sync"
)

//go:embed control.txt
var controlList string

var builtIn = sync.OnceValue(func() *patterns {
	set := &patterns{anyCase: true}
	for line := range strings.Lines(controlList) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			set.addRooted("**/" + line)
		}
	}
	return set
})

// class is how a path is treated.
type class int

const (
	// ordinary paths go both ways.
	ordinary class = iota
	// hidden paths are not copied, their absence is no deletion, and what the agent makes there is held.
	hidden
	// private paths only go to the copy.
	private
	// ignored paths go neither way.
	ignored
)

// rules are Rules, ready to match. What keeps a file from the agent or from the person ignores case, as the real folder may.
type rules struct {
	hide, private, only, control, protected patterns
	// skip has Rules.Skip, and the ".git" of each repository of the real folder.
	skip map[string]bool
	ask  bool
}

func compile(given Rules) *rules {
	r := &rules{
		hide: patterns{anyCase: true}, control: patterns{anyCase: true}, protected: patterns{anyCase: true},
		skip: map[string]bool{}, ask: given.Ask,
	}
	for _, p := range given.Hide {
		r.hide.add(p)
	}
	for _, p := range given.Private {
		r.private.add(p)
	}
	for _, p := range given.Only {
		r.only.addRooted(p)
	}
	for _, p := range given.Control {
		r.control.add(p)
	}
	for _, p := range given.Protected {
		r.protected.addPath(p)
	}
	for _, p := range given.Skip {
		r.skip[path.Clean(p)] = true
		r.hide.addPath(p)
	}
	return r
}

// classify gives the class of p, which lies in a folder of the class parent.
func (r *rules) classify(parent class, p string) class {
	if parent == ignored || r.skip[p] {
		return ignored
	}
	name := nameOf(p)
	isHidden := parent == hidden || r.hides(p) || fold(name) == ".git" || strings.HasPrefix(name, tempPrefix) || tooDeep(p)
	isPrivate := parent == private || r.private.match(p)
	switch {
	case isHidden && isPrivate:
		return ignored
	case isHidden:
		return hidden
	case isPrivate:
		return private
	default:
		return ordinary
	}
}

// hides reports whether p itself is hidden, or is a version that was set beside a hidden file.
func (r *rules) hides(p string) bool {
	original, _, kept := strings.Cut(p, keptInfix)
	return r.hide.match(p) || kept && r.hide.match(original)
}

func (r *rules) classOf(p string) class {
	if p == "" {
		return ordinary
	}
	return r.classify(r.classOf(parentOf(p)), p)
}
