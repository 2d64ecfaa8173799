package source

import (
	"fmt"
	"os"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/load/syntax"
)

// Gather reads the files that f refers to into its Others, and lists all that it looked
// for. One that cannot be read is left out, so that loading names the line which wants it.
func (f *File) Gather() (wanted []string, err error) {
	g := &gatherer{found: map[string][]byte{}}
	g.follow(f.Path, f.Text)
	f.Others = g.found
	if len(g.found) > maxOthers {
		return g.wanted, fmt.Errorf("%s refers to more than %d files", f.Path, maxOthers)
	}
	return g.wanted, nil
}

// gatherer follows the references from one file to others. It passes over every mistake, which loading will report.
type gatherer struct {
	found  map[string][]byte
	wanted []string
}

// follow reads all that a task or a behest.yaml refers to.
func (g *gatherer) follow(path string, text []byte) {
	r := syntax.NewReader(syntax.Options{Path: path, Scrutiny: syntax.RefuseNone})
	top := r.Parse(text)
	g.programs(r, top)
	for _, pattern := range r.Several(top.Get("use")) {
		matches, _ := doublestar.FilepathGlob(r.Glob(pattern))
		for _, match := range matches {
			used := r.Include(match)
			g.programs(used, used.Parse(g.read(r, match, syntax.MaxFile)))
		}
	}
	for _, connector := range r.Pairs(top.Get("connectors")) {
		g.read(r, r.Path(connector.Get("http").Get("openapi")), MaxOpenAPI)
		g.read(r, r.Path(connector.Get("shared_signals").Get("jwks_file")), syntax.MaxFile)
	}
	g.tasks(r, top)
}

// programs reads the file of each program in n.
func (g *gatherer) programs(r *syntax.Reader, n *syntax.Node) {
	g.read(r, r.Path(n.Get("program").Get("file")), syntax.MaxFile)
	for _, inner := range r.Pairs(n) {
		g.programs(r, inner)
	}
}

// tasks follows each task that one of n's steps starts.
func (g *gatherer) tasks(r *syntax.Reader, n *syntax.Node) {
	for _, step := range r.Pairs(n.Get("steps")) {
		path := r.Path(step.Get("task"))
		if text := g.read(r, path, syntax.MaxFile); text != nil {
			g.follow(path, text)
		}
		g.tasks(r, step)
	}
}

// read gives the text of a file that has not been read before, or nil.
func (g *gatherer) read(from *syntax.Reader, path string, limit int64) []byte {
	if path == from.Dir() {
		return nil // An absent key reads as the folder itself.
	}
	g.wanted = append(g.wanted, path)
	if g.found[path] != nil || len(g.found) > maxOthers {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := readUpTo(path, limit)
	if err != nil {
		return nil
	}
	g.found[path] = text
	return text
}
