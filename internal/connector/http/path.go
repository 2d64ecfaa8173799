package http

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"behest/internal/kernel/value"
)

var (
	placeholder  = regexp.MustCompile(`\{([^{}/]+)\}`)
	unsafeInPath = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@%/-]`)
)

// template is a path such as /orders/{id}. Each name stands between two literals, which are escaped.
type template struct {
	source          string
	literals, names []string
}

func parseTemplate(source string) (template, error) {
	t := template{source: source}
	bare := placeholder.ReplaceAllString(source, "x")
	switch {
	case !strings.HasPrefix(source, "/"):
		return t, fmt.Errorf("the path %q does not start with /; write only what follows the connector's url", source)
	case strings.ContainsAny(bare, "?#"):
		return t, fmt.Errorf("the path %q holds ? or #; make the query an argument, or put it in the connector's url", source)
	case strings.ContainsAny(bare, "{}"):
		return t, fmt.Errorf("the path %q has a stray brace; write an argument as {name}", source)
	case !straight(bare):
		return t, fmt.Errorf(`the path %q holds //, a . or .. segment, \, a control character or a stray %%; remove it`, source)
	}
	for _, match := range placeholder.FindAllStringSubmatch(source, -1) {
		t.names = append(t.names, match[1])
	}
	for _, literal := range placeholder.Split(source, -1) {
		t.literals = append(t.literals, unsafeInPath.ReplaceAllStringFunc(literal, url.PathEscape))
	}
	return t, nil
}

// straight reports whether an escaped path is one that no server would rewrite.
func straight(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	return err == nil && !strings.Contains(path, "//") && !strings.Contains(path, `\`) && !strings.ContainsFunc(path, unicode.IsControl) &&
		!slices.ContainsFunc(strings.Split(path, "/"), isDots)
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// fill gives the escaped path, which has the template's segments whatever the arguments.
func (t template) fill(args object) (string, error) {
	path := t.literals[0]
	for i, name := range t.names {
		text, _ := scalar(args[name])
		if text == "" || isDots(text) || strings.ContainsAny(text, `/\`) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf(`%s: %s is not one segment of a path: a string or number that is not empty, . or .., and holds no /, \ or control character`,
				name, value.Brief(args[name]))
		}
		// PathEscape would leave : and =, which some servers route by.
		path += strings.ReplaceAll(url.QueryEscape(text), "+", "%20") + t.literals[i+1]
	}
	return path, nil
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
