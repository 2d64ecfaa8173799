package http

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"behest/internal/kernel/value"
)

var (
	placeholder = regexp.MustCompile(`\{([^{}/]+)\}`)
	escape      = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	// dotSegment finds . or .. as a lenient server would: with \ for /, and ignoring spaces and ;parameters.
	dotSegment = regexp.MustCompile(`(^|[/\\])\s*\.\.?\s*($|[/\\;?#\x00])`)
	// oldSpellings are those of . / and \ that some decoders still take: %u escapes and overlong UTF-8.
	oldSpellings = strings.NewReplacer("%u002e", ".", "%u002f", "/", "%u005c", `\`, "%u002E", ".", "%u002F", "/", "%u005C", `\`,
		"\xc0\xae", ".", "\xc0\xaf", "/", "\xc1\x9c", `\`)
	unsafeInPath = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@%/-]`)
)

// template is a path such as /orders/{id}. Each name stands between two literals, which are escaped.
type template struct {
	source          string
	literals, names []string
	// slashes says, by name, whether an argument may fill several segments.
	slashes map[string]bool
}

func parseTemplate(source string) (template, error) {
	t := template{source: source, slashes: map[string]bool{}}
	bare := placeholder.ReplaceAllString(source, "x")
	switch {
	case !strings.HasPrefix(source, "/"):
		return t, fmt.Errorf("the path %q does not start with /; write only what follows the connector's url", source)
	case strings.ContainsAny(bare, "?#"):
		return t, fmt.Errorf("the path %q holds ? or #; make the query an argument, or put it in the connector's url", source)
	case strings.ContainsAny(bare, "{}"):
		return t, fmt.Errorf("the path %q has a stray brace; write an argument as {name}", source)
	case !isCanonical(bare):
		return t, fmt.Errorf(`the path %q holds //, a . or .. segment, \, a control character or a stray %%; remove it`, source)
	}
	for _, match := range placeholder.FindAllStringSubmatch(source, -1) {
		name, slashes := strings.CutPrefix(match[1], "+")
		t.names = append(t.names, name)
		t.slashes[name] = slashes
	}
	for _, literal := range placeholder.Split(source, -1) {
		t.literals = append(t.literals, unsafeInPath.ReplaceAllStringFunc(literal, url.PathEscape))
	}
	return t, nil
}

// isCanonical reports whether an escaped path is one that no server would rewrite.
func isCanonical(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	if err != nil {
		return false
	}
	if strings.Contains(path, "//") || strings.Contains(path, `\`) || strings.ContainsFunc(path, unicode.IsControl) {
		return false
	}
	return !slices.ContainsFunc(strings.Split(path, "/"), isDots)
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// maxDecodings is how many layers of encoding are searched for a dot segment.
const maxDecodings = 8

// hidesDots reports whether text holds a . or .. segment for a server, or a chain of them,
// that decodes it more often than it should.
func hidesDots(text string) bool {
	for range maxDecodings {
		if dotSegment.MatchString(text) {
			return true
		}
		next := escape.ReplaceAllStringFunc(text, func(escaped string) string {
			plain, _ := url.PathUnescape(escaped)
			return plain
		})
		next = norm.NFKC.String(oldSpellings.Replace(next))
		if next == text {
			return false
		}
		text = next
	}
	return true
}

// fill gives the escaped path. It has the template's segments, and more only from an argument that may hold slashes.
func (t template) fill(args object) (string, error) {
	path := t.literals[0]
	for i, name := range t.names {
		escaped, err := escapeSegments(args[name], t.slashes[name])
		if err != nil {
			return "", fmt.Errorf("%s: %s %w", name, value.Brief(args[name]), err)
		}
		path += escaped + t.literals[i+1]
	}
	if len(t.names) > 0 && hidesDots(path) {
		return "", fmt.Errorf("the path %s could be read as having a . or .. segment", value.Brief(path))
	}
	return path, nil
}

func escapeSegments(v any, slashes bool) (string, error) {
	text, _ := scalar(v)
	segments := strings.Split(text, "/")
	faulty := slices.Contains(segments, "") || hidesDots(text) ||
		strings.Contains(text, `\`) || strings.ContainsFunc(text, unicode.IsControl)
	if slashes && faulty {
		return "", errors.New(`is not a path such as a/b: it has no / at either end, ` +
			`no segment that is empty, . or .. however encoded, and no \ or control character`)
	}
	if !slashes && (faulty || len(segments) > 1) {
		return "", errors.New(`is not one segment of a path: a string or number that is not empty, ` +
			`. or .. however encoded, and holds no /, \ or control character`)
	}
	for i, segment := range segments {
		// PathEscape would leave : and =, which some servers route by.
		segments[i] = strings.ReplaceAll(url.QueryEscape(segment), "+", "%20")
	}
	return strings.Join(segments, "/"), nil
}

// require makes each of the template's names a required property.
func (t template) require(properties object, required []any) []any {
	for _, name := range t.names {
		if properties[name] == nil {
			properties[name] = object{"type": []any{"string", "number"}}
		}
		required = include(required, name)
	}
	return required
}

func include(names []any, name string) []any {
	if slices.Contains(names, any(name)) {
		return names
	}
	return append(names, name)
}
