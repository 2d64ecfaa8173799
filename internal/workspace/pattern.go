package workspace

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const wildcards = `*?[]{}\`

// CheckPattern says why p cannot be one of the patterns in [Rules].
func CheckPattern(p string) error {
	switch {
	case p == "":
		return errors.New("a pattern cannot be empty")
	case strings.HasPrefix(p, "/") || strings.HasPrefix(p, "~/"):
		return fmt.Errorf("the pattern %q must be relative to the folder", p)
	case slices.Contains(strings.Split(p, "/"), ".."):
		return fmt.Errorf("the pattern %q leads out of the folder", p)
	case !doublestar.ValidatePattern(p):
		return fmt.Errorf("the pattern %q has a bracket, a brace or a backslash that is not closed", p)
	}
	return nil
}

// patterns is a set of patterns. Most are plain names, which cost one lookup together.
type patterns struct {
	// anyCase makes the set match as a file system that ignores case would.
	anyCase bool
	// names and nameGlobs match the last part of a path, and globs the whole of it.
	names     map[string]bool
	nameGlobs []string
	globs     []string
	// ways match the folders on the way to what globs match.
	ways []string
}

// add adds a pattern as .gitignore would read it.
func (s *patterns) add(p string) {
	if p == "." || strings.Contains(strings.TrimSuffix(p, "/"), "/") {
		s.addRooted(p)
		return
	}
	s.addRooted("**/" + p)
}

// addRooted adds a pattern that starts at the top of the folder.
func (s *patterns) addRooted(p string) {
	p = s.spelling(path.Clean(p))
	if p == "." {
		p = "**"
	}
	name, anywhere := strings.CutPrefix(p, "**/")
	switch {
	case !anywhere || strings.Contains(name, "/"):
		s.globs = append(s.globs, p)
		for way := parentOf(p); way != "" && way != "**"; way = parentOf(way) {
			s.ways = append(s.ways, way)
		}
	case strings.ContainsAny(name, wildcards):
		s.nameGlobs = append(s.nameGlobs, name)
	case s.names == nil:
		s.names = map[string]bool{name: true}
	default:
		s.names[name] = true
	}
}

// addPath adds one path, whose characters all stand for themselves.
func (s *patterns) addPath(p string) {
	var quoted []byte
	for _, b := range []byte(p) {
		if strings.IndexByte(wildcards, b) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, b)
	}
	s.addRooted(string(quoted))
}

func (s *patterns) spelling(p string) string {
	if s.anyCase {
		return fold(p)
	}
	return p
}

func (s *patterns) empty() bool {
	return len(s.names)+len(s.nameGlobs)+len(s.globs) == 0
}

// match reports whether a pattern names p itself.
func (s *patterns) match(p string) bool {
	return !s.empty() && s.matchSpelt(s.spelling(p))
}

func (s *patterns) matchSpelt(p string) bool {
	name := nameOf(p)
	return s.names[name] || matchAny(s.nameGlobs, name) || matchAny(s.globs, p)
}

// cover reports whether a pattern names p or a folder that p is in.
func (s *patterns) cover(p string) bool {
	if s.empty() {
		return false
	}
	for p = s.spelling(p); p != ""; p = parentOf(p) {
		if s.matchSpelt(p) {
			return true
		}
	}
	return false
}

// passThrough reports whether a pattern spells out p as a folder on the way to what it names.
func (s *patterns) passThrough(p string) bool {
	return matchAny(s.ways, s.spelling(p))
}

// mayLieIn reports whether something in the folder p could match.
func (s *patterns) mayLieIn(p string) bool {
	anywhere := func(glob string) bool { return strings.HasPrefix(glob, "**/") }
	return len(s.names)+len(s.nameGlobs) > 0 || slices.ContainsFunc(s.globs, anywhere) || s.passThrough(p)
}

func matchAny(globs []string, p string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, relevantPart(glob, p)) })
}

// relevantPart gives as much of the end of p as a glob such as **/a/b could look at, so that a deep path costs no more than another.
func relevantPart(glob, p string) string {
	rest, anywhere := strings.CutPrefix(glob, "**/")
	if !anywhere || strings.Contains(rest, "**") || strings.Contains(rest, "[") {
		return p
	}
	above := p
	for range strings.Count(rest, "/") + 1 {
		above = parentOf(above)
	}
	return strings.TrimPrefix(p[len(above):], "/")
}

// fold spells p in lower case, without the invisible characters that some file systems overlook in a name.
func fold(p string) string {
	if isASCII(p) {
		return strings.ToLower(p)
	}
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, p)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] > unicode.MaxASCII {
			return false
		}
	}
	return true
}

// parentOf gives the folder that p is in. The top of the folder is "".
func parentOf(p string) string {
	return p[:max(strings.LastIndexByte(p, '/'), 0)]
}

func nameOf(p string) string {
	return p[strings.LastIndexByte(p, '/')+1:]
}

func join(folder, name string) string {
	if folder == "" || name == "" {
		return folder + name
	}
	return folder + "/" + name
}

// within reports whether p is folder or lies in it.
func within(p, folder string) bool {
	return folder == "" || p == folder || strings.HasPrefix(p, folder+"/")
}
