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

	"behest/internal/load"
)

// deepest is how far down a server's settings can lie: projects.P.mcpServers.S.env.V.
const deepest = 6

// document is a client's file as values. Its problems give a place and never the
// text there, as the parsers' own messages do, since that may be a secret.
type document struct {
	path string
	toml bool
	root any
	// lines holds the line of each key, by the keys that lead to it.
	lines    map[string]int
	problems load.Problems
}

var (
	codexTable = regexp.MustCompile(`(?m)^\s*\[mcp_servers[.\]]`)
	fragment   = regexp.MustCompile(`^(\s|//.*\n|/\*(?s:.*?)\*/)*"`)
)

func (d *document) fail(line int, hint, format string, args ...any) {
	d.problems = append(d.problems, load.Problem{File: d.path, Line: line, Message: fmt.Sprintf(format, args...), Hint: hint})
}

func parse(path string, file []byte) *document {
	d, text := &document{path: path, lines: map[string]int{}}, load.Text(file)
	lines := strings.Split(text, "\n")
	d.toml = strings.EqualFold(filepath.Ext(path), ".toml") || codexTable.MatchString(text)
	switch bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }); {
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

// cause names what pasting commonly leaves on a line that does not parse.
func cause(line, otherwise string) string {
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
		d.fail(line, cause(lines[line-1], "check the commas, quotes and brackets here and on the line before"), "this is not valid JSON")
		return
	}
	line, counted := 1, 0
	var walk func(v hujson.Value, keys []string)
	walk = func(v hujson.Value, keys []string) {
		object, _ := v.Value.(*hujson.Object)
		for i := 0; object != nil && len(keys) < deepest && i < len(object.Members); i++ {
			member := object.Members[i]
			line, counted = line+bytes.Count(text[counted:member.Name.StartOffset], []byte("\n")), member.Name.StartOffset
			below := append(slices.Clip(keys), member.Name.Value.(hujson.Literal).String())
			d.lines[strings.Join(below, "\x00")] = line
			walk(member.Value, below)
		}
	}
	walk(tree, nil)
	tree.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(tree.Pack()))
	if decoder.UseNumber(); decoder.Decode(&d.root) != nil {
		d.fail(1, "flatten it", "the file nests too deep")
	}
}

func (d *document) parseTOML(text []byte, lines []string) {
	root := map[string]any{}
	if err := toml.Unmarshal(text, &root); err != nil {
		line := 1
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = at.Position()
		}
		d.fail(line, cause(lines[min(line, len(lines))-1], "check the quotes and brackets here, and that no key or table is given twice"), "this is not valid TOML")
		return
	}
	d.root = root
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		e, keys := parser.Expression(), slices.Clone(table)
		if e.Kind != unstable.KeyValue {
			keys = nil
		}
		for key := e.Key(); key.Next(); {
			keys = append(keys, string(key.Node().Data))
			if at := strings.Join(keys, "\x00"); d.lines[at] == 0 {
				d.lines[at] = parser.Shape(key.Node().Raw).Start.Line
			}
		}
		if e.Kind != unstable.KeyValue {
			table = keys
		}
	}
}
