package task

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/pattern"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// use reads the Acts of other files.
func (w *workflow) use(n *syntax.Node) {
	read := map[string]bool{w.Options().Path: true}
	for _, item := range w.Several(n) {
		for _, path := range filesMatching(w.Reader, item) {
			if !read[path] {
				read[path] = true
				w.useFile(path, w.Options().Others[path])
			}
		}
	}
}

// filesMatching lists the other files that the glob in n matches. It is a problem if there is none.
func filesMatching(r *syntax.Reader, n *syntax.Node) []string {
	glob := r.Glob(n)
	if glob == "" {
		return nil
	}
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(r.Options().Others)) {
		matches, err := pattern.Glob(filepath.ToSlash(glob), filepath.ToSlash(path), r.Budget())
		if err != nil {
			r.Fail(n, "use fewer globs, or simpler ones", "%v", err)
			return nil
		}
		if matches {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		r.Fail(n, "give a path or a glob, starting from this file's folder", "no file matches %s", glob)
	}
	return paths
}

// useFile reads a map of Acts, the same under `acts`, or one Act that has the file's name.
func (w *workflow) useFile(path string, text []byte) {
	own := w.Reader
	w.Reader = own.Include(path)
	defer func() {
		own.Merge(w.Reader)
		w.Reader = own
	}()
	w.define(actsIn(w.Reader, path, text))
}

// actsIn gives the Acts of a file that is used, in any of its three forms.
func actsIn(r *syntax.Reader, path string, text []byte) []*syntax.Node {
	top := r.Parse(text)
	switch {
	case top == nil:
		return nil
	case top.Has("acts"):
		r.Object(top, "acts")
		return r.Pairs(top.Get("acts"))
	case top.Has("does") || top.Has(runners...):
		top.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		return []*syntax.Node{top}
	}
	return r.Pairs(top)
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
