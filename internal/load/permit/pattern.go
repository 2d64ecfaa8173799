package permit

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/pattern"
	"behest/internal/kernel/work"
	"behest/internal/load/syntax"
)

// staysInPlace reports whether text, filled into a path, cannot lead out of its folder.
func staysInPlace(text string) bool {
	segments := strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' })
	return !slices.Contains(segments, "..") && !slices.Contains(segments, ".")
}

func (r *Reader) glob(n *syntax.Node, at position) *string {
	glob, ok := r.file.Pattern(n, func(text string) (string, bool) { return syntax.EscapeGlob(text), staysInPlace(text) })
	if !ok {
		return nil
	}
	if !doublestar.ValidatePattern(glob) {
		r.file.Wrong(n, "a glob", `"**/*.pdf"`)
	}
	if err := pattern.CheckGlob(glob); err != nil {
		r.file.Fail(n, "use fewer braces", "%v", err)
	}
	if !at.path || strings.HasPrefix(glob, "**") || strings.HasPrefix(glob, "/") || filepath.IsAbs(glob) {
		return &glob
	}
	if !strings.Contains(glob, "/") {
		hint := `write "**/` + glob + `" for any folder, or "./` + glob + `" for this file's own`
		r.file.Fail(n, hint, "a glob on a path matches the whole path")
	}
	return new(absoluteGlob(r.file.Dir(), glob))
}

// absoluteGlob starts a relative glob at dir.
func absoluteGlob(dir, glob string) string {
	glob = strings.TrimPrefix(glob, "./")
	for strings.HasPrefix(glob, "../") {
		glob = strings.TrimPrefix(glob, "../")
		dir = filepath.Dir(dir)
	}
	return strings.TrimSuffix(syntax.EscapeGlob(filepath.ToSlash(dir)), "/") + "/" + glob
}

func (r *Reader) match(n *syntax.Node) *constraint.Pattern {
	source, ok := r.file.Pattern(n, func(text string) (string, bool) { return "(?:" + regexp.QuoteMeta(text) + ")", true })
	if !ok {
		return nil
	}
	match, err := constraint.NewPattern(source, r.file.Budget())
	if errors.Is(err, work.ErrLimit) {
		r.file.Fail(n, "use a simpler pattern, and max_length for the length", "%v", err)
	} else if err != nil {
		r.file.Fail(n, "use RE2 syntax", "%v", err)
	}
	return match
}

func (r *Reader) folders(n *syntax.Node) []string {
	var folders []string
	for _, item := range r.file.Several(n) {
		written, _ := item.Value.(string)
		// An input may be the whole folder. As a part of one, it must name something inside the rest.
		whole := strings.HasPrefix(written, "${{") && strings.Count(written, "}}") == 1 && strings.HasSuffix(written, "}}")
		folder, ok := r.file.Pattern(item, func(text string) (string, bool) {
			return text, whole || staysInPlace(text) && strings.Trim(text, `/\`) != ""
		})
		if written == "~" || strings.HasPrefix(written, "~/") {
			folder = r.home.UserHome() + strings.TrimPrefix(folder, "~")
		}
		if !r.file.Options().Data && strings.Contains(written, "*") && !strings.Contains(written, "${{") {
			r.file.Fail(item, "name the folder alone, and put a pattern in glob", "under takes a folder, not a pattern")
		}
		if ok {
			folders = append(folders, constraint.Absolute(r.file.Dir(), folder))
		}
	}
	return folders
}

// holeInHost finds a ${{ }} with more of the host after it, which a filled-in slash would cut off.
var holeInHost = regexp.MustCompile(`^([^/]*://)?[^/]*\}\}[^/]`)

// urls gives an empty list, not nil, for one that is written empty.
func (r *Reader) urls(n *syntax.Node) []constraint.URL {
	if n == nil {
		return nil
	}
	patterns := []constraint.URL{}
	for _, item := range r.file.Several(n) {
		special := "*"
		if holeInHost.MatchString(expr.AsText(item.Value)) {
			special = "*/"
		}
		text, ok := r.file.Pattern(item, func(text string) (string, bool) { return text, !strings.ContainsAny(text, special) })
		if !ok {
			continue
		}
		var pattern constraint.URL
		if err := pattern.UnmarshalText([]byte(text)); err != nil {
			r.file.Fail(item, "write it like https://*.example.com/docs", "%q will not do: %v", text, err)
			continue
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func (r *Reader) addresses(n *syntax.Node) []string {
	var listed []string
	for _, item := range r.file.Several(n) {
		text, ok := r.file.Pattern(item, func(text string) (string, bool) { return text, !strings.HasPrefix(text, "@") })
		listed = append(listed, text)
		isDomain := strings.HasPrefix(text, "@") && constraint.IsAddress("x"+text)
		if ok && !constraint.IsAddress(text) && !isDomain {
			r.file.Wrong(item, "an address or an @domain", `"billing@example.com" or "@example.com"`)
		}
	}
	return listed
}
