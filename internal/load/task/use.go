package task

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/operation"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// use reads the Acts of other files.
func (w *workflow) use(n *syntax.Node) {
	others := w.Options().Others
	read := map[string]bool{w.Options().Path: true}
	for _, pattern := range w.Several(n) {
		glob := w.Glob(pattern)
		paths := slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(path string) bool {
			return !doublestar.MatchUnvalidated(filepath.ToSlash(glob), filepath.ToSlash(path))
		})
		if len(paths) == 0 {
			w.Fail(pattern, "give a path or a glob, starting from this file's folder", "no file matches %s", glob)
		}
		for _, path := range paths {
			if !read[path] {
				read[path] = true
				w.useFile(path, others[path])
			}
		}
	}
}

// useFile reads a map of Acts, the same under `acts`, or one Act that has the file's name.
func (w *workflow) useFile(path string, text []byte) {
	own := w.Reader
	w.Reader = own.Include(path)
	defer func() {
		own.Merge(w.Reader)
		w.Reader = own
	}()
	top := w.Parse(text)
	switch {
	case top == nil:
	case top.Has("acts"):
		w.Object(top, "acts")
		w.define(w.Pairs(top.Get("acts")))
	case top.Has("does") || top.Has(runners...):
		top.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		w.define([]*syntax.Node{top})
	default:
		w.define(w.Pairs(top))
	}
}

func (w *workflow) define(acts []*syntax.Node) {
	for _, n := range acts {
		if earlier := w.contracts[n.Name]; earlier != nil {
			w.Fail(n, "rename one", "the Act %s is also defined at %s", n.Name, earlier.Line)
		}
		name := w.Name(n)
		w.contracts[name] = w.contract(n, name)
		w.names.Acts = append(w.names.Acts, name)
	}
}

// offer reads the Acts that an outside agent may call, each as a tool of its own name.
func (w *workflow) offer(n *syntax.Node) map[string]*act.Contract {
	items := w.Several(n)
	if len(items) == 0 {
		return nil
	}
	offered := map[string]*act.Contract{}
	for _, item := range items {
		name := w.Choice(item, w.names.Acts...)
		connector, _ := operation.Split(strings.Replace(name, "_", ".", 1))
		couldBeOperation := strings.Contains(name, "_") && (connector == "behest" || w.env.Config.HasConnector(connector))
		if len(name) > 48 || couldBeOperation {
			w.Fail(item, "rename the Act",
				"as a tool's name, %s is longer than 48 characters or could be an operation of %s", name, connector)
		}
		offered[name] = w.contracts[name]
	}
	return offered
}
