package suggest

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/value"
)

// texts limits an argument whose values are strings.
func (d *draft) texts(values []any, at site) *yaml.Node {
	all := make([]string, len(values))
	longest := 0
	for i, v := range values {
		all[i] = v.(string)
		longest = max(longest, utf8.RuneCountInString(all[i]))
	}
	place := d.place(values, at)
	switch {
	case place != nil && (len(all) > 1 || get(place, "url") != nil):
		return place
	case len(all) > 1 && every(all, isDate.MatchString):
		return mapping("min", text(slices.Min(all)), "max", text(slices.Max(all)))
	case place != nil || at.path || len(all) <= few && !slices.ContainsFunc(all, isProse):
		return d.oneOf(values, at)
	case !slices.ContainsFunc(all, isProse) && shape(all) != "":
		return mapping("match", literal(shape(all)))
	case !slices.ContainsFunc(all, isProse) && len(all) <= 10*few:
		return d.oneOf(values, at)
	}
	limit := mapping("max_length", literal(roundUp(value.Int(int64(longest)), 1).Number()))
	if admits(constraint.Constraint{Links: []constraint.URL{}}, values...) {
		set(limit, "links", sequence())
		return limit
	}
	hosts := patterns(link.FindAllString(strings.Join(all, " "), -1), false)
	if hosts != nil && admits(constraint.Constraint{Links: hosts}, values...) {
		set(limit, "links", patternList(hosts))
	}
	return limit
}

var (
	isDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	link   = regexp.MustCompile(`https?://[\w.:-]*\w`)
	digits = regexp.MustCompile(`\d+`)
)

// isProse reports whether a string is something written, which will never be written just so again.
func isProse(s string) bool {
	isSentence := strings.Contains(s, " ") && strings.ContainsAny(s[len(s)-1:], ".!?")
	return len(s) > 80 || strings.Contains(s, "\n") || len(strings.Fields(s)) > 4 || isSentence
}

// shape is a pattern for strings that differ only in their digits, or empty.
func shape(all []string) string {
	of := func(s string) string { return digits.ReplaceAllString(regexp.QuoteMeta(s), "[0-9]+") }
	alike := every(all, func(s string) bool { return of(s) == of(all[0]) })
	longNumbers := every(all, func(s string) bool { return len(digits.FindString(s)) > 7 })
	if alike && !longNumbers {
		return of(all[0])
	}
	return ""
}

func every(all []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(all, func(s string) bool { return !holds(s) })
}

// place limits strings to their folders, hosts or addresses, or gives nil if they are none of these.
func (d *draft) place(values []any, at site) *yaml.Node {
	all := make([]string, len(values))
	for i, v := range values {
		// In these constraints a * or a ${{ would be syntax.
		all[i] = v.(string)
		if strings.Contains(all[i], "*") || strings.Contains(all[i], "${{") {
			return nil
		}
	}
	was := at.prior.limit
	switch {
	case (at.path || was != nil && was.Under != nil) && every(all, filepath.IsAbs):
		return d.folders(all, was)
	case every(all, constraint.IsAddress):
		slices.Sort(all)
		domain := all[0][strings.LastIndexByte(all[0], '@'):]
		if len(all) > few && every(all, func(s string) bool { return strings.HasSuffix(s, domain) }) {
			if was == nil || was.Email == nil || slices.Contains(was.Email, domain) {
				return mapping("email", text(domain))
			}
		}
		return mapping("email", oneOrMore(all))
	}
	within := patterns(all, true)
	if within == nil || !admits(constraint.Constraint{URL: within}, values...) {
		return nil
	}
	for _, p := range within {
		if was != nil && !admits(constraint.Constraint{URL: was.URL}, p.String()) {
			return nil
		}
	}
	return mapping("url", patternList(within))
}

// folders gives those that hold some paths, or nil where they would be most of the disk or more than the task had.
func (d *draft) folders(paths []string, was *constraint.Constraint) *yaml.Node {
	var folders []string
	for _, p := range paths {
		// A path with no extension may itself be a folder, whose parent was never touched.
		if filepath.Ext(p) != "" && (was == nil || admits(constraint.Constraint{Under: was.Under}, filepath.Dir(p))) {
			p = filepath.Dir(p)
		}
		folders = append(folders, p)
	}
	slices.Sort(folders)
	var outer []string
	for _, folder := range folders {
		if outer == nil || !admits(constraint.Constraint{Under: outer}, folder) {
			outer = append(outer, folder)
		}
	}
	// The task's own folder holds the task, and all else that lies about.
	if len(paths) <= few && admits(constraint.Constraint{Under: outer}, d.task.Dir) {
		return nil
	}
	if slices.ContainsFunc(outer, func(f string) bool { return filepath.Dir(f) == f }) {
		return nil
	}
	for i := range outer {
		outer[i] = d.shorten(outer[i])
	}
	limit := mapping("under", oneOrMore(outer))
	ext := filepath.Ext(paths[0])
	if plainExtension.MatchString(ext) && every(paths, func(p string) bool { return filepath.Ext(p) == ext }) {
		set(limit, "glob", text("**/*"+ext))
	}
	return limit
}

var plainExtension = regexp.MustCompile(`^\.\w+$`)

// shorten writes a path from the task's folder, if it lies there.
func (d *draft) shorten(p string) string {
	rest, err := filepath.Rel(d.task.Dir, p)
	if !d.relative || err != nil || !filepath.IsLocal(rest) {
		return p
	}
	return strings.TrimSuffix("./"+filepath.ToSlash(rest), "/.")
}

// patterns gives one for each host of some URLs, with the path that they share if deep is set. It is nil unless all are URLs.
func patterns(urls []string, deep bool) (all []constraint.URL) {
	shared := map[string]string{}
	var hosts []string
	for _, written := range urls {
		u, err := url.Parse(written)
		if err != nil || u.Host == "" || u.Scheme == "" {
			return nil
		}
		host := u.Scheme + "://" + strings.ToLower(u.Host)
		at := path.Clean("/" + u.EscapedPath())
		if earlier, seen := shared[host]; seen {
			for at != "/" && !strings.HasPrefix(earlier+"/", at+"/") {
				at = path.Dir(at)
			}
		} else {
			hosts = append(hosts, host)
		}
		shared[host] = at
	}
	slices.Sort(hosts)
	for _, host := range hosts {
		var pattern constraint.URL
		written := host
		if deep {
			written += strings.TrimSuffix(shared[host], "/")
		}
		if err := pattern.UnmarshalText([]byte(written)); err != nil {
			return nil
		}
		all = append(all, pattern)
	}
	return all
}

func patternList(all []constraint.URL) *yaml.Node {
	written := make([]string, len(all))
	for i, p := range all {
		written[i] = p.String()
	}
	return oneOrMore(written)
}

func oneOrMore(all []string) *yaml.Node {
	if len(all) == 1 {
		return text(all[0])
	}
	return literal(value.List(all))
}
