package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/value"
)

// Limits on one file.
const (
	MaxFile  = 1 << 20 // bytes
	maxNodes = 100_000 // values, once aliases are expanded
	maxText  = 4 * MaxFile
)

// node is a value with the line that it was written on. A nil node is an absent one.
type node struct {
	line int
	// name is the key that the node stands under, for messages.
	name string
	// v is the whole value; a list also has items, and a map keys and fields.
	v      any
	items  []*node
	keys   []string
	fields map[string]*node
}

func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.fields[key]
}

func (n *node) isMap() bool { return n != nil && n.fields != nil }

// parse reads one YAML document, or gives nil with a problem.
func (r *reader) parse(text []byte) *node {
	if len(text) > MaxFile {
		r.fail(&node{line: 1}, "make it smaller", "the file is larger than %d MiB", MaxFile>>20)
		return nil
	}
	document, misreadings := r.document(text)
	if len(r.problems) > 0 {
		return nil
	}
	root := (&converter{reader: r}).convert(document, "the file", 0)
	if len(r.problems) == 0 && r.scrutiny != refuseNone {
		misreadings = append(misreadings, proofread(Text(text), document)...)
	}
	for _, m := range misreadings {
		if r.scrutiny.refuses(m) {
			r.fail(&node{line: m.line}, m.fix, "%s", m.cause)
		}
	}
	if len(r.problems) > 0 {
		return nil
	}
	return root
}

// document gives the first one in text. What comes after an empty second one is a misreading, since it would be ignored.
func (r *reader) document(text []byte) (*yaml.Node, []misreading) {
	const cause, fix = "the file holds more than one document", "remove the --- and all after it"
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, later yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		r.fail(&node{line: 1}, "write its keys, or {} for none", "the file is empty")
		return nil, nil
	}
	if err == nil {
		err = decoder.Decode(&later)
	}
	switch {
	case errors.Is(err, io.EOF):
		return first.Content[0], nil
	case err != nil:
		r.syntax(err, text)
		return nil, nil
	case later.Content[0].Tag != "!!null":
		r.fail(&node{line: later.Line}, fix, cause)
		return nil, nil
	}
	line := later.Line
	for err == nil && later.Content[0].Tag == "!!null" {
		err = decoder.Decode(&later)
	}
	if errors.Is(err, io.EOF) {
		return first.Content[0], nil
	}
	return first.Content[0], []misreading{{line: line, cause: cause, fix: fix}}
}

// syntaxHints say how to mend a line on which the parser stumbled. The first that fits is given.
var syntaxHints = []struct {
	sign *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^```"), "remove the lines of ``` around it"},
	{regexp.MustCompile(`\x{a0}`), "replace the no-break space on this line with a plain one"},
	{regexp.MustCompile(`\$\{\{`), "put the value that holds ${{ }} in quotes"},
	{regexp.MustCompile(`(^\s*|: +|- +|[\[{,] *)([!&*@%\x60]|[|>] *[^\s#+\d-]|[|>] +\d)`), "put a value that begins with one of ! & * @ % ` | > in quotes"},
	{regexp.MustCompile(`"[^"]*\\[^"\\]`), "use single quotes around a backslash, or write it twice"},
	{regexp.MustCompile(` \? |: [^"'{\[]*: `), "put a value that holds a colon or a ? in quotes"},
	{regexp.MustCompile(`: +("[^"]*"|'[^']*'|\[[^\]]*\]) *[^\s,#}\]]`), "put the whole value in quotes, of a kind that it does not hold"},
	{regexp.MustCompile(`\t`), "indent with spaces, not tabs"},
}

func (r *reader) syntax(err error, text []byte) {
	at := &node{line: 1}
	message := err.Error()
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		at.line = max(e.Mark.Line, 1)
		message = e.Message
		if e.ContextMark.Line > 0 && e.ContextMark.Line != at.line {
			message += fmt.Sprintf(" (%s from line %d)", e.ContextMsg, e.ContextMark.Line)
		}
		if e.Stage == yaml.ReaderStage {
			at.line = 1 + bytes.Count(text[:min(e.Mark.Index, len(text))], []byte("\n"))
			r.fail(at, "save the file as UTF-8 text", "this is not valid YAML: %s", message)
			return
		}
	}
	written := newSource(Text(text))
	// After a colon, such a space joins its line to the next, and the parser stumbles only later.
	for line := 1; line < at.line; line++ {
		if strings.Contains(written.line(line), ":\u00a0") {
			at.line = line
		}
	}
	r.fail(at, syntaxHint(written.line(at.line)), "this is not valid YAML: %s", message)
}

func syntaxHint(line string) string {
	for _, h := range syntaxHints {
		if h.sign.MatchString(line) {
			return h.hint
		}
	}
	return "check the indentation, quotes and brackets here"
}

type converter struct {
	*reader
	nodes, text int
}

func (c *converter) convert(y *yaml.Node, name string, depth int) *node {
	n := &node{line: y.Line, name: name}
	c.nodes, c.text = c.nodes+1, c.text+len(y.Value)
	switch {
	case len(c.problems) > 0:
	case c.nodes > maxNodes || c.text > maxText:
		c.fail(n, "use fewer aliases", "the file expands to more than %d values or %d MiB", maxNodes, maxText>>20)
	case depth > value.MaxDepth:
		c.fail(n, "flatten it, and let no alias hold itself", "the file nests more than %d deep", value.MaxDepth)
	case y.Style&yaml.TaggedStyle != 0:
		c.fail(n, "put a value that begins with ! in quotes", "YAML tags such as %s are not allowed", y.Tag)
	case y.Kind == yaml.AliasNode:
		return c.convert(y.Alias, name, depth+1)
	case y.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range y.Content {
			n.items = append(n.items, c.convert(item, "an item of "+name, depth+1))
			list = append(list, n.items[len(list)].v)
		}
		n.v = list
	case y.Kind == yaml.MappingNode:
		c.mapping(y, n, depth)
	case y.Style != 0:
		n.v = y.Value
	default:
		n.v = c.plain(n, y.Value)
	}
	return n
}

func (c *converter) mapping(y *yaml.Node, n *node, depth int) {
	object := map[string]any{}
	n.v, n.fields = object, map[string]*node{}
	for i := 0; i < len(y.Content); i += 2 {
		key, at := y.Content[i].Value, &node{line: y.Content[i].Line}
		if c.text += len(key); y.Content[i].Kind != yaml.ScalarNode || y.Content[i].Style&yaml.TaggedStyle != 0 {
			c.fail(at, `put a value that holds { } or begins with * in quotes`, "a key must be plain text")
		} else if first := n.fields[key]; first != nil {
			c.fail(at, "keep one of them", "%q is given twice, first on line %d", key, first.line)
		} else if key == "<<" {
			c.fail(at, "write the keys out, or alias the whole value", "YAML 1.2 has no << merge")
		}
		child := c.convert(y.Content[i+1], key, depth+1)
		child.line = at.line
		n.keys, n.fields[key], object[key] = append(n.keys, key), child, child.v
	}
}

var (
	decimalSyntax = regexp.MustCompile(`^([-+]?)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	basedSyntax   = regexp.MustCompile(`^(0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64})$`)
	leadingZero   = regexp.MustCompile(`^[-+]?0\d`)
	notFinite     = regexp.MustCompile(`^[-+]?\.(?i:inf|nan)$`)
)

// plain resolves an unquoted scalar by YAML 1.2's core schema, keeping numbers exact.
func (c *converter) plain(n *node, text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	}
	if basedSyntax.MatchString(text) {
		whole, _ := new(big.Int).SetString(text, 0)
		return value.Number(whole.String())
	}
	parts := decimalSyntax.FindStringSubmatch(text)
	switch {
	case notFinite.MatchString(text):
		c.fail(n, "write a finite number", "%s is not a number that Behest can use", text)
	case parts == nil:
	case leadingZero.MatchString(text):
		c.fail(n, "put it in quotes to keep it as text, or drop the zero", "%s would lose its leading zero", text)
	default:
		digits := strings.TrimSuffix(parts[2], ".")
		if digits[0] == '.' {
			digits = "0" + digits
		}
		number := strings.TrimPrefix(parts[1], "+") + digits + parts[3]
		if _, err := value.ParseDecimal(number); err != nil {
			c.fail(n, "put it in quotes if it is text", "%v", err)
		}
		return value.Number(number)
	}
	return text
}

// nodeOf gives a value the form of one that was read from a file.
func nodeOf(v any, name string, line int) *node {
	n := &node{line: line, name: name, v: v}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			n.items = append(n.items, nodeOf(item, "an item of "+name, line))
		}
	case map[string]any:
		n.keys, n.fields = slices.Sorted(maps.Keys(v)), map[string]*node{}
		for key, field := range v {
			n.fields[key] = nodeOf(field, key, line)
		}
	}
	return n
}
