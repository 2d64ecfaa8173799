package load

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
)

// reader turns nodes into typed values. Each method takes nil for an absent key,
// and on a wrong value notes a problem and carries on, so that one pass finds them all.
type reader struct {
	path               string
	problems, warnings Problems
	scrutiny           scrutiny
	// outage, if set, is an [Outage], and makes the problems moot.
	outage error
	// home stands for ~ in a folder.
	home string
	now  time.Time
	// input fills ${{ }}. It is nil where there are no inputs.
	input *inputs
	// data marks text that no author wrote, in which nothing is evaluated.
	data   bool
	others map[string][]byte
	// base and line, if set, stand for the file's folder and for each FILE:LINE in it.
	base, line string
	// shape, if set, says what is declared of the value that a reference reads.
	shape func(expr.Ref) (s shape, missing string)
}

func (r *reader) dir() string { return cmp.Or(r.base, filepath.Dir(r.path)) }

func (r *reader) at(n *node) string { return cmp.Or(r.line, fmt.Sprintf("%s:%d", r.path, n.line)) }

func (r *reader) fail(n *node, hint, format string, args ...any) {
	r.problems = append(r.problems, Problem{r.path, n.line, fmt.Sprintf(format, args...), hint})
}

func (r *reader) warn(n *node, hint, format string, args ...any) {
	r.warnings = append(r.warnings, Problem{r.path, n.line, fmt.Sprintf(format, args...), hint})
}

func (r *reader) err() error {
	if r.outage != nil || len(r.problems) == 0 {
		return r.outage
	}
	return r.problems.tidy()
}

func (r *reader) wrong(n *node, want, example string) {
	got := value.Brief(n.v)
	if n.v == nil {
		got = "empty"
	}
	r.fail(n, "write it like "+example, "%s must be %s, but is %s", n.name, want, got)
}

// pairs gives the fields of a map whose keys are the author's own.
func (r *reader) pairs(n *node) (fields []*node) {
	if n != nil && !n.isMap() {
		r.wrong(n, "a map", "{name: value}")
	} else if n != nil {
		for _, key := range n.keys {
			fields = append(fields, n.fields[key])
		}
	}
	return fields
}

// object checks that n is a map with no keys but these. One marked with ! is required.
func (r *reader) object(n *node, keys ...string) bool {
	known := make([]string, len(keys))
	for i, key := range keys {
		known[i] = strings.TrimSuffix(key, "!")
	}
	ok := n.isMap()
	for _, field := range r.pairs(n) {
		if !slices.Contains(known, field.name) {
			r.fail(field, Suggest(field.name, known), "unknown key %q in %s", field.name, n.name)
			ok = false
		}
	}
	// A misspelt key is not reported as missing too.
	for i := 0; i < len(keys) && ok; i++ {
		if keys[i] != known[i] && n.get(known[i]) == nil {
			r.fail(n, "add it", "%s has no %q", n.name, known[i])
		}
	}
	return n.isMap()
}

// oneKey gives the one of some keys that n has.
func (r *reader) oneKey(n *node, keys ...string) *node {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return n.get(key) == nil })
	if len(given) == 1 {
		return n.get(given[0])
	}
	if len(given) > 1 || len(r.problems) == 0 {
		r.fail(n, "give exactly one of "+strings.Join(keys, ", "), "%s has %d of the keys that say what it is", n.name, len(given))
	}
	return nil
}

func (r *reader) list(n *node) []*node {
	if n == nil {
		return nil
	}
	if _, ok := n.v.([]any); !ok {
		r.wrong(n, "a list", "[a, b]")
	}
	return n.items
}

// several takes a list, or one item by itself.
func (r *reader) several(n *node) []*node {
	if n == nil {
		return nil
	}
	if _, ok := n.v.([]any); ok {
		return n.items
	}
	return []*node{n}
}

func (r *reader) text(n *node) string {
	if n == nil {
		return ""
	}
	text, ok := n.v.(string)
	if !ok || strings.TrimSpace(text) == "" {
		r.wrong(n, "text", `"some text"`)
	}
	return text
}

func (r *reader) texts(n *node) (all []string) {
	for _, item := range r.several(n) {
		all = append(all, r.text(item))
	}
	return all
}

func (r *reader) choice(n *node, options ...string) string {
	text := r.text(n)
	if text != "" && !slices.Contains(options, text) {
		r.fail(n, Suggest(text, options), "%s cannot be %q", n.name, text)
	}
	return text
}

func (r *reader) flag(n *node) bool {
	if n == nil {
		return false
	}
	on, ok := n.v.(bool)
	if !ok {
		r.wrong(n, "true or false", n.name+": true")
	}
	return on
}

// count reads a whole number from least to most, or gives 0.
func (r *reader) count(n *node, least, most int) int {
	if n = r.fill(n); n == nil {
		return 0
	}
	d, isNumber := value.AsDecimal(n.v)
	whole, isWhole := d.Int64()
	if !isNumber || !isWhole || whole < int64(least) || whole > int64(most) {
		r.wrong(n, fmt.Sprintf("a whole number from %d to %d", least, most), n.name+": 10")
	}
	return int(whole)
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// named checks a key that the author chose.
func (r *reader) named(n *node) string {
	if !identifier.MatchString(n.name) {
		r.fail(n, "use up to 64 letters, digits, _ and -, beginning with a letter", "%q cannot be a name", n.name)
	}
	return n.name
}

func (r *reader) choices(n *node, options ...string) (all []string) {
	for _, item := range r.several(n) {
		all = append(all, r.choice(item, options...))
	}
	return all
}

// reference reads the name of a secret. Its message does not quote the value, which may be the secret itself.
func (r *reader) reference(n *node) string {
	if n == nil {
		return ""
	}
	text, _ := n.v.(string)
	if !strings.HasPrefix(text, "credential://") {
		r.fail(n, "store it with `behest credential set NAME`, and write credential://NAME", "%s must name a credential", n.name)
	}
	return text
}
