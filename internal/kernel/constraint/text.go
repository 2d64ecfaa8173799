package constraint

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"behest/internal/kernel/pattern"
	"behest/internal/kernel/work"
)

// Pattern is an RE2 expression that must match a whole string. It is compiled only when a decision has paid for that.
type Pattern struct{ source string }

// NewPattern refuses a pattern that is wrong or too large.
func NewPattern(source string, budget *work.Budget) (*Pattern, error) {
	if err := pattern.Check(source, budget); err != nil {
		return nil, err
	}
	return &Pattern{source: source}, nil
}

// UnmarshalText reads a pattern that is on record. It refuses none, so a run opens whatever limits its patterns once met.
func (p *Pattern) UnmarshalText(text []byte) error {
	p.source = string(text)
	return nil
}

// MarshalText writes the pattern as it was written.
func (p *Pattern) MarshalText() ([]byte, error) { return []byte(p.source), nil }

func (p *Pattern) String() string { return p.source }

// climbs reports whether a path has a ".." segment.
func climbs(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == ".." {
			return true
		}
	}
	return false
}

func glob(written, text string, env *Env) Result {
	if !env.Budget.Spend(len(text)) || (strings.Contains(text, "..") && climbs(text)) || strings.ContainsRune(text, 0) {
		return Unclear
	}
	result := fitsPath(filepath.ToSlash(text), func(path string) bool {
		return env.matched(pattern.Glob(written, path, env.Budget)) == Fits
	})
	if env.Budget.Err() != nil {
		return Unclear
	}
	return result
}

// fitsPath is Unclear for a path that fits only once it is cleaned, so that a
// stray "." or "/" gets nothing past a `not`.
func fitsPath(text string, fits func(string) bool) Result {
	if fits(text) {
		return Fits
	}
	if clean := path.Clean(text); clean != text && text != "" && fits(clean) {
		return Unclear
	}
	return Misses
}

// under takes only paths that [Absolute] has been through.
func under(folders []string, path string) Result {
	if !filepath.IsAbs(path) || filepath.Clean(path) != path || strings.ContainsRune(path, 0) {
		return Unclear
	}
	for _, folder := range folders {
		rest, ok := strings.CutPrefix(path, folder)
		if ok && (rest == "" || rest[0] == filepath.Separator || folder[len(folder)-1] == filepath.Separator) {
			return Fits
		}
	}
	return Misses
}

// Absolute cleans a path; a relative one starts at dir.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// address leaves out quoting, comments and the % and ! of source routes, all of
// which mail software reads in different ways.
var address = regexp.MustCompile(`^[A-Za-z0-9#$&'*+/=?^_{|}~.-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

// IsAddress reports whether text is exactly one bare mail address.
func IsAddress(text string) bool { return address.MatchString(text) && !strings.Contains(text, "=?") }

func email(listed []string, text string) Result {
	if !IsAddress(text) {
		return Unclear
	}
	for _, allowed := range listed {
		if strings.EqualFold(allowed, text) || strings.EqualFold(allowed, text[strings.IndexByte(text, '@'):]) {
			return Fits
		}
	}
	return Misses
}
