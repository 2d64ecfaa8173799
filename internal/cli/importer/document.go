package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	"behest/internal/load/syntax"
)

// deepest is how far down a server's settings can lie: projects.P.mcpServers.S.env.V.
const deepest = 6

// document is a client's file as values. Its problems give a place and never the
// text there, as the parsers' own messages do, since that may be a secret.
type document struct {
	path string
	toml bool
	root any
	// lines holds the line of each key, by the [keyPath] that leads to it.
	lines    map[string]int
	problems syntax.Problems
}

var (
	codexTable = regexp.MustCompile(`(?m)^\s*\[mcp_servers[.\]]`)
	fragment   = regexp.MustCompile(`^(\s|//.*\n|/\*(?s:.*?)\*/)*"`)
)

func (d *document) fail(line int, hint, format string, args ...any) {
	d.problems = append(d.problems, syntax.Problem{File: d.path, Line: line, Message: fmt.Sprintf(format, args...), Hint: hint})
}

func keyPath(keys []string) string { return strings.Join(keys, "\x00") }

func parse(path string, file []byte) *document {
	text := syntax.Text(file)
	lines := strings.Split(text, "\n")
	isTOML := strings.EqualFold(filepath.Ext(path), ".toml") || codexTable.MatchString(text)
	d := &document{path: path, toml: isTOML, lines: map[string]int{}}
	bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") })
	switch {
	case bad >= 0:
		d.fail(bad+1, "save the file as UTF-8", "this is not UTF-8 text")
	case strings.TrimSpace(text) == "":
		d.fail(1, "give the file in which your client keeps its MCP servers", "the file is empty")
	case d.toml:
		d.parseTOML([]byte(text), lines)
	case fragment.MatchString(text):
		d.parseJSON([]byte("{"+text+"\n}"), lines)
	default:
		d.parseJSON([]byte(text+"\n"), lines)
	}
	return d
}

// hintFor says how to mend a line that does not parse, if it has what pasting commonly leaves.
func hintFor(line, otherwise string) string {
	switch {
	case strings.Contains(line, "```"):
		return "remove the ``` lines around the text"
	case strings.ContainsAny(line, "“”\u00a0"):
		return "replace the curly quotes or no-break spaces on this line with plain ones"
	case strings.Contains(strings.TrimSuffix(line, "\r"), "\r"):
		return "save the file with LF or CRLF line endings"
	case strings.Contains(line, `:\`):
		return `write each \ of a path as \\`
	}
	return otherwise
}

func (d *document) parseJSON(text []byte, lines []string) {
	tree, err := hujson.Parse(text)
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		line = min(line, len(lines))
		hint := hintFor(lines[line-1], "check the commas, quotes and brackets here and on the line before")
		d.fail(line, hint, "this is not valid JSON")
		return
	}
	d.noteJSONLines(tree, text)
	tree.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(tree.Pack()))
	decoder.UseNumber()
	if err := decoder.Decode(&d.root); err != nil {
		d.fail(1, "flatten it", "the file nests too deep")
	}
}

func (d *document) noteJSONLines(tree hujson.Value, text []byte) {
	// Members are visited in the order of the text, so its line breaks are counted once.
	line := 1
	countedTo := 0
	var walk func(v hujson.Value, keys []string)
	walk = func(v hujson.Value, keys []string) {
		object, isObject := v.Value.(*hujson.Object)
		if !isObject || len(keys) >= deepest {
			return
		}
		for _, member := range object.Members {
			line += bytes.Count(text[countedTo:member.Name.StartOffset], []byte("\n"))
			countedTo = member.Name.StartOffset
			below := append(slices.Clip(keys), member.Name.Value.(hujson.Literal).String())
			d.lines[keyPath(below)] = line
			walk(member.Value, below)
		}
	}
	walk(tree, nil)
}

func (d *document) parseTOML(text []byte, lines []string) {
	root := map[string]any{}
	if err := toml.Unmarshal(text, &root); err != nil {
		line := 1
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = at.Position()
		}
		hint := hintFor(lines[min(line, len(lines))-1], "check the quotes and brackets here, and that no key or table is given twice")
		d.fail(line, hint, "this is not valid TOML")
		return
	}
	d.root = root
	d.noteTOMLLines(text)
}

func (d *document) noteTOMLLines(text []byte) {
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	for parser.NextExpression() {
		expression := parser.Expression()
		isHeader := expression.Kind != unstable.KeyValue
		var keys []string
		if !isHeader {
			keys = slices.Clone(table)
		}
		parts := expression.Key()
		for parts.Next() {
			keys = append(keys, string(parts.Node().Data))
			if d.lines[keyPath(keys)] == 0 {
				d.lines[keyPath(keys)] = parser.Shape(parts.Node().Raw).Start.Line
			}
		}
		if isHeader {
			table = keys
		}
	}
}
