package http

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// address is where a server finds one of its operations.
type address struct {
	method string
	path   template
	// pattern matches the decoded paths that the template can give, and those that a lenient server takes for them.
	pattern func() *regexp.Regexp
}

func newAddress(method string, path template) address {
	return address{method, path, sync.OnceValue(path.pattern)}
}

func (t template) pattern() *regexp.Regexp {
	source := literalPattern(t.literals[0])
	for i, name := range t.names {
		hole := "[^/]+"
		if t.slashes[name] {
			hole = ".+"
		}
		source += hole + literalPattern(t.literals[i+1])
	}
	// Rails and its heirs read a final .json or .xml as the format of the reply.
	return regexp.MustCompile("(?i)^" + strings.TrimSuffix(source, "/") + `(\.json|\.xml)?/?$`)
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
func (d document) addresses() (all []address) {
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
			if t, err := documentedTemplate(path, parameters); err == nil {
				all = append(all, newAddress(method, t))
			}
		}
	}
	return all
}

// checkAddress refuses a path that the slashes in an argument have turned into another operation's.
// Otherwise a permit for /branches/{branch} would reach /branches/{branch}/protection.
func (c *Connector) checkAddress(e *endpoint, path string) error {
	if strings.Count(path, "/") == strings.Count(e.path.shape(), "/") {
		return nil
	}
	for _, other := range c.addresses {
		if other.method != e.method || other.path.fixed() < e.path.fixed() || other.path.shape() == e.path.shape() {
			continue
		}
		if other.pattern().MatchString(decoded(path)) {
			return fmt.Errorf("with its slashes, the path is that of another operation, %s %s", other.method, other.path.source)
		}
	}
	return nil
}
