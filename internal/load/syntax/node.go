package syntax

import (
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/keyorder"
)

// Node is a value with the line that it was written on. A nil Node is an absent one.
type Node struct {
	Line int
	// Name is the key that the node stands under, for messages.
	Name string
	// Value is the whole value. A list also has Items, and a map Keys in the order in which they were written.
	Value any
	Items []*Node
	Keys  []string

	fields map[string]*Node
}

// NodeOf gives a value the form of one that was read from a file.
func NodeOf(v any, name string, line int) *Node {
	n := &Node{Line: line, Name: name, Value: v}
	switch v := v.(type) {
	case []any:
		name = itemName(name)
		for _, item := range v {
			n.Items = append(n.Items, NodeOf(item, name, line))
		}
	case map[string]any:
		n.fields = map[string]*Node{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Add(key, NodeOf(v[key], key, line))
		}
	}
	return n
}

// TooMany reports whether v has more values than a file may.
func TooMany(v any) bool { return count(v) > MaxNodes }

func count(v any) int {
	n := 1
	list, _ := v.([]any)
	for _, item := range list {
		n += count(item)
	}
	object, _ := v.(map[string]any)
	for _, field := range object {
		n += count(field)
	}
	return n
}

// itemName is what a message calls each item of a list. It is cut short, since every list inside has a copy.
func itemName(list string) string { return fmt.Sprintf("an item of %.100s", list) }

// Add gives n a field, which makes it a map. It leaves n's Value as it is.
func (n *Node) Add(key string, field *Node) {
	if n.fields == nil {
		n.fields = map[string]*Node{}
	}
	n.Keys = append(n.Keys, key)
	n.fields[key] = field
}

// Get gives a field of a map, or nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	return n.fields[key]
}

// Has reports whether n is a map with any of these keys.
func (n *Node) Has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return n.Get(key) != nil })
}

// IsMap reports whether n is a map.
func (n *Node) IsMap() bool { return n != nil && n.fields != nil }

// IsList reports whether n is a list.
func (n *Node) IsList() bool {
	if n == nil {
		return false
	}
	_, isList := n.Value.([]any)
	return isList
}

// Walk visits n and then every node inside it.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, item := range n.Items {
		item.Walk(visit)
	}
	for _, key := range n.Keys {
		n.fields[key].Walk(visit)
	}
}

// Order is the order in which the keys of n, and of all inside it, were written.
func (n *Node) Order() *keyorder.Order {
	order := &keyorder.Order{}
	if n == nil {
		return order
	}
	for _, key := range n.Keys {
		order.Add(key, n.fields[key].Order())
	}
	for _, item := range n.Items {
		order.Items = append(order.Items, item.Order())
	}
	return order
}
