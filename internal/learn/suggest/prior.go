package suggest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/constraint"
)

// prior is what the task itself said of some arguments, or of one: as it was written, and as it was read.
// A suggestion only adds to that, so a limit that no run happened to test is not lost.
type prior struct {
	node  *yaml.Node
	named *constraint.Fields
	limit *constraint.Constraint
}

func (p prior) field(name string) prior {
	if p.named == nil {
		return prior{}
	}
	return prior{node: cmp.Or(get(p.node, name), get(p.node, "*")), limit: cmp.Or(p.named.Find(name), p.named.Rest)}
}

func (p prior) position(name string) int {
	for i := 0; p.named != nil && i < len(p.named.Named); i++ {
		if p.named.Named[i].Name == name {
			return i - len(p.named.Named)
		}
	}
	return 0
}

func (p prior) fields() prior {
	return prior{node: get(p.node, "fields"), named: cmp.Or(p.limit, &constraint.Constraint{}).Fields}
}

func (p prior) each() prior {
	return prior{node: get(p.node, "each"), limit: cmp.Or(p.limit, &constraint.Constraint{}).Each}
}

// computed reports whether anything in a node depends on an input.
func computed(n *yaml.Node) bool {
	return strings.Contains(n.Value, "${{") || slices.ContainsFunc(n.Content, computed)
}

// narrow adds the task's own limits to those that were inferred.
func (p prior) narrow(inferred *yaml.Node) *yaml.Node {
	if p.node == nil || p.node.Kind != yaml.MappingNode {
		return inferred
	}
	named := cmp.Or(get(inferred, "eq"), get(inferred, "in"))
	closed := named != nil && !computed(named)
	for i := 0; i < len(p.node.Content); i += 2 {
		key, was := p.node.Content[i].Value, p.node.Content[i+1]
		now := get(inferred, key)
		switch {
		case key == "optional":
		case now != nil && (key == "fields" || key == "each"):
		case computed(was) || key == "from" || key == "origin" || key == "any_of" || key == "fields" || key == "each":
			set(inferred, key, was)
		case closed:
			// Each of the values that are named has passed it.
		case now == nil, key == "glob", key == "match", key == "links" && (len(now.Content) > 0 || now.Value != ""):
			set(inferred, key, was)
		case key == "max_length":
			if length, _ := strconv.Atoi(now.Value); length > *p.limit.MaxLength {
				set(inferred, key, was)
			}
		}
	}
	return inferred
}
