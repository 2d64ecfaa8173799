package load

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// use reads the Acts of other files. Each holds a map of Acts, the same under `acts`, or one Act that has the file's name.
func (w *workflow) use(n *node) {
	read := map[string]bool{w.path: true}
	for _, pattern := range w.several(n) {
		glob := w.globFrom(pattern)
		paths := slices.DeleteFunc(slices.Sorted(maps.Keys(w.others)), func(path string) bool {
			return !doublestar.MatchUnvalidated(filepath.ToSlash(glob), filepath.ToSlash(path))
		})
		if len(paths) == 0 {
			w.fail(pattern, "give a path or a glob, starting from this file's folder", "no file matches %s", glob)
		}
		for _, path := range paths {
			if !read[path] {
				read[path] = true
				w.useFile(path)
			}
		}
	}
}

func (w *workflow) useFile(path string) {
	// Problems name the other file, and its relative paths still start at the task.
	own, earlier := w.path, w.problems
	w.base, w.path, w.problems = w.dir(), path, nil
	defer func() { w.path, w.problems = own, append(earlier, w.problems...) }()
	top := w.parse(w.others[path])
	switch {
	case top == nil:
	case top.get("acts") != nil && w.object(top, "acts"):
		w.define(w.pairs(top.get("acts")))
	case slices.ContainsFunc(append([]string{"does"}, runners...), func(key string) bool { return top.get(key) != nil }):
		top.name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		w.define([]*node{top})
	default:
		w.define(w.pairs(top))
	}
}

func (w *workflow) define(acts []*node) {
	for _, n := range acts {
		if earlier := w.contracts[n.name]; earlier != nil {
			w.fail(n, "rename one", "the Act %s is also defined at %s", n.name, earlier.Line)
		}
		w.contracts[n.name], w.acts = w.contract(n, w.named(n)), append(w.acts, n.name)
	}
}

// offer reads the Acts that an outside agent may call, each as a tool of its own name.
func (w *workflow) offer(n *node) (offered map[string]*act.Contract) {
	for _, item := range w.several(n) {
		name := w.choice(item, w.acts...)
		connector, _ := operation.Split(strings.Replace(name, "_", ".", 1))
		if len(name) > 48 || strings.Contains(name, "_") && (connector == "behest" || w.config.Connectors[connector] != nil) {
			w.fail(item, "rename the Act", "as a tool's name, %s is longer than 48 characters or could be an operation of %s", name, connector)
		}
		if offered == nil {
			offered = map[string]*act.Contract{}
		}
		offered[name] = w.contracts[name]
	}
	return offered
}
