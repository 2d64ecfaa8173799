package suggest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/value"
)

// The library's writer chooses neither between block and flow by width, nor escapes what a terminal would hide.

const width = 110

func mapping(pairs ...any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(pairs); i += 2 {
		set(n, pairs[i].(string), pairs[i+1].(*yaml.Node))
	}
	return n
}

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

// text is a string in which ${{ }} is evaluated.
func text(s string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: s}
}

// literal is a value that means only itself.
func literal(v any) *yaml.Node {
	switch v := v.(type) {
	case string:
		return text(strings.ReplaceAll(v, "${{", "${{ '${{' }}"))
	case []any:
		n := sequence()
		for _, item := range v {
			n.Content = append(n.Content, literal(item))
		}
		return n
	case map[string]any:
		n := mapping()
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Content = append(n.Content, text(key), literal(v[key]))
		}
		return n
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: likeThousands.ReplaceAllString(value.Text(v), "$1")}
}

// likeThousands matches a number such as 1.500, which the loader refuses unless it loses its last zero.
var likeThousands = regexp.MustCompile(`^(-?\d{1,3}\.\d0)0$`)

func index(n *yaml.Node, key string) int {
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func get(n *yaml.Node, key string) *yaml.Node {
	if i := index(n, key); i >= 0 {
		return n.Content[i+1]
	}
	return nil
}

func set(n *yaml.Node, key string, v *yaml.Node) {
	if i := index(n, key); i >= 0 {
		n.Content[i+1] = v
	} else {
		n.Content = append(n.Content, text(key), v)
	}
}

// expanded is a copy with each alias written out.
func expanded(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return expanded(n.Alias)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Value: n.Value}
	for _, inner := range n.Content {
		out.Content = append(out.Content, expanded(inner))
	}
	return out
}

var (
	// typed matches what YAML, of any version, may read as something other than a string.
	typed = regexp.MustCompile(`^(?i:|~|null|true|false|yes|no|on|off|y|n|[-+]?\.(inf|nan)` +
		`|[-+]?\.?\d[\d_.:,']*(e[-+]?\d+)?|0[xob][\da-f_]+|\d{4}-\d\d?-\d\d?.*|\.{3,}.*)$`)
	// In a flow, a comma or a bracket would end the string.
	plainInFlow  = regexp.MustCompile(`^[\w./]([\w./@+ -]*[\w./@+-])?$`)
	plainInBlock = regexp.MustCompile(`^[\w./$]([^:#\x00-\x1f\x7f-\x{10ffff}]*[^:# \x00-\x1f\x7f-\x{10ffff}])?$`)
)

func scalar(n *yaml.Node, plain *regexp.Regexp) string {
	unquoted := n.Style == 0
	isTyped := typed.MatchString(n.Value)
	switch {
	case unquoted && n.Value == "":
		return "null"
	case unquoted && isTyped && !strings.ContainsAny(n.Value, " :,'"), !isTyped && plain.MatchString(n.Value):
		return n.Value
	}
	var out strings.Builder
	for _, r := range n.Value {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case r == ' ' || unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return `"` + out.String() + `"`
}

func flow(n *yaml.Node) string {
	var parts []string
	switch n.Kind {
	case yaml.MappingNode:
		for i := 0; i < len(n.Content); i += 2 {
			parts = append(parts, scalar(text(n.Content[i].Value), plainInFlow)+": "+flow(n.Content[i+1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return scalar(n, plainInFlow)
}

// block writes a node after lead, which is a key or a dash: on that line if it fits, and otherwise below it.
func block(out *strings.Builder, lead, indent string, n *yaml.Node, comment string) {
	line := flow(n)
	if n.Kind == yaml.ScalarNode {
		line = scalar(n, plainInBlock)
	}
	rows := n.Kind == yaml.SequenceNode && indent == ""
	if len(n.Content) == 0 || len(lead)+len(line) < width && !rows {
		fmt.Fprintln(out, strings.TrimSuffix(lead+" "+line+" # "+comment, " # "))
		return
	}
	indent += "  "
	first := indent
	if n.Kind == yaml.MappingNode && strings.HasSuffix(lead, "-") {
		first = lead + " "
	} else {
		fmt.Fprintln(out, lead)
	}
	for i, inner := range n.Content {
		if n.Kind == yaml.SequenceNode {
			block(out, first+"-", indent, inner, "")
		} else if i%2 == 0 {
			block(out, first+scalar(text(inner.Value), plainInFlow)+":", indent, n.Content[i+1], "")
		}
		first = indent
	}
}
