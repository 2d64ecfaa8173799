package http

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"behest/internal/kernel/value"
)

// address is where a server finds one of its operations.
type address struct {
	method string
	path   template
	// pattern matches the decoded paths that the template can give, and those that a lenient server takes for them.
	pattern func() *regexp.Regexp
}

func newAddress(method string, path template) address {
	pattern := sync.OnceValue(func() *regexp.Regexp { return path.pattern(".+") })
	return address{method: method, path: path, pattern: pattern}
}

// pattern matches the template's paths, with several in the place of each argument that may hold slashes.
func (t template) pattern(several string) *regexp.Regexp {
	source := literalPattern(t.literals[0])
	for i, name := range t.names {
		hole := "[^/]+"
		if t.slashes[name] {
			hole = several
		}
		source += hole + literalPattern(t.literals[i+1])
	}
	// Rails and its heirs read a final .json or .xml as the format of the reply.
	return regexp.MustCompile("(?i)^" + strings.TrimSuffix(source, "/") + `(?:\.json|\.xml)?/?$`)
}

func literalPattern(escaped string) string { return regexp.QuoteMeta(decoded(escaped)) }

// decoded is a path as a server routes it. A template writes $value or @me as it is, and an argument escapes it.
func decoded(escaped string) string {
	path, _ := url.PathUnescape(escaped) // A template's escapes were checked when it was read.
	return strings.ToValidUTF8(path, "\uFFFD")
}

// shape is the template without its names. Of two that match a path, a server prefers the one with more fixed text.
func (t template) shape() string { return strings.Join(t.literals, "\x00") }

func (t template) fixed() int { return len(strings.Join(t.literals, "")) }

// addresses gives that of every operation whose path can be read.
func (d document) addresses() []address {
	var all []address
	paths := as[object](d["paths"])
	for _, path := range sorted(paths) {
		// An operation with a faulty $ref is set aside, and its path is still the server's.
		item, _ := d.follow(paths[path])
		for _, method := range methods {
			op, ok := item[strings.ToLower(method)].(object)
			if !ok {
				continue
			}
			parameters, _ := d.parameters(item, op)
			t, err := documentedTemplate(path, parameters)
			if err != nil {
				continue
			}
			all = append(all, newAddress(method, t))
		}
	}
	return all
}

// checkAddress refuses a path that its arguments have turned into another operation's. Otherwise a permit
// for /branches/{branch} would reach /branches/{branch}/protection, and one for /gists/{id} would reach /gists/starred.
func (c *Connector) checkAddress(e *endpoint, path string) error {
	lengthened := strings.Count(path, "/") > strings.Count(e.path.shape(), "/")
	for _, other := range c.addresses {
		if other.method != e.method || other.path.shape() == e.path.shape() || !other.pattern().MatchString(decoded(path)) {
			continue
		}
		if lengthened && other.path.fixed() >= e.path.fixed() {
			return fmt.Errorf("with its slashes, the path is that of another operation, %s %s", other.method, other.path.source)
		}
		// One that matches whatever the arguments are is the more general, and none of them has led to it.
		if !lengthened && !other.pattern().MatchString(decoded(e.path.shape())) {
			return fmt.Errorf("with these arguments, the path is that of another operation, %s %s", other.method, other.path.source)
		}
	}
	return e.path.checkBoundaries(path)
}

// checkBoundaries refuses a path that a server could divide among the arguments otherwise than the call did.
// There is only one way if the longest and the shortest reading agree.
func (t template) checkBoundaries(path string) error {
	several := 0
	for _, name := range t.names {
		if t.slashes[name] {
			several++
		}
	}
	if several < 2 {
		return nil
	}
	longest := t.pattern("(.+)").FindStringSubmatchIndex(decoded(path))
	shortest := t.pattern("(.+?)").FindStringSubmatchIndex(decoded(path))
	// The last argument may end before or after a final .json, which moves nothing into another.
	last := len(longest) - 1
	if last < 0 || !slices.Equal(longest[:last], shortest[:last]) {
		return fmt.Errorf("the path %s can be divided among the arguments of %s in more than one way", value.Brief(path), t.source)
	}
	return nil
}
