package load

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/value"
)

// Limits on what one file refers to.
const (
	maxOthers  = 200
	maxOpenAPI = 16 << 20 // bytes
)

// File is a file's text and its absolute path.
type File struct {
	Path string `json:"Path"`
	Text []byte `json:"Text"`
	// Others holds the files that it refers to, by absolute path. Loading reads nothing else.
	Others map[string][]byte `json:"Others"`
}

// Read gives a file's text, or enough of it to show that it is past [MaxFile].
func Read(path string) ([]byte, error) { return readUpTo(path, MaxFile) }

func readUpTo(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit+1))
}

// Text is a file as the ledger holds it: in UTF-8, though it may have been saved as UTF-16.
func Text(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return string(text)
}

// Gather reads the files that f refers to into its Others, and lists all that it looked
// for. One that cannot be read is left out, so that loading names the line which wants it.
func (f *File) Gather() (wanted []string, err error) {
	f.Others = map[string][]byte{}
	if f.gather(f.Path, f.Text, &wanted); len(f.Others) > maxOthers {
		err = fmt.Errorf("%s refers to more than %d files", f.Path, maxOthers)
	}
	return wanted, err
}

func (f *File) gather(path string, text []byte, wanted *[]string) {
	r := &reader{path: path, scrutiny: refuseNone}
	top := r.parse(text)
	add := func(path string, limit int64) []byte {
		if path == r.dir() {
			return nil
		}
		*wanted = append(*wanted, path)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || f.Others[path] != nil || len(f.Others) > maxOthers {
			return nil
		}
		text, err := readUpTo(path, limit)
		if err == nil {
			f.Others[path] = text
		}
		return text
	}
	// The file of a program in another file of Acts starts at the task too.
	var programs func(*node)
	programs = func(n *node) {
		add(r.file(n.get("program").get("file")), MaxFile)
		for _, inner := range r.pairs(n) {
			programs(inner)
		}
	}
	programs(top)
	for _, pattern := range r.several(top.get("use")) {
		matches, _ := doublestar.FilepathGlob(r.globFrom(pattern))
		for _, match := range matches {
			used := &reader{path: match, base: r.dir(), scrutiny: refuseNone}
			programs(used.parse(add(match, MaxFile)))
		}
	}
	for _, connector := range r.pairs(top.get("connectors")) {
		add(r.file(connector.get("http").get("openapi")), maxOpenAPI)
		add(r.file(connector.get("shared_signals").get("jwks_file")), MaxFile)
	}
	var steps func(*node)
	steps = func(n *node) {
		for _, step := range r.pairs(n.get("steps")) {
			if text := add(r.file(step.get("task")), MaxFile); text != nil {
				f.gather(r.file(step.get("task")), text, wanted)
			}
			steps(step)
		}
	}
	steps(top)
}

// file reads the path of another file.
func (r *reader) file(n *node) string { return constraint.Absolute(r.dir(), r.text(n)) }

// globFrom reads a pattern of files that starts at this one's folder. A comma there is plain, and the library would keep its escape.
func (r *reader) globFrom(n *node) string {
	return constraint.Absolute(strings.ReplaceAll(globEscapes.Replace(filepath.ToSlash(r.dir())), `\,`, ","), r.text(n))
}

// other gives the text of a file that n names.
func (r *reader) other(n *node) ([]byte, bool) {
	text, found := r.others[r.file(n)]
	if _, isText := n.v.(string); isText && !found {
		r.fail(n, "give the path of a file, starting from this one's folder", "%s cannot be read", r.file(n))
	}
	return text, found
}

func (f *File) version() string {
	all := string(f.Text)
	for _, path := range slices.Sorted(maps.Keys(f.Others)) {
		all += value.Digest(string(f.Others[path]))
	}
	return value.Digest(all)
}
