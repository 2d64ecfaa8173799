package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// node is a value in a document. An absent one holds nil, and has its parent's line.
type node struct {
	doc  *document
	v    any
	keys []string
	line int
}

func (n node) name() string { return n.keys[len(n.keys)-1] }

func (n node) isMap() bool {
	_, ok := n.v.(map[string]any)
	return ok
}

func (n node) get(key string) node {
	object, _ := n.v.(map[string]any)
	keys := append(slices.Clip(n.keys), key)
	return node{doc: n.doc, v: object[key], keys: keys, line: cmp.Or(n.doc.lines[keyPath(keys)], n.line)}
}

// first gives the first of these members that is present.
func (n node) first(keys ...string) node {
	for _, key := range keys {
		if found := n.get(key); found.v != nil {
			return found
		}
	}
	return n.get(keys[len(keys)-1])
}

// wrong notes a problem with the value.
func (n node) wrong(want string) {
	n.doc.fail(n.line, "write it as your client's documentation shows", "%q must be %s", n.name(), want)
}

// fields lists the members of a map in the file's order.
func (n node) fields() []node {
	object, ok := n.v.(map[string]any)
	if !ok && n.v != nil {
		n.wrong("a map of names to values")
	}
	var all []node
	for _, key := range slices.Sorted(maps.Keys(object)) {
		all = append(all, n.get(key))
	}
	slices.SortStableFunc(all, func(a, b node) int { return a.line - b.line })
	return all
}

func (n node) items() []node {
	list, ok := n.v.([]any)
	if !ok && n.v != nil {
		n.wrong("a list in [ ]")
	}
	var all []node
	for _, item := range list {
		all = append(all, node{doc: n.doc, v: item, keys: n.keys, line: n.line})
	}
	return all
}

// text takes any scalar, since a process sees a port or a flag as text.
func (n node) text() string {
	switch n.v.(type) {
	case nil:
		return ""
	case map[string]any, []any:
		n.wrong("text")
		return ""
	}
	return fmt.Sprint(n.v)
}

func (n node) texts() []string {
	var all []string
	for _, item := range n.items() {
		all = append(all, item.text())
	}
	return all
}

// is reports whether a switch is present and set so. One that cannot be read is an error, since it may mean "off".
func (n node) is(want bool) bool {
	text := strings.ToLower(n.text())
	if n.v != nil && text != "true" && text != "false" {
		n.wrong("true or false")
	}
	return text == fmt.Sprint(want)
}
