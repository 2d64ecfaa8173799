package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/load/config"
	"behest/internal/load/source"
)

// unlisted marks the one line that a later run may fill in, so that none touches what the operator wrote.
const unlisted = "# `behest init --from` fills this in once %s starts"

var (
	bareWord = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	keyword  = regexp.MustCompile(`(?i)^(true|false|null)$`)
)

// quote writes any text as one YAML scalar. Go's escapes are among YAML's.
func quote(text string) string {
	if bareWord.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// connectorYAML writes one entry of the operator's connectors, at the left margin.
func connectorYAML(name string, m config.MCP) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s:\n  mcp:\n", quote(name))
	writeText(&b, "url", m.URL)
	writeText(&b, "command", m.Command)
	if m.Args != nil {
		args := make([]string, len(m.Args))
		for i, arg := range m.Args {
			args[i] = strconv.Quote(arg)
		}
		fmt.Fprintf(&b, "    args: [%s]\n", strings.Join(args, ", "))
	}
	writeText(&b, "cwd", m.Dir)
	writeMap(&b, "env", m.Env)
	writeMap(&b, "headers", m.Headers)
	fmt.Fprintf(&b, "  operations: {} "+unlisted+"\n", name)
	return b.String()
}

func writeText(b *strings.Builder, key, text string) {
	if text != "" {
		fmt.Fprintf(b, "    %s: %s\n", key, quote(text))
	}
}

func writeMap(b *strings.Builder, key string, settings map[string]string) {
	if len(settings) == 0 {
		return
	}
	fmt.Fprintf(b, "    %s:\n", key)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(b, "      %s: %s\n", quote(name), quote(settings[name]))
	}
}

// loads reports whether the operator's file could hold a connector with these settings.
func loads(m config.MCP) bool {
	text := "connectors:\n" + indent(connectorYAML("x", m), "  ", "")
	_, err := config.Load(source.File{Path: "/behest.yaml", Text: []byte(text)}, "")
	return err == nil
}

// indent also gives the lines the ending that those of like have.
func indent(text, by, like string) string {
	text = by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
	if strings.Contains(like, "\r\n") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

// Insert gives the text of the operator's file, which must load, with the new
// connectors. Only a file whose layout leaves no place for lines is laid out afresh.
func (p *Plan) Insert(text string) (string, error) {
	var added string
	for _, c := range p.Connectors {
		if c.State == Added {
			added += connectorYAML(c.Name, c.mcp)
		}
		if c.State == Mended {
			text = c.replace(text)
		}
	}
	return insertConnectors(text, added)
}

func insertConnectors(text, added string) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return text, err
	}
	if added == "" {
		return text, nil
	}
	if edited, ok := insertLines(text, document.Content[0], added); ok {
		return edited, nil
	}
	return layOutAfresh(&document, added)
}

// entryOf finds a connector that never started, if nothing has been written after its last line.
// It gives the whole entry's place, and its margin.
func entryOf(text, name string) (from, to int, margin string, found bool) {
	last := unlistedLine(name).FindStringSubmatchIndex(text)
	if last == nil {
		return 0, 0, "", false
	}
	heads := regexp.MustCompile(`(?m)^( +)`+regexp.QuoteMeta(quote(name))+`: *\r?\n`).FindAllStringSubmatchIndex(text[:last[0]], -1)
	for _, head := range slices.Backward(heads) {
		if margin = text[head[2]:head[3]]; len(margin) < last[3]-last[2] {
			return head[0], last[1], margin, !strings.HasPrefix(strings.TrimLeft(text[last[1]:], "\r\n"), margin+" ")
		}
	}
	return 0, 0, "", false
}

// replace writes a connector in place of the one of its name, whose lines stay as comments.
func (c *Connector) replace(text string) string {
	from, to, margin, _ := entryOf(text, c.Name)
	var old strings.Builder
	for line := range strings.Lines(text[from:to]) {
		old.WriteString(margin + "# " + strings.TrimPrefix(line, margin))
	}
	return text[:from] + old.String() + indent(connectorYAML(c.Name, c.mcp), margin, text) + text[to:]
}

// findConnectors gives the key "connectors" of a file's top mapping, and its value. Both are nil if it has none.
func findConnectors(top *yaml.Node) (key, connectors *yaml.Node) {
	for pair := range slices.Chunk(top.Content, 2) {
		if pair[0].Value == "connectors" {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

var documentEnd = regexp.MustCompile(`(?m)^(---|\.\.\.)`)

// insertLines adds connectors and leaves every other line as it is, if the file's layout allows that.
func insertLines(text string, top *yaml.Node, added string) (string, bool) {
	if top.Style == yaml.FlowStyle {
		return "", false
	}
	lines := strings.SplitAfter(text, "\n")
	key, connectors := findConnectors(top)
	if key == nil {
		rest := strings.Join(lines[min(top.Line, len(lines)):], "")
		if documentEnd.MatchString(rest) {
			return "", false
		}
		if !strings.HasSuffix(text, "\n") {
			text += indent("", "", text)
		}
		return text + indent("connectors:\n"+indent(added, "  ", ""), marginOf(top), text), true
	}
	if connectors.Kind != yaml.MappingNode || connectors.Style == yaml.FlowStyle || key.Line >= len(lines) {
		return "", false
	}
	lines = slices.Insert(lines, key.Line, indent(added, marginOf(connectors), text))
	return strings.Join(lines, ""), true
}

// marginOf gives the spaces before the keys of a mapping.
func marginOf(mapping *yaml.Node) string { return strings.Repeat(" ", mapping.Content[0].Column-1) }

// layOutAfresh adds connectors to a parsed file, and writes all of it again with its comments.
func layOutAfresh(document *yaml.Node, added string) (string, error) {
	var ours yaml.Node
	if err := yaml.Unmarshal([]byte(added), &ours); err != nil {
		return "", err
	}
	top := document.Content[0]
	key, connectors := findConnectors(top)
	if key == nil {
		key = &yaml.Node{Kind: yaml.ScalarNode, Value: "connectors"}
		connectors = &yaml.Node{Kind: yaml.MappingNode}
		top.Content = append(top.Content, key, connectors)
	}
	connectors.Content = append(connectors.Content, ours.Content[0].Content...)

	// Both mappings lose their braces. The encoder would drop a comment that followed one, so each is moved.
	connectors.Style = 0
	key.LineComment = cmp.Or(key.LineComment, connectors.LineComment)
	connectors.LineComment = ""
	top.Style = 0
	document.HeadComment = strings.TrimSpace(document.HeadComment + "\n" + top.LineComment)
	top.LineComment = ""

	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return "", err
	}
	if err := encoder.Close(); err != nil {
		return "", err
	}
	return text.String(), nil
}
